"""What the guard would have done about a past run, and how far today's evidence can be trusted for it."""

from msgspec import Struct

from tfstate_guard.alerts.alert import Alert
from tfstate_guard.evidence.assess import Inquiry
from tfstate_guard.incidents.build import draft_alert
from tfstate_guard.ledger.record import PastRestore
from tfstate_guard.restore.write import REPEAT_WINDOW_SECONDS
from tfstate_guard.rules.plan import SkipReason, repeated_loss, unrepairable
from tfstate_guard_cli.history.site import Site

CAVEAT = "AWS tells only what exists today, not what existed at the time."


class BacktestFinding(Struct, frozen=True):
    would: str  # restore, repair, hold or alert.
    would_hold: bool
    caveats: list[str]
    alert: Alert  # Nothing was done, so its action is "none".

    @property
    def deed(self) -> str:
        if self.would == "alert":
            return "alerted, and left the state as it is"
        done = {"restore": "restored the state", "repair": "put the lost objects back"}.get(self.would)
        return " and ".join(filter(None, [done, "held its lock" if self.would_hold else None]))


def notable(alert: Alert) -> bool:
    """Any warning, and a wipe that was left alone. Other notices mostly say that a type has no probe."""
    return alert.severity != "info" or alert.rule == "accounted-for"


def in_hindsight(site: Site, inquiry: Inquiry) -> BacktestFinding | None:
    """None if the guard would have kept quiet. It acts within seconds, so no later version restrains it."""
    verdict, view, loss = inquiry.verdict, inquiry.view, inquiry.run.after.version
    if verdict.severity is None:
        return None
    alert, would, hold = draft_alert(inquiry), "alert", False
    if restraint := _restraint(inquiry):
        alert.severity = restraint.severity
        alert.notes.append(restraint.why)
    else:
        locks = site.locks(view.key)
        hold = verdict.hold and bool(locks.in_use(locks.look().locking))
        if verdict.hold and not hold:
            alert.notes.append("This key shows no lock, so there is none to hold.")
        if verdict.restore:
            would = "repair" if verdict.partial else "restore"
            recent = [past for past in view.entry.restores if loss.time - past.time < REPEAT_WINDOW_SECONDS]
            view.entry.restores = [*recent, PastRestore(loss.time, verdict.rule, loss.deleted)]
        elif hold:
            would = "hold"
    return BacktestFinding(would, hold, _caveats(alert, shut_out=bool(inquiry.survey.missing_roles)), alert)


def _restraint(inquiry: Inquiry) -> SkipReason | None:
    verdict, view, run = inquiry.verdict, inquiry.view, inquiry.run
    restraint = None
    if verdict.restore:
        restraint = repeated_loss(verdict, run.after.version, view.entry.restores) or (
            unrepairable(run, [], view.read) if verdict.partial else None
        )
    if not restraint and view.rules.mode == "alert" and (verdict.restore or verdict.hold):
        otherwise = "put back what was lost" if verdict.restore else "held the lock"
        why = f"This key is in alert mode. Otherwise the guard would have {otherwise}."
        return SkipReason(why, verdict.severity or "critical")
    return restraint


def _caveats(alert: Alert, *, shut_out: bool) -> list[str]:
    """Only where the verdict rests on what AWS said."""
    counts, caveats = alert.counts, []
    if counts.gone and alert.verdict == "destroyed":
        caveats.append("They are gone today. If they were destroyed only later, this was a loss.")
    if counts.alive and alert.rule in ("wipe", "orphans"):
        caveats.append(
            "They exist today. If they were destroyed then, and made again under the same names, "
            "this was no loss."
        )
    if shut_out:
        caveats.append(
            "That role was tried with your credentials, which it need not trust. The guard may know more."
        )
    return caveats
