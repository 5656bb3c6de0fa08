"""Acting on one verdict: restore, repair, hold, alert, or just move on."""

from botocore.exceptions import ClientError

from tfstate_guard.alerts.alert import Alert
from tfstate_guard.aws import denial, refused_for_good
from tfstate_guard.backend.versions import Version
from tfstate_guard.evidence.assess import Inquiry
from tfstate_guard.evidence.unchecked import UncheckedVersions
from tfstate_guard.incidents.build import draft_alert
from tfstate_guard.ledger.keys import KeyWriter
from tfstate_guard.ledger.ledger import RetryLater
from tfstate_guard.restore.write import Restore, finish_pending, hold_only
from tfstate_guard.rules.plan import SkipReason, newer_work, repeated_loss, unrepairable
from tfstate_guard.state.diff import diff
from tfstate_guard.state.merge import fitting, merge
from tfstate_guard.state.model import State
from tfstate_guard.telemetry import log_verdict

_ALERT_MODE = "The guard runs in alert mode. Otherwise it would have {}."


def respond(leased: KeyWriter, inquiry: Inquiry, backlog: UncheckedVersions, *, held: bool) -> bool:
    """Returns whether it wrote a version, which settles every later one too."""
    restraint = _restraint(leased, inquiry, backlog)
    rule = inquiry.verdict.rule
    if rule in ("orphans", "undeclared") or (rule == "wipe" and restraint):
        inquiry.look_again()
        restraint = _restraint(leased, inquiry, backlog)
    if inquiry.verdict.restore and not restraint:
        try:
            if alert := _write(leased, inquiry, backlog.head):
                log_verdict(leased.key, inquiry.verdict, alert)
                return True
        except ClientError as error:
            if not refused_for_good(error):
                raise
            if finish_pending(leased):
                return True
            restraint = SkipReason(f"The guard tried to restore it, but {denial(error)}.", action="failed")

    verdict = inquiry.verdict
    alert = draft_alert(inquiry) if verdict.severity else None
    if alert:
        alert.held = held or leased.locks.look().hold is not None
        if restraint:
            alert.severity, alert.action = restraint.severity, restraint.action
            alert.notes.append(restraint.why)
        elif verdict.hold and not verdict.restore:
            _hold(leased, inquiry, alert, backlog.head)
        leased.announce(alert)
    log_verdict(leased.key, verdict, alert)
    inquiry.conclude()
    leased.entry.pending = None
    if alert:
        leased.save()
    return False


def _restraint(leased: KeyWriter, inquiry: Inquiry, backlog: UncheckedVersions) -> SkipReason | None:
    verdict, loss = inquiry.verdict, inquiry.run.after.version
    if not verdict.restore:
        return None
    since = unrepairable if verdict.partial else newer_work
    if restraint := repeated_loss(verdict, loss, leased.entry.restores) or since(
        inquiry.run, backlog.after(loss), leased.read
    ):
        return restraint
    if leased.rules.mode == "alert":
        return SkipReason(_ALERT_MODE.format("put back what was lost"), verdict.severity or "critical")
    if not leased.bucket.versioned():
        return SkipReason("Versioning is off, so a restore could erase a version.")
    return None


def _write(leased: KeyWriter, inquiry: Inquiry, head: Version) -> Alert | None:
    """None if there is nothing to put back after all."""
    verdict, source = inquiry.verdict, inquiry.source
    put_back, merged = None, None
    if verdict.partial and isinstance(into := inquiry.snapshot(head).content, State):
        lost = [
            d.object for d in inquiry.change.unexplained if not d.foreseen or verdict.rule != "undeclared"
        ]
        if head != inquiry.run.after.version:  # A later version may track some again.
            lost = diff(lost, diff(inquiry.run.after.objects, into.objects).arrived).departed
        if not (put_back := fitting(lost, into)):
            return None
        merged = merge(into, inquiry.by_last_state(put_back))
    alert = draft_alert(inquiry, put_back, restoring=True)
    restore = Restore(
        leased, "repair" if merged else "restore", alert.id, inquiry.snapshot(source), head, merged
    )
    pending = restore.lock(alert, hold=verdict.hold, deleted=inquiry.run.after.version.deleted)
    if verdict.rule == "wipe":
        inquiry.look_again()
        if inquiry.verdict.rule != "wipe" or inquiry.source != source:
            finish_pending(leased)
            if inquiry.verdict.restore:
                raise RetryLater("The evidence is still changing.")
            return None
        pending.alert = alert = draft_alert(inquiry, put_back, restoring=True)
    restore.write()
    return alert


def _hold(leased: KeyWriter, inquiry: Inquiry, alert: Alert, head: Version) -> None:
    if leased.rules.mode == "alert":
        alert.notes.append(_ALERT_MODE.format("held the lock"))
        return
    try:
        alert.held = hold_only(leased, alert, inquiry.run.before.label, head)
    except ClientError as error:
        if not refused_for_good(error):
            raise
        finish_pending(leased)
        alert.action = "failed"
        alert.notes.append(f"The guard tried to hold the lock, but {denial(error)}.")
        return
    if alert.held:
        alert.action = "held"
    else:
        alert.notes.append("This key shows no lock, so there is none to hold.")
