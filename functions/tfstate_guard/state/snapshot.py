"""One version of a key: as it is listed, and as it is read."""

from datetime import UTC, datetime

import msgspec
from msgspec import Struct

from tfstate_guard.json_data import from_json, json_text
from tfstate_guard.state.header import StateHeader
from tfstate_guard.state.hold_entry import HoldEntry
from tfstate_guard.state.model import Absent, Content, Encrypted, State, StateObject, Unreadable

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


TERRAFORM_CONTENT_TYPE = "application/json"
_MARK_METADATA = "tfstate-guard"
HELD, RELEASED = "held", "released"
RETRACTED = "retracted"  # The undo of one restore, under a hold that stays for an earlier loss.


class Mark(Struct, frozen=True):
    """Kept in the metadata of every version that the guard writes."""

    incident: str
    kind: str  # restore, repair, manual or undo; or HELD or RELEASED, if only the hold entry changed.
    source: str  # The version that it put back.
    over: str  # The head that it replaced. A copy keeps the mark, but follows another version.
    format: int = 1

    @property
    def puts_back(self) -> bool:
        return self.kind not in ("undo", RETRACTED, HELD, RELEASED)

    @property
    def may_undo(self) -> bool:
        """`fix` and `restore` can take objects out too."""
        return self.kind in ("undo", "manual")

    @property
    def may_hold(self) -> bool:
        """Every other kind of write ends a hold."""
        return self.kind in ("restore", "repair", RETRACTED, HELD)

    def as_metadata(self) -> dict[str, str]:
        return {_MARK_METADATA: json_text(self)}


def mark_in(metadata: dict[str, str]) -> Mark | None:
    return from_json(metadata.get(_MARK_METADATA), Mark)


class VersionMetadata(Struct, frozen=True):
    """What a version's headers and first bytes show."""

    header: StateHeader = StateHeader(None, None)
    content_type: str | None = None
    mark: Mark | None = None
    encryption: dict[str, str | bool] = {}  # As arguments for a put.

    @property
    def under_kms(self) -> bool:
        return str(self.encryption.get("ServerSideEncryption")).startswith("aws:kms")

    @property
    def is_a_runs(self) -> bool:
        """The guard's own versions keep Terraform's content type."""
        return self.content_type == TERRAFORM_CONTENT_TYPE and self.mark is None


class Snapshot(Struct, frozen=True):
    version: Version
    content: Content
    metadata: VersionMetadata = msgspec.field(default_factory=VersionMetadata)

    @property
    def objects(self) -> list[StateObject]:
        return self.content.objects if isinstance(self.content, State) else []

    @property
    def hold(self) -> HoldEntry | None:
        return self.content.hold if isinstance(self.content, State) else None

    @property
    def only_held(self) -> bool:
        """The guard added its entry and raised the serial, and put nothing back."""
        return self.metadata.mark is not None and self.metadata.mark.kind == HELD

    @property
    def serial(self) -> int | None:
        """Even a cut-off state has one that a restore must pass."""
        return (self.content if isinstance(self.content, State | Encrypted) else self.metadata.header).serial

    @property
    def lineage(self) -> str | None:
        return self.content.lineage if isinstance(self.content, State | Encrypted) else None

    @property
    def is_state(self) -> bool:
        return isinstance(self.content, State | Encrypted)

    @property
    def opaque(self) -> bool:
        """It may track anything."""
        return isinstance(self.content, Encrypted | Unreadable)

    @property
    def may_have_objects(self) -> bool:
        return not self.content.empty if isinstance(self.content, Encrypted) else bool(self.objects)

    @property
    def by_terraform(self) -> bool:
        return self.metadata.content_type == TERRAFORM_CONTENT_TYPE

    def by_guard(self, predecessor: Version) -> bool:
        return self.metadata.mark is not None and self.metadata.mark.over == predecessor.id


NOTHING = Snapshot(Version("none", 0), Absent.DELETED)  # What comes before a key's first version.
