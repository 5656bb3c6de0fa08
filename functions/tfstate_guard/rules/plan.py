"""Why a verdict that calls for a restore gets only an alert."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tfstate_guard.alerts.alert import Action
from tfstate_guard.backend.versions import Version
from tfstate_guard.evidence.runs import Run, follows
from tfstate_guard.ledger.record import PastRestore
from tfstate_guard.restore.write import REPEAT_WINDOW_SECONDS
from tfstate_guard.rules.verdict import Severity, Verdict
from tfstate_guard.state.diff import diff
from tfstate_guard.state.merge import MERGEABLE_FORMAT
from tfstate_guard.state.model import Encrypted, State, Unreadable
from tfstate_guard.state.snapshot import Snapshot

_MOST_RESTORES = 3


class SkipReason(NamedTuple):
    why: str
    severity: Severity = "critical"
    action: Action = "none"


def repeated_loss(verdict: Verdict, loss: Version, restores: Sequence[PastRestore]) -> SkipReason | None:
    recent = [past for past in restores if loss.time - past.time < REPEAT_WINDOW_SECONDS]
    if loss.deleted and any(past.deleted for past in recent):
        return SkipReason(
            "It was deleted again within an hour of a restore, so the delete stands.", "warning"
        )
    if verdict.rule == "unverified-wipe" and any(past.rule == verdict.rule for past in recent):
        return SkipReason("It was emptied again within an hour of a restore, so this stands.", "warning")
    if len(recent) >= _MOST_RESTORES:
        return SkipReason("The guard has restored this key three times within an hour, and now only alerts.")
    return None


def newer_work(run: Run, later: Sequence[Version], read: Callable[[Version], Snapshot]) -> SkipReason | None:
    """A restore replaces every version since the loss, so none of them may hold anything of value."""
    lost = run.after
    kept = diff(diff(run.before.objects, lost.objects).departed, run.before.objects).arrived if later else []
    missing = [leaver.subject.object for leaver in run.leavers]
    for version in later:
        snapshot = read(version)
        now, content = snapshot.objects, snapshot.content
        if version.deleted and isinstance(lost.content, State | Encrypted) and lost.content.empty:
            return SkipReason("The emptied state has since been deleted, which looks deliberate.", "warning")
        if isinstance(content, Unreadable) or (isinstance(content, Encrypted) and not content.empty):
            return SkipReason("The guard can't see what a later version holds, and won't overwrite it.")
        if not isinstance(content, State):
            continue
        if now and not diff(missing or run.before.objects, now).departed:
            # Judged late, a destroy and a new apply look like this: the names are in use again.
            ordinary = follows(run.before, lost) and follows(lost, snapshot)
            return SkipReason(
                "A later version tracks these objects again.", "info" if ordinary else "warning"
            )
        if any(arrival.remote for arrival in diff(lost.objects, now).arrived):
            return SkipReason("A later version has gained remote objects, which a restore would orphan.")
        if diff(kept, now).departed:
            return SkipReason("More objects have left since, and a restore would bring those back too.")
    return None


def unrepairable(
    run: Run, later: Sequence[Version], read: Callable[[Version], Snapshot]
) -> SkipReason | None:
    """A repair keeps every version since the loss, so they may add whatever they like, and only add."""
    last = run.after
    for snapshot in map(read, later):
        if not follows(last, snapshot) or diff(last.objects, snapshot.objects).departed:
            return SkipReason("More has changed since, so the guard put nothing back.")
        last = snapshot
    if not all(
        isinstance(c, State) and c.format == MERGEABLE_FORMAT for c in (run.before.content, last.content)
    ):
        return SkipReason("The guard can put single objects back only in states of Terraform 0.12 and later.")
    return None
