"""The incident for an apply that created objects, and then died or could not upload its state."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile

from msgspec.structs import replace

from tfstate_guard.backend.lock import Lock
from tfstate_guard.incident import Counts, Departed, Finding, Incident, Versions, alert_id, fitting
from tfstate_guard.ledger.journals import CREATED, DELETED, ERRORED, FAILED, STARTED, Journal, Step
from tfstate_guard.ledger.keys import KeyReader
from tfstate_guard.problems.unsaved import FailedUpload, Unsaved, untracked
from tfstate_guard.rules.assessment import Writer
from tfstate_guard.state.import_blocks import ImportBlocks
from tfstate_guard.state.model import Absent, State
from tfstate_guard.state.snapshot import NOTHING, Snapshot
from tfstate_guard.text import clipped, counted, iso_time, some_of

_MOST_READ = 10
_OBJECTS_BYTES, _BLOCKS_BYTES = 60_000, 110_000  # No other source has the import blocks.


def creates_in(steps: Iterable[Step]) -> list[Step]:
    """The last word on each create."""
    return list({step.address: step for step in steps if step.event in (STARTED, CREATED, FAILED)}.values())


def as_listed(step: Step) -> Departed:
    """Terraform's word that it created an object stands in for a probe."""
    found = Departed(clipped(step.address), None, clipped(step.type), clipped(step.id), "unknown")
    if step.event == CREATED:
        found.status = "alive" if found.as_object().remote else "state-only"
    return found


def unsaved_incident(
    reader: KeyReader, journal: Journal, steps: list[Step], lock: Lock | None
) -> Incident | None:
    """None if the state has it all. `lock` is the run's own, if that is still taken."""
    failed_upload = journal.outcome == ERRORED
    creates = {s.address: s for s in creates_in(steps) if not (failed_upload and s.event == FAILED)}
    head, lost = _not_saved(reader, journal, [as_listed(step) for step in creates.values()])
    if not (lost or failed_upload):
        return None
    lost.sort(key=lambda each: each.status)
    deleted = {step.address for step in steps if step.event == DELETED}
    blocks = ImportBlocks(found for found in head.objects if found.address not in deleted)
    findings = [
        Finding(
            "orphan", o.address, o.id, import_block=blocks.block(o.as_object(), creates[o.address].import_id)
        )
        for o in lost
        if o.status == "alive" and o.address in creates
    ]
    tally = Counter(each.status for each in lost)
    incident = Incident(
        id=alert_id(reader.bucket.name, reader.key, journal.id, str(journal.heartbeat)),
        time=iso_time(journal.heartbeat),
        bucket=reader.bucket.name,
        key=reader.key,
        verdict="orphaned",
        rule=(FailedUpload if failed_upload else Unsaved).rules[0],
        reason=_reason(journal, tally, lock),
        severity="critical" if failed_upload or any(each.as_object().remote for each in lost) else "warning",
        counts=Counts(departed=len(lost), **{s.replace("-", "_"): number for s, number in tally.items()}),
        departed=fitting(_OBJECTS_BYTES, lost),
        findings=fitting(_BLOCKS_BYTES, findings),
        versions=Versions(
            before=None if head is NOTHING else head.version.id, errored=journal.errored_version
        ),
        writer=Writer(clipped(journal.who), "tfstate-guard run"),
        lineage=clipped(head.lineage),
    )
    return replace(incident, notes=[*map(clipped, _notes(incident, journal, head, deleted, lock))])


def _not_saved(
    reader: KeyReader, journal: Journal, created: list[Departed]
) -> tuple[Snapshot, list[Departed]]:
    """With the head. What was saved once is no loss of this run's, even if a later one has destroyed it."""
    versions = reader.bucket.versions
    since = list(islice(takewhile(lambda v: v.id != journal.version, versions(reader.key)), _MOST_READ))
    first = (
        next((v for v in versions(reader.key) if v.id == journal.version), None) if journal.version else None
    )
    head = before = reader.read(first) if first else NOTHING
    for version in reversed(since):
        head = reader.read(version)
        created = untracked(created, before, head)
    return head, created


def _reason(journal: Journal, tally: Counter[str], lock: Lock | None) -> str:
    cause = (
        "An apply stopped reporting, and has not saved the state."
        if lock
        else "An apply died before it saved the state."
    )
    words = ["Terraform could not upload the state after an apply." if journal.outcome == ERRORED else cause]
    if created := tally["alive"] + tally["state-only"]:
        words.append(f"It created {counted(created, 'object')} that the state didn't track.")
    if in_flight := tally["unknown"]:
        words.append(f"It had begun to create {counted(in_flight, 'object')}, which may exist.")
    return " ".join(words)


def _notes(
    incident: Incident, journal: Journal, head: Snapshot, deleted: set[str], lock: Lock | None
) -> Iterator[str]:
    if lock:
        yield f"The apply still has its lock. If you are sure that it is dead, first run: {lock.force_unlock}"
    if journal.outcome == ERRORED and journal.errored_version:
        yield "The bucket has a copy of errored.tfstate. First fix what refused the upload."
        return
    if journal.outcome == ERRORED:
        yield (
            "The bucket refused a copy of errored.tfstate too, so it is only where the apply ran. If it is "
            "still there, the best way is to run there: terraform state push errored.tfstate"
        )
    if not isinstance(head.content, State | Absent):
        yield (
            "The guard can't see into the state, so that may have some of these. Importing them does no harm."
        )
    if incident.counts.unknown:
        yield (
            "Look for each object that Terraform had only begun to create. If it exists, import it or "
            "delete it, or else an apply creates a second one."
        )
    taken = {found.address for found in head.objects}
    if stale := [f.address for f in incident.findings if f.address in taken & deleted]:
        yield (
            f"The state still has what the apply destroyed at {some_of(stale)}. Terraform ignores an import "
            "there, so first run: terraform apply -refresh-only"
        )
    if twins := [f.address for f in incident.findings if f.address in taken - deleted]:
        yield (
            f"The state has another object at {some_of(twins)}, so the block names a new address. Before "
            "the apply, run `terraform plan -generate-config-out=orphans.tf`. To destroy it afterwards, "
            "delete both files and apply again."
        )
    if by_hand := [f.address for f in incident.findings if not f.import_block]:
        yield (
            f"The guard has no import id for {some_of(by_hand)}. Import or delete each by hand before an "
            "apply. If the incident then stays open, resolve it."
        )
    if len(incident.departed) < incident.counts.departed or len(incident.findings) < incident.counts.alive:
        yield "These are too many to list in full. The apply's own output names the rest."
