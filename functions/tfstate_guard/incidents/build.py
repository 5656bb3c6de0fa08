"""From an assessment to an incident that holds no secret, and fits SNS and the ledger."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from tfstate_guard.incident import (
    BELONGS_TO,
    DEPARTED_BYTES,
    FINDINGS_BYTES,
    WHOLE_ONLY,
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
from tfstate_guard.state.merge import mergeable
from tfstate_guard.state.model import StateObject, secrets_of
from tfstate_guard.state.secrets import Secrets
from tfstate_guard.state.snapshot import Snapshot
from tfstate_guard.text import clipped, counted, iso_time, some_of

_TYPES_BYTES, _MOST_DROPPED = 15_000, 10
_URGENCY = ("alive", "unknown", "state-only", "kept", "moved", "declared", "gone")
_WHY = {
    Why.NO_PROBE: "it has no way to ask AWS about such objects",
    Why.NO_ACCOUNT: "the state doesn't show the account, or the guard may not ask there",
    Why.DENIED: "AWS denied the request",
    Why.THROTTLED: "AWS throttled every request, or timed out",
    Why.UNCLEAR: "AWS's answer was unclear",
}


def build_incident(
    reader: KeyReader, found: Assessment, plan: Plan, latest: Snapshot | None = None
) -> Incident:
    """Its action is "none" until the plan has been carried out. `latest` is a state that came since."""
    verdict, change, after, skipped = found.verdict, found.change, found.after.version, plan.skipped
    put_back = _put_back(found, plan)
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
        notes=[*map(clipped, _notes(found, plan, latest, secrets))],
        counts=Counts(
            departed=len(change.departed),
            arrived=len(change.arrived),
            checked=found.coverage.checked,
            # A corrupt version shows no object as removed, and yet all come back.
            put_back=len(put_back or (found.before.objects if plan.write == "restore" else ())),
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


def build_correction(
    reader: KeyReader, found: Assessment, earlier: Incident, *, moved: bool, written_past: bool
) -> Incident:
    """It must reach those who got the earlier one, so it is as severe."""
    reason = (
        f"The alert {earlier.id} was a false alarm. Its objects were really destroyed, and AWS was slow "
        "to show that."
    )
    if moved:
        reason = (
            f"The alert {earlier.id} was a false alarm. Its objects were moved, and another state "
            "tracks them."
        )
    elif written_past:
        reason = (
            f"The objects of the alert {earlier.id} are now gone from AWS. Either AWS was slow to show a "
            "destroy, or a run that wrote past the hold with `-lock=false` destroyed them. Check "
            "that run's log."
        )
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


def _put_back(found: Assessment, plan: Plan) -> set[StateObject]:
    if plan.write != "restore":
        return {departure.object for departure in plan.put_back}
    since = found.change.since_last_good
    return {d.object for d in since if not d.created_during_run or d.last_seen == found.last_good}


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


def _notes(found: Assessment, plan: Plan, latest: Snapshot | None, secrets: Secrets) -> Iterator[str]:
    coverage, change, verdict = found.coverage, found.change, found.verdict
    if (
        plan.write
        and change.loses_remote
        and (verdict.may_be_meant or (plan.hold and verdict.rule.overwrite))
    ):
        yield (
            "If someone has also taken these objects out of the configuration on purpose, the next "
            "apply would "
            "DESTROY them. In that case, run `undo`. `fix` checks this for you."
        )
    if plan.entry_since is not None:
        yield (
            "The guard found no lock to take, so it held the state by adding the entry "
            f"{hold_entry.ADDRESS}. "
            'That makes Terraform fail with "Provider configuration not present". Do not add that provider.'
        )
    if plan.write == "restore" and (dropped := [o for o in change.arrived if o.remote]):
        names = [
            " ".join(filter(None, [o.address, o.knowing(secrets).shown_id])) for o in dropped[:_MOST_DROPPED]
        ]
        yield (
            f"The guard's restore dropped {counted(len(dropped), 'object')} that only the new version had: "
            f"{', '.join(names)}{', and more, which `diff` lists' if dropped[_MOST_DROPPED:] else ''}. "
            "They usually belong to another state. If they don't, they now run on untracked."
        )
    may_be_restored = change.unexplained or verdict.name in ("lost", "corrupt")
    states = [each.content for each in (found.before, latest or found.after) if each.is_state]
    if may_be_restored and not plan.write and not all(map(mergeable, states)):
        yield WHOLE_ONLY
    if found.declared_by is not None:
        yield f"{found.declared_by} declared the plan for this run."
    if coverage.skipped:
        yield (
            f"The guard asked AWS about a sample of {coverage.checked} objects, and left out "
            f"{coverage.skipped}."
        )
    if coverage.missing_roles:
        yield f"The probe role is missing, or doesn't trust the guard: {some_of(coverage.missing_roles)}."
    if coverage.unlisted_accounts:
        accounts = some_of(coverage.unlisted_accounts)
        yield f"To let the guard check objects in the account {accounts}, add it to the setting `accounts`."
    keys = {found.evidence.renamed_to, *(departure.tracked_by for departure in found.change.departed)}
    if tracked_by := sorted(filter(None, keys)):
        yield f"The objects that were moved are now tracked by {some_of(tracked_by)}."
    if found.lineage_of:
        yield f"{BELONGS_TO}{some_of(found.lineage_of)}. Check the backend's `key` in that configuration."
    if not coverage.read_all_states and not (plan.skipped and found.evidence.unread_states):
        yield "The guard had time to look for these objects in only some of the bucket's states."
    if plan.skipped:
        yield plan.skipped.text
    for why, words in _WHY.items():
        if number := change.unknown_for(why):
            yield f"The guard could not check {counted(number, 'object')}, because {words}."
