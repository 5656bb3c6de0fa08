"""Sentences that several rules share."""

from tfstate_guard.rules.change import Change
from tfstate_guard.rules.departure import Status
from tfstate_guard.state.model import Absent
from tfstate_guard.text import counted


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
