"""From one assessment to its plan, the plan's writes, and its incident."""

import time
from collections.abc import Sequence

import msgspec
from botocore.exceptions import ClientError
from msgspec.structs import replace

from tfstate_guard.alerts.advice import hold_reason
from tfstate_guard.aws import denial, refused_for_good
from tfstate_guard.backend.locks import StillLocked
from tfstate_guard.evidence.assess import plan_for, recheck
from tfstate_guard.evidence.existence import gone_so_far
from tfstate_guard.evidence.later_work import newest_work
from tfstate_guard.evidence.locking import tables_in_doubt
from tfstate_guard.evidence.sources import Sources
from tfstate_guard.incident import Incident
from tfstate_guard.incidents.build import build_incident
from tfstate_guard.incidents.record import report
from tfstate_guard.incidents.repeats import with_repeated_job
from tfstate_guard.ledger.incidents import Incidents
from tfstate_guard.ledger.keys import KeyWriter
from tfstate_guard.ledger.lease import RetryLater
from tfstate_guard.restore.hold import give_up, take_locks
from tfstate_guard.restore.write import Prepared, finish_pending, prepare, write
from tfstate_guard.rules.assessment import Assessment
from tfstate_guard.rules.departure import Status, Why
from tfstate_guard.rules.plan import REPEATED_LOSS, Plan
from tfstate_guard.rules.verdict import Verdict
from tfstate_guard.state.hold_entry import HoldEntry
from tfstate_guard.state.merge import merge
from tfstate_guard.state.model import State, still_a_state
from tfstate_guard.state.snapshot import HELD, Version
from tfstate_guard.telemetry import count, logger

_PATIENCE_SECONDS = 300
# How long a write waits for other states to be read or indexed. After that a delete is undone anyway.
_SEARCH_SECONDS, _BRIEF_SEARCH_SECONDS = 600, 60


