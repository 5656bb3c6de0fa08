"""Whether an open incident is over. Only what the bucket and AWS show now can end one, not a mere write."""

from tfstate_guard.problems.now import Now
from tfstate_guard.problems.problem import problems_in
from tfstate_guard.state.model import Absent, State


def why_over(now: Now) -> str | None:
    """None while it isn't. It changes nothing."""
    if why := _overtaken(now):
        return why
    if now.incident.held and (now.incident.is_held_by(now.locks.hold) or now.may_be_locked_unseen()):
        return None
    if now.incident.wrote:
        if not now.incident.findings:  # What happens to them afterwards is another incident.
            return "The hold has ended."
        if (mark := now.head.metadata.mark) and (mark.kind, mark.incident) == ("undo", now.incident.id):
            return "The restore was undone."
    reasons = []
    for problem in reversed(problems_in(now.incident)):
        if (reason := problem.why_over(now)) is None:
            return None
        reasons += [reason] if reason else []
    return " ".join(dict.fromkeys(reasons)) or _nothing_known_lost(now)


def _overtaken(now: Now) -> str | None:
    """By a later word of the guard's on the same loss."""
    incident, blocked = now.incident, now.incident.action == "blocked"
    for other in now.ledger.incidents.of(incident.key) if incident.held or blocked else ():
        if other.corrects == incident.id:
            return f"It was {other.verdict} after all."
        if blocked and other.action != "blocked" and other.versions.before == incident.versions.before:
            return "The lock was freed, and the guard has sent its verdict."
    return None


def _nothing_known_lost(now: Now) -> str | None:
    sure = now.incident.verdict not in ("lost", "corrupt") or isinstance(now.before.content, State)
    # A delete is judged by itself, so it too ends a warning of a write that lost nothing.
    readable = now.head.is_state or (now.incident.verdict == "ok" and isinstance(now.head.content, Absent))
    later = readable and now.head.version.id != now.incident.versions.after
    return "A later version can be read, and nothing is known to be lost." if sure and later else None
