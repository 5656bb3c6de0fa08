"""Sentences that several rules share, and what a verdict says of lost values."""

from tfstate_guard.rules.change import Change, Evidence
from tfstate_guard.rules.departure import Status
from tfstate_guard.state.model import Absent
from tfstate_guard.state.values import OUTPUT
from tfstate_guard.text import counted, some_of


def overwritten(c: Change) -> str:
    """Empty if it is in sequence."""
    if c.new is Absent.DELETED:
        return "The state was deleted."
    if c.new is Absent.ZERO_BYTES:
        return "The state was overwritten with zero bytes."
    if c.other_lineage:
        return "A state of another lineage overwrote it."
    what = "An empty state" if c.emptied else "A copy"
    return f"{what} whose serial is not higher overwrote it." if c.stale else ""


def untracked(c: Change) -> str:
    return f"The state no longer tracks {counted(c.count(Status.ALIVE), 'object')} that AWS still has."


def wiped(c: Change) -> str:
    return "The state is now empty" if c.emptied else "The state now tracks no remote object"


def secrets_dropped(c: Change, e: Evidence) -> list[str]:
    """Terraform drops one only by destroying it, which is then no loss."""
    return [] if e.by_terraform else [d.object.address for d in c.unexplained if d.object.generated_secret]


def values_lost(c: Change, e: Evidence) -> str:
    def named(kind: str) -> list[str]:
        return list(dict.fromkeys(lost.address for lost in c.values if lost.kind == kind))

    sentences = []
    if emptied := named("emptied"):
        sentences.append(f"A sensitive value is now empty in {some_of(emptied)}.")
    if secrets := secrets_dropped(c, e):
        sentences.append(f"A write that Terraform didn't make dropped the secret of {some_of(secrets)}.")
    if sentences:
        sentences.append("The previous version may hold the only copy.")
    if outputs := [address.removeprefix(OUTPUT) for address in named("vanished")]:
        had = f"{counted(len(outputs), 'output')} that other states may read: {some_of(outputs)}"
        sentences.append(f"The state now has no outputs. It had {had}.")
    if reverted := named("reverted"):
        sentences.append(f"The serial is not higher, and values differ in {some_of(reverted)}.")
        if e.matches:
            sentences.append(f"It matches the earlier version {e.matches}.")
        elif e.by_terraform and not c.departed:
            sentences.append("Two runs may have raced.")
    return " ".join(sentences)
