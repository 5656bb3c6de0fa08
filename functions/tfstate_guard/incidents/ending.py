"""Whether an open incident is over. Only what the bucket and AWS show now can end one, not a mere write."""

from functools import partial

from tfstate_guard.alerts.alert import JOURNAL_RULES, VALUE_KINDS, Alert
from tfstate_guard.backend.locks import CurrentLocks
from tfstate_guard.evidence.sources import Sources
from tfstate_guard.incidents.case import Case
from tfstate_guard.incidents.notices import stuck_lock_id
from tfstate_guard.incidents.saved import why_saved
from tfstate_guard.incidents.whereabouts import TRACKED_AGAIN, whereabouts
from tfstate_guard.state.diff import diff_states
from tfstate_guard.state.model import Absent, Encrypted, State, Unreadable
from tfstate_guard.state.read import read_details
from tfstate_guard.state.references import references_to
from tfstate_guard.state.values import LostValue, secrets_differ, still_lost

_VALUES_BACK = "Its values are back."
_MOST_MARKS_READ = 20


def is_held_for(alert: Alert, seen: CurrentLocks) -> bool:
    """A later loss can be restored under the same hold."""
    hold = seen.hold
    return bool(alert.held and hold and (alert.id in hold.info or alert.time >= hold.first_loss))


def why_over(alert: Alert, sources: Sources, seen: CurrentLocks) -> str | None:
    """None while it isn't."""
    if alert.rule == "stuck-lock":
        taken = (stuck_lock_id(alert.bucket, alert.key, lock) for lock in (seen.foreign, seen.hold) if lock)
        return None if alert.id in taken else "The lock was freed."
    if alert.rule in JOURNAL_RULES:
        return why_saved(Case(alert, sources))
    if is_held_for(alert, seen):
        return None
    if alert.wrote and not alert.findings:  # What happens to them afterwards is another incident.
        return "The hold has ended."
    case, reasons = Case(alert, sources), list[str]()
    if (mark := case.head.metadata.mark) and mark.kind == "undo" and mark.incident == alert.id:
        return "The restore was undone."
    if isinstance(case.head.content, Unreadable):
        return None
    # The cheapest first. Each gives "" if the incident has nothing of its kind.
    for check in (_values, _dangling, _shared, _encrypted, whereabouts, partial(_secrets, so_far=reasons)):
        if (reason := check(case)) is None:
            return None
        reasons += [reason] if reason else []
    return " ".join(dict.fromkeys(reasons)) or _nothing_known_lost(case)


def _nothing_known_lost(case: Case) -> str | None:
    sure = case.alert.verdict not in ("lost", "corrupt") or isinstance(case.before.content, State)
    # A delete is judged by itself, so it too ends a warning of a write that lost nothing.
    readable = case.head.is_state or (case.alert.verdict == "ok" and isinstance(case.head.content, Absent))
    later = readable and case.head.version.id != case.alert.versions.after
    return "A later version can be read, and nothing is known to be lost." if sure and later else None


def _values(case: Case) -> str | None:
    if not (found := case.alert.found(*VALUE_KINDS)):
        return ""
    good, now = case.before.content, case.head.content
    if not (isinstance(good, State) and isinstance(now, State)):
        return None
    lost = [LostValue(f.kind, f.address, f.path) for f in found]  # type: ignore[arg-type]
    return None if still_lost(lost, good, case.after.content, now) else _VALUES_BACK


def _secrets(case: Case, so_far: list[str]) -> str | None:
    """An apply makes a lost password anew, at the same address. A destroy or a move takes it along."""
    alert = case.alert
    secrets = [found for found in case.departed("state-only") if found.generated_secret]
    taken_along = not case.head.objects and any(so_far) and TRACKED_AGAIN not in so_far
    if not secrets or taken_along or (alert.verdict not in ("lost", "corrupt") and case.after.by_terraform):
        return ""
    good, now, there = case.before.content, case.head.content, {o.address: o for o in case.head.objects}
    if not (isinstance(good, State) and isinstance(now, State) and all(o.address in there for o in secrets)):
        return None
    was, has = read_details(good), read_details(now)
    known = (o for o in secrets if case.source_of(o) is case.before)
    differ = any(secrets_differ(o, was[o.position], has[there[o.address].position]) for o in known)
    return None if differ else _VALUES_BACK


def _dangling(case: Case) -> str | None:
    if not (targets := {finding.target for finding in case.alert.found("dangling")}):
        return ""
    before, now = case.before.content, case.head.content
    if not isinstance(before, State):
        return None
    if isinstance(now, State):
        destroyed = [o for o in diff_states(before, now).departed if o.address in targets]
        if references_to(destroyed, before, now):
            return None
    return "Nothing names what was destroyed any more."


def _shared(case: Case) -> str | None:
    """Any run there finds the objects gone."""
    if not (keys := {d.tracked_by for d in case.alert.departed if d.tracked_by and d.status != "moved"}):
        return ""
    heads = (case.bucket.head(key) for key in sorted(keys))
    return (
        None if any(v and v.time <= case.time for v in heads) else "The other state has been written since."
    )


def _encrypted(case: Case) -> str | None:
    if not isinstance(case.before.content, Encrypted):
        return ""
    later = case.since_the_loss()
    too_late = {version.id for version in later} | {case.alert.versions.after}
    marks = (case.bucket.metadata(case.alert.key, version).mark for version in later[:_MOST_MARKS_READ])
    copied = case.head.content == case.before.content or any(
        v.etag == case.before.version.etag for v in later
    )
    restored = copied or any(mark and mark.source not in too_late for mark in marks)
    return "An earlier version is back." if restored else None
