"""One key of the sandbox's bucket, written as Terraform's S3 backend writes it."""

import json
import uuid
from datetime import UTC, datetime

from tfstate_guard.aws import Clients
from tfstate_guard_cli.common.invented_state import TERRAFORM_VERSION, Instance, invented_state


class Backend:
    def __init__(self, aws: Clients, bucket: str, key: str) -> None:
        self.aws, self.bucket, self.key = aws, bucket, key
        self.written: list[bytes] = []
        self._s3 = aws("s3")
        self.lock_key = f"{key}.tflock"
        self._lineage = str(uuid.uuid4())

    def run(self, instances: list[Instance], *, serial: int, operation: str = "OperationTypeApply") -> None:
        """A write under the lock."""
        lock = {
            "ID": str(uuid.uuid4()),
            "Operation": operation,
            "Info": "",
            "Who": "ci@runner",
            "Version": TERRAFORM_VERSION,
            "Created": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}",
            "Path": f"{self.bucket}/{self.key}",
        }
        self._put(self.lock_key, json.dumps(lock).encode(), IfNoneMatch="*")
        self.write(instances, serial=serial)
        self._s3.delete_object(Bucket=self.bucket, Key=self.lock_key)

    def write(self, instances: list[Instance], *, serial: int) -> None:
        self.written.append(invented_state(instances, serial=serial, lineage=self._lineage))
        self._put(self.key, self.written[-1])

    def _put(self, key: str, body: bytes, **conditions: str) -> None:
        self._s3.put_object(
            Bucket=self.bucket, Key=key, Body=body, ContentType="application/json", **conditions
        )

    def read(self, key: str) -> bytes:
        try:
            return bytes(self._s3.get_object(Bucket=self.bucket, Key=key)["Body"].read())
        except self._s3.exceptions.NoSuchKey:
            return b""
