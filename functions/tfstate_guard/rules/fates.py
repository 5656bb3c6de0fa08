"""The second question: what became of the objects that were removed? Only `DOUBT` leaves that open."""

from tfstate_guard.rules.change import Change, Evidence
from tfstate_guard.rules.departure import Status, Why
from tfstate_guard.rules.rule import Answer, Needs, Severity, Sign, only_says, rule
from tfstate_guard.rules.wording import overwritten, removed, wiped
from tfstate_guard.state.model import Encrypted
from tfstate_guard.text import counted, them

_MANY_UNKNOWN = 20
_NO_PROBES = Needs.DECLARATIONS | Needs.LOCKS

DECLARED = rule("declared", "Every removal was declared, or any change was allowed.", needs=Needs.NOTHING)
NO_DEPARTURE = rule(
    "no-departure",
    "Nothing was removed. An encrypted state was empty, or its lineage, serial and size are in order.",
    needs=_NO_PROBES,
)
VALUES_LOST = rule("values-lost", "Nothing was removed, and values were lost.", needs=_NO_PROBES)
ACCOUNTED_FOR = rule(
    "accounted-for",
    """None is alive, and more are gone or moved than unknown. If it is not the next serial, none may be
    unknown. An encrypted state was copied to another key before it was deleted.""",
    needs=Needs.OTHER_STATES,
)
DOUBT = rule(
    "doubt",
    """The guard can't tell what became of them, and nothing shows accident or intent.
    An encrypted state's size has halved, or its serial is not higher.""",
    unsure=True,
)


def what_became(c: Change, e: Evidence) -> Answer:
    if e.allowed or set(c.tally) == {Status.DECLARED}:
        return DECLARED, only_says("ok", None, "This change was declared beforehand.")
    if c.encrypted:
        return _by_size(c, e)
    if c.departed:
        return (ACCOUNTED_FOR, _accounted_for(c, e)) if c.accounted_for else (DOUBT, _doubt(c))
    if c.values:
        return VALUES_LOST, only_says("lost", "warning", "")
    if c.out_of_sequence and (c.arrived or c.renamed) and not e.new_work:
        return NO_DEPARTURE, only_says(
            "ok", "warning", f"{overwritten(c)} That added or renamed objects, and removed none."
        )
    return NO_DEPARTURE, only_says("ok", None, "No object was removed.")


def _accounted_for(c: Change, e: Evidence) -> Sign:
    moved, gone, total = c.count(Status.MOVED), c.count(Status.GONE), len(c.departed)
    seen = f"{overwritten(c)} That removed {counted(total, 'object')}" if overwritten(c) else removed(total)
    some = them(total) if moved == total else f"{moved} of them"
    if moved and e.moved_to_idle:
        idle = "Nobody has written that one for a while, so it may be only the leftover of a migration"
        return only_says("moved", "warning", f"{seen}, and another state tracks {some}. {idle}.")
    severity: Severity | None = "info" if c.wipe else None
    if moved >= gone:
        return only_says("moved", severity, f"{seen}, and another state now tracks {some}.")
    which = f"{gone} of them" if gone < total else "it" if gone == 1 else "they"
    confirmed = f"AWS confirms that {which} {'was' if gone == 1 else 'were'} destroyed"
    return only_says("destroyed", severity, f"{seen}, and {confirmed}.")


def _doubt(c: Change) -> Sign:
    unknown = c.count(Status.UNKNOWN)
    seen = overwritten(c) or f"{wiped(c) if c.wipe else removed(len(c.departed))}."
    reason = seen if unknown else f"{seen} What was removed leaves nothing in AWS to check."
    loud = c.out_of_sequence or c.wipe or unknown > _MANY_UNKNOWN or c.unknown_for(Why.THROTTLED)
    return only_says("unverified", "warning" if loud else "info", reason)


def _by_size(c: Change, e: Evidence) -> Answer:
    """An encrypted state shows no more than that, its lineage and its serial."""
    if c.was_empty:
        return NO_DEPARTURE, only_says("ok", None, "The previous state was empty.")
    share = c.new.size / c.old.size if isinstance(c.old, Encrypted) and isinstance(c.new, Encrypted) else None
    collapsed = c.emptied or (share is not None and share < 1 / 2)
    if not (c.replaced or collapsed or (c.stale and share != 1)):
        reason = "The state is encrypted, and its lineage, serial and size are in order."
        return NO_DEPARTURE, only_says("ok", None, reason)
    if e.renamed_to:
        reason = "The state was copied to another key, and then deleted."
        return ACCOUNTED_FOR, only_says("moved", "info", reason)
    seen = "A write shrank the state to under half its size, or emptied it." if collapsed else overwritten(c)
    reason = f"{seen} The state is encrypted, so the guard can't see what was removed."
    return DOUBT, only_says("unverified", "warning", reason)
