"""A bucket for commands that go back to a version or a listing again and again. No state reaches the disk."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import count

from botocore.exceptions import ClientError

from tfstate_guard.aws import denial, refused_for_good
from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.cache import Cache
from tfstate_guard.state.snapshot import Version, VersionMetadata

_OVERHEAD_BYTES = 1000

Download = tuple[bytes, VersionMetadata]


class CachedBucket(Bucket):
    def __init__(self, bucket: Bucket, most_bytes: int) -> None:
        super().__init__(bucket.s3, bucket.name)
        self._most_bytes = most_bytes
        self._downloads = Cache[tuple[str, str], Download](
            most_bytes, lambda kept: len(kept[0]) + _OVERHEAD_BYTES
        )
        self._listings: dict[str, tuple[list[Version], dict[str, int], Iterator[Version]]] = {}
        self.denials: dict[str, str] = {}  # By key.

    def versions(self, key: str, before: Version | None = None) -> Iterator[Version]:
        """`before` has been listed already."""
        listed, places, unlisted = self._listings.setdefault(key, ([], {}, super().versions(key)))
        for place in count(places[before.id] + 1 if before else 0):
            if place == len(listed):
                if (version := next(unlisted, None)) is None:
                    return
                places[version.id] = place
                listed.append(version)
            yield listed[place]

    def download(self, key: str, version: Version, *, first_bytes: bool = False) -> Download:
        """A version that is worth keeping comes whole, since it is needed sooner or later."""
        try:
            if not self._worth_keeping(version):
                return super().download(key, version, first_bytes=first_bytes)
            name = key, version.id
            return self._downloads.get(name) or self._downloads.put(name, super().download(key, version))
        except ClientError as error:
            if refused_for_good(error):
                self.denials[key] = denial(error)
            raise

    def fetch_ahead(self, key: str, version: Version) -> Version:
        """Any failure is left to the read that follows."""
        if not version.deleted and self._worth_keeping(version):
            with suppress(ClientError):
                self.download(key, version)
        return version

    def _worth_keeping(self, version: Version) -> bool:
        return version.size <= self._most_bytes / 4
