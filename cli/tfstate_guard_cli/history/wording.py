"""Words that the reading commands share."""

from tfstate_guard.alerts.alert import Alert
from tfstate_guard.state.model import Absent, Encrypted, NotAState, State, Unreadable
from tfstate_guard.state.snapshot import Snapshot

FATES = {
    "alive": "AWS still had it when asked",
    "gone": "AWS no longer had it when asked",
    "unknown": "no probe for its type, or no sure answer",
    "kept": "a real destroy leaves it in place, so it proves nothing",
    "state-only": "it lived only in the state",
    "moved": "another state tracked it",
    "declared": "a plan or a person said that it would depart",
}
_ACTIONS = {"none": "alerted", "blocked": "blocked by a lock", "failed": "failed to act"}


def when(iso_time: str) -> str:
    return iso_time.replace("T", " ").removesuffix("Z")


def command(operation: str) -> str:
    """A lock says `OperationTypeApply` or `state-rm`. An apply's lock also serves `destroy`."""
    return operation.removeprefix("OperationType").lower().replace("state-", "state ")


def fates(alert: Alert) -> dict[str, int]:
    return {fate: n for fate in FATES if (n := alert.counts.of(fate))}


def tally(alert: Alert) -> str:
    counts = alert.counts
    departed = ", ".join(f"{n} {fate}" for fate, n in fates(alert).items())
    parts = [
        f"{counts.departed} departed: {departed}." if counts.departed else "",
        f"{counts.arrived} arrived." if counts.arrived else "",
        f"Written by {alert.writer.who} ({command(alert.writer.operation)})." if alert.writer else "",
    ]
    return " ".join(filter(None, parts))


def done(alert: Alert) -> str:
    """What a deployed guard did."""
    return _ACTIONS.get(alert.action, alert.action) + (" and held" if alert.held and alert.wrote else "")


_CONTENTS = {State: "state", Encrypted: "encrypted", NotAState: "no-state", Unreadable: "unreadable"}
_ABSENCES = {Absent.DELETED: "deleted", Absent.ZERO_BYTES: "zero-bytes"}


def content_of(snapshot: Snapshot) -> str:
    content = snapshot.content
    return _ABSENCES[content] if isinstance(content, Absent) else _CONTENTS[type(content)]


def cause_of(snapshot: Snapshot) -> str | None:
    return snapshot.content.cause if isinstance(snapshot.content, NotAState | Unreadable) else None


def objects_in(snapshot: Snapshot) -> int | None:
    return len(snapshot.objects) if isinstance(snapshot.content, State | Absent) else None
