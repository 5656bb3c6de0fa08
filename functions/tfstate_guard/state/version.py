"""One entry of a key's version list."""

from datetime import UTC, datetime

from msgspec import Struct

UNVERSIONED = "null"  # The id of whatever is written while versioning is off.
# A multipart upload dates from its start, so times need not fall in list order.
CLOCK_SLACK_SECONDS = 900


class Version(Struct, frozen=True):
    id: str  # Empty if it comes from a plain listing, which shows none.
    time: int  # S3 counts whole seconds.
    etag: str | None = None  # None for a delete marker.
    size: int = 0

    @property
    def deleted(self) -> bool:
        return self.etag is None

    @property
    def written_at(self) -> datetime:
        return datetime.fromtimestamp(self.time, UTC)
