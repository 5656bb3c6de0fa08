"""A bucket whose encrypted states read as plain ones, with the keys of the user's configuration."""

from msgspec.structs import replace

from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.errors import UserError
from tfstate_guard.state.model import Encrypted
from tfstate_guard.state.snapshot import Snapshot, Version
from tfstate_guard_cli.common.providers.private_copy import PrivateCopy


class DecryptingBucket(Bucket):
    def __init__(self, bucket: Bucket, copy: PrivateCopy) -> None:
        super().__init__(bucket.s3, bucket.name)
        self._copy, self.was_encrypted = copy, set[Version]()
        self.failure: UserError | None = None  # Why a version stayed encrypted.

    def read(self, key: str, version: Version) -> Snapshot:
        if isinstance((snapshot := super().read(key, version)).content, Encrypted):
            self.was_encrypted.add(version)
            try:
                return replace(snapshot, content=self._copy.decrypt(self.download(key, version)[0]))
            except UserError as error:
                self.failure = error
        return snapshot
