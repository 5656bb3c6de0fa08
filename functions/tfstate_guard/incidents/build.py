"""From an assessment to an incident that holds no secret, and fits SNS and the ledger."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from tfstate_guard.incident import (
    DEPARTED_BYTES,
    FINDINGS_BYTES,
    Counts,
    Departed,
    Incident,
    Versions,
    alert_id,
    fitting,
)
from tfstate_guard.incidents.findings import findings
from tfstate_guard.ledger.keys import KeyReader
from tfstate_guard.rules.assessment import Assessment
from tfstate_guard.rules.departure import Departure, Why
from tfstate_guard.rules.plan import Plan
from tfstate_guard.state import hold_entry
from tfstate_guard.state.model import secrets_of
from tfstate_guard.state.secrets import Secrets
from tfstate_guard.state.snapshot import Snapshot
from tfstate_guard.text import clipped, counted, iso_time, some_of

_TYPES_BYTES, _MOST_DROPPED = 15_000, 10
_URGENCY = ("alive", "unknown", "state-only", "kept", "moved", "declared", "gone")
_WHY = {
    Why.NO_PROBE: "with no probe",
    Why.NO_ACCOUNT: "in an account that the state doesn't show, or the guard may not ask",
    Why.DENIED: "because AWS denied the probe",
    Why.THROTTLED: "because the probe was throttled or timed out, every time",
    Why.UNCLEAR: "because AWS's answer was unclear",
}


def build_incident(
    reader: KeyReader, found: Assessment, plan: Plan, latest: Snapshot | None = None
) -> Incident:
    """Its action is "none" until the plan has been carried out. `latest` is a state that came since."""
    verdict, change, after, skipped = found.verdict, found.change, found.after.version, plan.skipped
    put_back = {departure.object for departure in plan.put_back}
    by_urgency = sorted(change.departed, key=lambda departure: _URGENCY.index(departure.status))
    # A whole restore leaves nothing to find.
    newest = plan.into or latest or found.after
    secrets = secrets_of(found.before.content, found.after.content, newest.content)
    secrets |= reader.remembered_secrets(found.before.objects)
    to_fix = () if plan.write == "restore" else findings(found, reader.read, put_back, newest, secrets)
    before = found.last_good if verdict.write == "restore" else found.before.version
    return Incident(
        id=alert_id(reader.bucket.name, reader.key, after.id),
        time=iso_time(after.time),
        bucket=reader.bucket.name,
        key=reader.key,
        verdict=verdict.name,
        rule=verdict.rule.name,
        reason=clipped(verdict.reason),
        severity=(skipped and skipped.severity) or verdict.severity or "info",
        notes=[*map(clipped, _notes(found, plan, secrets))],
        counts=Counts(
            departed=len(change.departed),
            arrived=len(change.arrived),
            checked=found.coverage.checked,
            put_back=len(put_back),
            **{status.name.lower(): number for status, number in change.tally.items()},
        ),
        by_type=dict(fitting(_TYPES_BYTES, _by_type(by_urgency).items())),
        departed=fitting(DEPARTED_BYTES, (_shown(d, d.object in put_back, secrets) for d in by_urgency)),
        findings=fitting(FINDINGS_BYTES, to_fix),
        versions=Versions(
            before.id, after.id, None, latest.version.id if latest else None, found.evidence.matches
        ),
        writer=found.writer,
        lineage=clipped(found.before.lineage),
        request=None if found.writer else reader.requests.get(after.id),
    )


def build_correction(reader: KeyReader, found: Assessment, earlier: Incident, *, moved: bool) -> Incident:
    """It must reach those who got the earlier one, so it is as severe."""
    reason = f"What AWS still showed for the alert {earlier.id} is now gone: it was destroyed."
    if moved:
        reason = f"Another state now tracks what left this one in the alert {earlier.id}: it was moved."
    return replace(
        build_incident(reader, found, Plan()),
        id=alert_id(earlier.id, "corrected"),
        corrects=earlier.id,
        time=earlier.time,
        verdict="moved" if moved else "destroyed",
        reason=reason,
        severity=earlier.severity,
        versions=Versions(earlier.versions.before, earlier.versions.after),
    )


def _shown(departure: Departure, put_back: bool, secrets: Secrets) -> Departed:
    o, version = departure.object, departure.last_seen.id if departure.created_during_run else None
    why = departure.why and departure.why.value
    names = clipped(o.address), clipped(o.deposed), clipped(o.type), clipped(o.knowing(secrets).shown_id)
    tracked_by = departure.tracked_by or departure.still_tracked_by
    return Departed(*names, departure.status.value, tracked_by, put_back, version, why)


def _by_type(departures: list[Departure]) -> dict[str, Counter[str]]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for departure in departures:
        counts[clipped(departure.object.type)].update(("departed", departure.status.value))
    return counts


def _notes(found: Assessment, plan: Plan, secrets: Secrets) -> Iterator[str]:
    coverage, change, verdict = found.coverage, found.change, found.verdict
    if (
        plan.write
        and change.loses_remote
        and (verdict.may_be_meant or (plan.hold and verdict.rule.overwrite))
    ):
        yield (
            "If these objects were forgotten on purpose, by a `removed` block, `state rm` or starting over, "
            "run `undo`. Otherwise an apply will DESTROY them once their configuration is gone."
        )
    if plan.entry_since is not None:
        yield (
            f"The hold is the entry {hold_entry.ADDRESS} in the state. While it is there, Terraform fails "
            'with "Provider configuration not present".'
        )
    if plan.write == "restore" and (dropped := [o for o in change.arrived if o.remote]):
        names = [
            " ".join(filter(None, [o.address, o.knowing(secrets).shown_id])) for o in dropped[:_MOST_DROPPED]
        ]
        yield (
            f"The restore took {counted(len(dropped), 'object')} of the other lineage out of this state. "
            "Unless another state tracks them, they run on untracked, and `undo` tracks them again: "
            f"{', '.join(names)}{', and more, which `diff` lists' if dropped[_MOST_DROPPED:] else ''}."
        )
    if found.declared_by is not None:
        yield f"{found.declared_by} declared the plan for this run."
    if coverage.skipped:
        yield f"The guard checked a sample of {coverage.checked}, and left out {coverage.skipped}."
    if coverage.missing_roles:
        yield f"The probe role is missing, or doesn't trust the guard: {some_of(coverage.missing_roles)}."
    if coverage.unlisted_accounts:
        accounts = some_of(coverage.unlisted_accounts)
        yield f"To verify objects in {accounts}, add that to the setting `accounts`."
    keys = {found.evidence.renamed_to, *(departure.tracked_by for departure in found.change.departed)}
    if tracked_by := sorted(filter(None, keys)):
        yield f"Now tracked by: {some_of(tracked_by)}."
    if found.lineage_of:
        yield f"That lineage belongs to: {some_of(found.lineage_of)}. Check the backend's `key` where it ran."
    if not coverage.read_all_states and not (plan.skipped and found.evidence.unread_states):
        yield "The guard had time to look for these objects in only some of the bucket's states."
    if plan.skipped:
        yield plan.skipped.text
    if causes := [f"{n} {words}" for why, words in _WHY.items() if (n := found.change.unknown_for(why))]:
        yield f"Unknown: {'; '.join(causes)}."
