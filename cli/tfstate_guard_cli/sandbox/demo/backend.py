"""One key of the sandbox's bucket, written as Terraform's S3 backend writes it."""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, NamedTuple

from tfstate_guard.aws import Clients

TERRAFORM_VERSION = "1.15.5"


class Instance(NamedTuple):
    type: str
    name: str
    attributes: dict[str, str]
    deposed: str | None = None


class Backend:
    def __init__(self, aws: Clients, bucket: str, key: str) -> None:
        self.aws, self.bucket, self.key = aws, bucket, key
        self.written: list[bytes] = []
        self._s3 = aws("s3")
        self._lock_key = f"{key}.tflock"
        self._lineage = str(uuid.uuid4())

    @contextmanager
    def locked(self, operation: str = "OperationTypeApply") -> Iterator[None]:
        lock = {
            "ID": str(uuid.uuid4()),
            "Operation": operation,
            "Info": "",
            "Who": "ci@runner",
            "Version": TERRAFORM_VERSION,
            "Created": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}",
            "Path": f"{self.bucket}/{self.key}",
        }
        self._put(self._lock_key, json.dumps(lock).encode(), IfNoneMatch="*")
        yield
        self._s3.delete_object(Bucket=self.bucket, Key=self._lock_key)

    def write(self, instances: list[Instance], *, serial: int) -> None:
        state = {
            "version": 4,
            "terraform_version": TERRAFORM_VERSION,
            "serial": serial,
            "lineage": self._lineage,
            "outputs": {},
            "resources": _resources(instances),
        }
        self.written.append(json.dumps(state, indent=2).encode() + b"\n")
        self._put(self.key, self.written[-1])

    def head(self) -> bytes:
        return self._get(self.key)

    def is_locked(self) -> bool:
        return bool(self._get(self._lock_key))

    def _put(self, key: str, body: bytes, **conditions: str) -> None:
        self._s3.put_object(
            Bucket=self.bucket, Key=key, Body=body, ContentType="application/json", **conditions
        )

    def _get(self, key: str) -> bytes:
        try:
            return bytes(self._s3.get_object(Bucket=self.bucket, Key=key)["Body"].read())
        except self._s3.exceptions.NoSuchKey:
            return b""


def _resources(instances: list[Instance]) -> list[dict[str, Any]]:
    grouped: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for instance in instances:
        deposed = {"deposed": instance.deposed} if instance.deposed else {}
        entry = {**deposed, "schema_version": 0, "attributes": instance.attributes}
        grouped.setdefault((instance.type, instance.name), []).append(entry)
    return [
        {
            "mode": "managed",
            "type": kind,
            "name": name,
            "provider": f'provider["registry.terraform.io/hashicorp/{kind.partition("_")[0]}"]',
            "instances": entries,
        }
        for (kind, name), entries in grouped.items()
    ]