class Response:
    """`later` holds the versions since the run, oldest first."""

    def __init__(
        self, writer: KeyWriter, sources: Sources, found: Assessment, later: Sequence[Version]
    ) -> None:
        self._writer, self._sources, self._found, self._later = writer, sources, found, later
        self._head = later[-1] if later else found.after.version
        self.holds_on_a_probe = False

    def carry_out(self, incidents: Incidents, *, held: bool) -> bool:
        """Returns whether it wrote a version, which settles every later one too."""
        writer, when = self._writer, self._found.verdict.rule.recheck
        if self._found.evidence.apply_running:
            raise RetryLater("The apply has yet to say which deletes it finished.")
        self._wait_for_answers()
        if when == "first":
            self._found = recheck(self._found, self._sources)
        self._wait_for_other_states()
        plan = plan_for(writer, self._found, self._later)
        if when == "under lock" and not plan.write:
            plan = self._recheck(plan)
        refusal = None
        try:
            if plan.write:
                plan = self._write(plan)
            if plan.hold and not plan.write:
                held = self._hold(plan)
            may_prove_gone = self._found.verdict.rule.recheck or self._found.evidence.needs_a_hold
            self.holds_on_a_probe = plan.hold and bool(may_prove_gone)
            if plan.write or plan.entry_since is not None:
                return True
        except ClientError as error:
            if isinstance(error, StillLocked) or not refused_for_good(error):
                raise
            if finish_pending(writer):
                return True
            tried = "restore the state" if plan.write else "hold the state"
            refusal = f"The guard tried to {tried}, but {denial(error)}."

        found, record, incident = self._found, writer.record, None
        if found.verdict.severity and not self._already_told(incidents):
            incident = self._incident(Plan(skipped=plan.skipped))
            is_held = held or writer.locks.look().hold is not None or self._has_entry()
            incident = replace(incident, held=is_held, action="held" if plan.hold and held else "none")
            if refusal:
                severity = "critical" if plan.write else incident.severity
                incident = incident.with_note(refusal, action="failed", severity=severity)
            if plan.skipped in REPEATED_LOSS and found.after.version.deleted:
                incident = with_repeated_job(writer, incident, found.after.version)
            report(incidents, incident)
        log_verdict(writer.key, found.verdict, incident)
        # A hold stays pending until its incident is recorded, so that no lock is left that nobody knows of.
        record.cursor = found.after.version
        record.was_state = still_a_state(found.after.content, was_one=record.was_state)
        record.last_departure, record.pending, record.gone = found.last_departure, None, {}
        if incident:
            writer.save()
        return False

    def _has_entry(self) -> bool:
        """Only the guard adds one, so a later version has it only if this one has."""
        return bool(self._found.after.hold and (not self._later or self._writer.read(self._head).hold))

    def _already_told(self, incidents: Incidents) -> bool:
        """A delete that is judged late has the duplicates in its own alert."""
        found = self._found
        return found.evidence.rebuilt and any(
            incident.versions.before == found.before.version.id
            and incident.versions.latest
            and incident.found("duplicate")
            for incident in incidents.of(self._writer.key)
        )

    def _incident(self, plan: Plan) -> Incident:
        """Of a loss that is not put back. Its commands keep the work that has followed."""
        writer, found = self._writer, self._found
        incident = build_incident(writer, found, plan)
        unlisted = found.verdict.name == "corrupt" or found.change.encrypted  # Neither shows what left.
        latest = newest_work(writer, incident, self._later) if found.change.unexplained or unlisted else None
        return build_incident(writer, found, plan, latest) if latest else incident

    def _wait_for_answers(self) -> None:
        """Nothing waits that calls for action, has been seen alive, or has a later version behind it."""
        verdict, change = self._found.verdict, self._found.change
        pressing = verdict.write or verdict.hold or change.count(Status.ALIVE) or self._later
        is_recent = time.time() - self._head.time < _PATIENCE_SECONDS
        if change.unknown_for(Why.THROTTLED) and is_recent and not pressing:
            self._writer.record.gone = gone_so_far(self._found)
            raise RetryLater("AWS is throttling the probes, or not answering.")

    def _wait_for_other_states(self) -> None:
        found, record, now = self._found, self._writer.record, int(time.time())
        after, in_doubt = found.after.version, found.evidence.unread_states
        since, record.searching = record.searching.get(after.id, now), {}
        # With a listing that was cut short, the index gets a moment to catch up.
        unsure = in_doubt or not (found.coverage.read_all_states or after.deleted)
        patience = _SEARCH_SECONDS if in_doubt and not after.deleted else _BRIEF_SEARCH_SECONDS
        if found.verdict.write and found.evidence.settings.mode == "restore" and unsure:
            record.searching = {after.id: since}
            if now - since < patience:
                raise RetryLater("Some states that the objects may have moved to are still unread.")

    def _recheck(self, plan: Plan) -> Plan:
        first, self._found = self._found, recheck(self._found, self._sources)
        return plan if self._found is first else plan_for(self._writer, self._found, self._later)

    def _prepare(self, plan: Plan, *, keep_digest: bool) -> tuple[Prepared, Incident]:
        writer, found, merged = self._writer, self._found, None
        if plan.into and isinstance(plan.into.content, State):
            sources = found.by_last_state(plan.put_back, writer.read)
            merged = merge(plan.into.content, sources, with_outputs=plan.with_outputs)
        source, incident = found.snapshot(found.last_good, writer.read), build_incident(writer, found, plan)
        kind, entry = str(plan.write), _entry(plan, incident)
        return prepare(
            writer, kind, source, merged, plan.into, entry=entry, keep_digest=keep_digest
        ), incident

    def _hold(self, plan: Plan) -> bool:
        writer, like = self._writer, self._found.before.metadata
        incident = build_incident(writer, self._found, plan)
        if not (plan.into and (entry := _entry(plan, incident))):
            reason = hold_reason(self._incident(plan), restored=False)
            return bool(take_locks(writer, incident.id, self._head, like, reason, writes=False).locking)
        new = prepare(writer, HELD, plan.into, entry=entry)
        pending = take_locks(writer, incident.id, self._head, new.metadata, None)
        write(writer, pending, new, incident)
        log_verdict(writer.key, self._found.verdict, pending.alert)
        return True

    def _write(self, plan: Plan) -> Plan:
        """Returns the plan that it ended with, which writes nothing if the recheck cleared the run."""
        writer, first = self._writer, self._found
        in_doubt = tables_in_doubt(writer, first, self._later)
        new, incident = self._prepare(plan, keep_digest=bool(in_doubt))
        hold = hold_reason(incident, restored=True) if plan.hold and not new.entry else None
        pending = take_locks(writer, incident.id, self._head, new.metadata, hold)
        if hold and not pending.locking:
            give_up(writer, pending)
            raise RetryLater("The lock that was to hold the state has just gone out of reach.")
        planned = plan
        if first.verdict.rule.recheck == "under lock" and (plan := self._recheck(plan)).write:
            # The guard's own lock now makes it look as if the backend used one.
            plan = replace(plan, entry_since=planned.entry_since)
        same = self._found.verdict.rule == first.verdict.rule and self._found.last_good == new.source
        if not (plan.write and same and plan.hold == planned.hold):
            give_up(writer, pending)
            if plan.write:
                raise RetryLater("The evidence is still changing.")
            return plan
        if self._found is not first:
            new, incident = self._prepare(plan, keep_digest=bool(in_doubt))
        pending.deleted, pending.unread = first.after.version.deleted, pending.unread | in_doubt
        write(writer, pending, new, incident)
        log_verdict(writer.key, self._found.verdict, pending.alert)
        return plan


def _entry(plan: Plan, incident: Incident) -> HoldEntry | None:
    return None if plan.entry_since is None else HoldEntry(incident.id, plan.entry_since)


def log_verdict(key: str, verdict: Verdict, incident: Incident | None) -> None:
    count("Verdicts")
    if incident:
        count("Alerts")
        if incident.versions.restored:
            count("Restores")
    logger.info(
        "verdict",
        key=key,
        verdict=verdict.name,
        rule=verdict.rule.name,
        reason=verdict.reason,
        action=incident.action if incident else "none",
        severity=incident and incident.severity,
        held=bool(incident and incident.held),
        alert=incident and incident.id,
        counts=msgspec.to_builtins(incident and incident.counts),
    )
