"""The first question: can the two versions be compared?"""

from tfstate_guard.rules.change import Change, Evidence
from tfstate_guard.rules.departure import Status
from tfstate_guard.rules.rule import Answer, Needs, Sign, only_says, rule
from tfstate_guard.state.model import NotAState, Unreadable, is_corrupt, surely_a_state
from tfstate_guard.state.read import TOO_LARGE
from tfstate_guard.text import counted

UNGUARDED = rule(
    "unguarded",
    "The guard wrote the new version, or the old one is no state, or has neither a lineage nor objects.",
    needs=Needs.NOTHING,
)
UNREADABLE = rule(
    "unreadable",
    "Either version is past a limit, in a newer format, expired, archived or denied.",
    needs=Needs.NOTHING,
)
CORRUPT = rule(
    "corrupt", "Terraform could not read the new version.", needs=Needs.NOTHING, whole=True, overwrite=True
)
REBUILT = rule(
    "rebuilt", "It is a first state after a delete, and has other objects at the last real one's addresses."
)


def incomparable(c: Change, e: Evidence) -> Answer | None:
    if e.by_guard:
        return UNGUARDED, only_says("ok", None, "The guard wrote this version.")
    if not (isinstance(c.old, Unreadable) or surely_a_state(c.old) or c.new == TOO_LARGE or e.needs_a_hold):
        no_state = isinstance(c.new, NotAState) and f"This object is no state: {c.new.cause}."
        return UNGUARDED, only_says("ok", None, no_state or "This key had no state before.")
    for which, content in (("new", c.new), ("previous", c.old)):
        if isinstance(content, Unreadable):
            reason = f"The guard can't read the {which} version: {content.cause}."
            return UNREADABLE, only_says("unverified", "warning" if e.looks_like_state else None, reason)
    if isinstance(c.new, NotAState) and not (c.encrypted and c.was_empty):
        may_start_over = c.loses_remote and not is_corrupt(c.new)  # It is blank, or `{}`.
        reason = f"The state was overwritten by something that Terraform can't read: {c.new.cause}."
        return CORRUPT, Sign(reason, verdict="corrupt", hold=may_start_over)
    if e.rebuilt and not e.allowed and (duplicates := _duplicates(c)):
        reason = "The state was lost, and an apply then started afresh. It built duplicates of {}."
        return REBUILT, only_says("orphaned", "critical", reason.format(counted(duplicates, "object")))
    return None


def _duplicates(c: Change) -> int:
    destroyed = c.accounted_for or c.count(Status.GONE) > c.count(Status.UNKNOWN)
    return c.duplicated + (0 if destroyed else c.displaced[Status.UNKNOWN])
