"""What a version holds, as far as that may be shown."""

from tfstate_guard.state.model import Absent, Encrypted, NotAState, State, Unreadable
from tfstate_guard.state.snapshot import Snapshot

_CONTENTS = {State: "state", Encrypted: "encrypted", NotAState: "no-state", Unreadable: "unreadable"}
_ABSENCES = {Absent.DELETED: "deleted", Absent.ZERO_BYTES: "zero-bytes"}


def content_of(snapshot: Snapshot) -> str:
    content = snapshot.content
    return _ABSENCES[content] if isinstance(content, Absent) else _CONTENTS[type(content)]


def cause_of(snapshot: Snapshot) -> str | None:
    return snapshot.content.cause if isinstance(snapshot.content, NotAState | Unreadable) else None


def objects_in(snapshot: Snapshot) -> int | None:
    return len(snapshot.objects) if isinstance(snapshot.content, State | Absent) else None
