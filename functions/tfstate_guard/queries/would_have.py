"""What the guard would have done about a past run, and how far today's evidence can be trusted for it."""

from msgspec import Struct

from tfstate_guard.alerts.account import Account, account_of
from tfstate_guard.alerts.alert import Fields, without_advice
from tfstate_guard.evidence.assess import plan_for
from tfstate_guard.incident import Incident
from tfstate_guard.incidents.build import build_incident
from tfstate_guard.ledger.keys import KeyReader
from tfstate_guard.rules.assessment import Assessment
from tfstate_guard.rules.departure import Status
from tfstate_guard.rules.plan import PastRestore, Plan

CAVEAT = "AWS tells only what exists today, not what existed at the time."


class BacktestFinding(Struct, frozen=True):
    would: str  # restore, repair, hold or alert.
    would_hold: bool
    caveats: list[str]
    incident: Incident  # Nothing was done, so its action is "none".

    def as_fields(self) -> Fields:
        alert = without_advice(self.incident)
        return {"would": self.would, "would_hold": self.would_hold, "caveats": self.caveats, "alert": alert}

    @property
    def headline(self) -> str:
        return f"{self.incident.verdict.capitalize()}: a guard would have {self.deed}"

    @property
    def account(self) -> Account:
        told = account_of(self.incident)
        return told._replace(
            headline=self.headline,
            did=[f"No guard judged this at the time. One would have {self.deed}.", *told.did[1:]],
            stands=[f"No incident is on record, so this was worked out now. {CAVEAT}", *self.caveats],
            steps=[],
            otherwise=(
                "To see whether it still matters, run `tfstate-guard fix` in the configuration's folder."
            ),
            other_steps=[],
        )

    @property
    def deed(self) -> str:
        if self.would == "alert":
            return "alerted, and left the state as it is"
        done = {"restore": "restored the state", "repair": "put the lost objects back"}.get(self.would)
        return " and ".join(filter(None, [done, "held it" if self.would_hold else None]))


def notable(incident: Incident) -> bool:
    """Any warning, and a wipe that was left alone. Other notices mostly say that a type has no probe."""
    return incident.severity != "info" or incident.verdict in ("destroyed", "moved")


def finding_for(reader: KeyReader, found: Assessment) -> BacktestFinding | None:
    """None if the guard would have kept quiet."""
    verdict, loss = found.verdict, found.after.version
    if verdict.severity is None:
        return None
    plan = plan_for(reader, found, None)
    incident = build_incident(reader, found, Plan(skipped=plan.skipped))
    if plan.write:
        reader.record.add_restore(PastRestore(loss.time, verdict.rule.name, loss.deleted))
    return BacktestFinding(
        plan.write or ("hold" if plan.hold else "alert"), plan.hold, _caveats(found), incident
    )


def _caveats(found: Assessment) -> list[str]:
    """Only where the verdict rests on what AWS said."""
    rule, caveats = found.verdict.rule, []
    if found.change.count(Status.GONE) and found.verdict.name == "destroyed":
        caveats.append("They are gone today. If they were destroyed only later, this was a loss.")
    if found.change.count(Status.ALIVE) and rule.recheck and not rule.certain:
        caveats.append(
            "They exist today. If they were destroyed then, and made again under the same names, "
            "this was no loss."
        )
    if found.coverage.missing_roles:
        caveats.append(
            "That role was tried with your credentials, which it need not trust. The guard may know more."
        )
    return caveats
