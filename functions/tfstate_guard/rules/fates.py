"""The second question: what became of the objects that were removed? Only `DOUBT` leaves that open."""

from tfstate_guard.rules.change import Change, Evidence
from tfstate_guard.rules.departure import Status, Why
from tfstate_guard.rules.rule import Answer, Needs, Sign, only_says, rule
from tfstate_guard.rules.wording import overwritten, wiped
from tfstate_guard.state.model import Encrypted
from tfstate_guard.text import counted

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
    """None is alive, and more are gone or moved than unknown. Out of sequence, none may be unknown.
    An encrypted state was copied to another key before it was deleted.""",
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
            "ok", "warning", f"{overwritten(c)} Objects changed, but none departed."
        )
    return NO_DEPARTURE, only_says("ok", None, "No object departed.")


def _accounted_for(c: Change, e: Evidence) -> Sign:
    if c.count(Status.MOVED) and e.moved_to_idle:
        idle = "but it has not been written for a while, and may be the leftover of a migration"
        return only_says("moved", "warning", f"Another state tracks them, {idle}.")
    if c.count(Status.MOVED) >= c.count(Status.GONE):
        return only_says("moved", "info" if c.wipe else None, "Another state tracks them now.")
    return only_says("destroyed", "info" if c.wipe else None, "AWS confirms that they were destroyed.")


def _doubt(c: Change) -> Sign:
    unknown = c.count(Status.UNKNOWN)
    seen = overwritten(c) or (f"{wiped(c)}." if c.wipe else "")
    doubt = f"The guard could not verify what became of {counted(unknown, 'departed object')}."
    reason = f"{seen} {doubt if unknown else 'What departed leaves nothing in AWS to check.'}"
    loud = seen or unknown > _MANY_UNKNOWN or c.unknown_for(Why.THROTTLED)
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
    seen = "Its size collapsed." if collapsed else overwritten(c)
    reason = f"The state is encrypted, so the guard can't see what departed. {seen}"
    return DOUBT, only_says("unverified", "warning", reason)
