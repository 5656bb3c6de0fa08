"""One key of the sandbox's bucket, written as Terraform's S3 backend writes it."""

import time
import uuid

from tfstate_guard.aws import Clients
from tfstate_guard.backend.lock import Lock
from tfstate_guard.settings import LOCK_SUFFIX
from tfstate_guard.text import iso_time
from tfstate_guard_cli.common.invented_state import Instance, invented_state


class Backend:
    def __init__(self, aws: Clients, bucket: str, key: str) -> None:
        self.aws, self.bucket, self.key = aws, bucket, key
        self.written: list[bytes] = []
        self._s3 = aws("s3")
        self.lock_key = key + LOCK_SUFFIX
        self._lineage = str(uuid.uuid4())

    def run(self, instances: list[Instance], *, serial: int, operation: str = "OperationTypeApply") -> None:
        """A write under the lock."""
        lock = Lock(str(uuid.uuid4()), operation, who="ci@runner", created=iso_time(time.time()))
        self._put(self.lock_key, lock.as_go_writes_it().encode(), IfNoneMatch="*")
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
