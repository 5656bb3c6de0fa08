"""One version in a few words: what `status` shows, and the ledger keeps of each key's head."""

from msgspec import Struct

from tfstate_guard.state.hold_entry import HoldEntry
from tfstate_guard.state.model import Absent, Encrypted, NotAState, State, Unreadable
from tfstate_guard.state.snapshot import Snapshot

_CONTENTS = {State: "state", Encrypted: "encrypted", NotAState: "no-state", Unreadable: "unreadable"}
_ABSENCES = {Absent.DELETED: "deleted", Absent.ZERO_BYTES: "zero-bytes"}


class Summary(Struct, frozen=True, array_like=True):
    version: str
    content: str
    cause: str | None
    serial: int | None
    objects: int | None
    like_a_state: bool  # By its content, even if it is cut off.
    hold: HoldEntry | None = None
    # Only the index sets these two. An earlier release hid less, so what it indexed is indexed anew.
    cleaned: bool = False
    hides_more: bool = False  # It hides an id whose secret this version no longer has.


def summary_of(snapshot: Snapshot) -> Summary:
    content = snapshot.content
    return Summary(
        snapshot.version.id,
        _ABSENCES[content] if isinstance(content, Absent) else _CONTENTS[type(content)],
        content.cause if isinstance(content, NotAState | Unreadable) else None,
        snapshot.serial,
        len(snapshot.objects) if isinstance(content, State | Absent) else None,
        snapshot.is_state or snapshot.metadata.header.lineage is not None,
        snapshot.hold,
    )
