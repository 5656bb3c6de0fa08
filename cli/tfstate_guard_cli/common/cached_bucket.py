"""A bucket that the guard's judging may ask for a version again and again, at the cost of one download."""

from contextlib import suppress

import msgspec
from botocore.exceptions import ClientError

from tfstate_guard.aws import denial, refused_for_good
from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.backend.versions import Version
from tfstate_guard.state.read import SIZE_LIMIT
from tfstate_guard.state.snapshot import VersionMetadata
from tfstate_guard_cli.history.scratch import Scratch

_download = msgspec.msgpack.Decoder(tuple[bytes, VersionMetadata])


class ReadOnce(Bucket):
    def __init__(self, bucket: Bucket, scratch: Scratch) -> None:
        super().__init__(bucket.s3, bucket.name)
        self.scratch = scratch
        self.denials: dict[str, str] = {}  # By key.

    def download(
        self, key: str, version: Version, *, first_bytes: bool = False
    ) -> tuple[bytes, VersionMetadata]:
        def fetch() -> bytes:
            return msgspec.msgpack.encode(Bucket.download(self, key, version, first_bytes=first_bytes))

        try:
            return _download.decode(self.scratch.once(f"{first_bytes} {version.id} {key}", fetch))
        except ClientError as error:
            if refused_for_good(error):
                self.denials[key] = denial(error)
            raise

    def fetch_ahead(self, key: str, version: Version) -> Version:
        """Any failure is left to the read that follows."""
        if not version.deleted and version.size <= SIZE_LIMIT:
            with suppress(ClientError):
                self.download(key, version)
        return version
