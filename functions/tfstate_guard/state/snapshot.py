"""One version of a key, as read from the bucket."""

from typing import Literal

import msgspec
from msgspec import Struct

from tfstate_guard.backend.versions import Version
from tfstate_guard.state.header import StateHeader
from tfstate_guard.state.model import Content, Encrypted, State, StateObject

TERRAFORM_CONTENT_TYPE = "application/json"
_MARK_METADATA = "tfstate-guard"

WriteKind = Literal["restore", "repair", "manual", "undo", "hold"]


class Mark(Struct, frozen=True):
    """Kept in the metadata of every version that the guard writes."""

    incident: str
    kind: str
    source: str  # The version that it put back.
    over: str  # The head that it replaced. A copy keeps the mark, but follows another version.
    format: int = 1

    def as_metadata(self) -> dict[str, str]:
        return {_MARK_METADATA: msgspec.json.encode(self).decode()}


def mark_in(metadata: dict[str, str]) -> Mark | None:
    try:
        return msgspec.json.decode(metadata.get(_MARK_METADATA, "null"), type=Mark | None)
    except msgspec.DecodeError:
        return None


class VersionMetadata(Struct, frozen=True):
    """What a version's headers and first bytes show."""

    glimpse: StateHeader = StateHeader(None, None)
    content_type: str | None = None
    mark: Mark | None = None
    encryption: dict[str, str | bool] = {}  # As arguments for a put.

    @property
    def under_kms(self) -> bool:
        return str(self.encryption.get("ServerSideEncryption")).startswith("aws:kms")


class Snapshot(Struct, frozen=True):
    version: Version
    content: Content
    label: VersionMetadata = msgspec.field(default_factory=VersionMetadata)

    @property
    def objects(self) -> list[StateObject]:
        return self.content.objects if isinstance(self.content, State) else []

    @property
    def serial(self) -> int | None:
        """Even a cut-off state has one that a restore must pass."""
        return self.content.serial if self.is_state else self.label.glimpse.serial  # type: ignore[union-attr]

    @property
    def is_state(self) -> bool:
        return isinstance(self.content, State | Encrypted)

    @property
    def by_terraform(self) -> bool:
        return self.label.content_type == TERRAFORM_CONTENT_TYPE

    def by_guard(self, predecessor: Version) -> bool:
        return self.label.mark is not None and self.label.mark.over == predecessor.id
