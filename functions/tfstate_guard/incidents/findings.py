"""What a person has to put right: lost values, dangling references, orphans and duplicates."""

from collections.abc import Iterator

from tfstate_guard.incident import Finding
from tfstate_guard.probes.imports import import_id
from tfstate_guard.rules.assessment import Assessment, Read
from tfstate_guard.rules.departure import Departure, Status
from tfstate_guard.state.diff import diff, with_new_types
from tfstate_guard.state.import_blocks import ImportBlocks
from tfstate_guard.state.model import StateObject
from tfstate_guard.state.read import read_details
from tfstate_guard.state.secrets import Secrets
from tfstate_guard.state.sensitive import marked_values
from tfstate_guard.state.snapshot import Snapshot
from tfstate_guard.text import clipped


def findings(
    found: Assessment, read: Read, put_back: set[StateObject], latest: Snapshot, secrets: Secrets
) -> Iterator[Finding]:
    """`latest` is the newest state, which an apply may have rebuilt since the loss."""
    for concern in found.concerns:
        target = concern.target and concern.target.knowing(secrets)
        id, address = (target.shown_id, target.address) if target else (None, None)
        names = clipped(concern.address), clipped(id), clipped(concern.path), clipped(address)
        yield Finding(concern.kind, *names, tracked_by=concern.tracked_by)
    yield from _untracked(found, read, put_back, latest, secrets)
    for lost in () if found.evidence.allowed or found.evidence.rebuilt else found.change.values:
        yield Finding(lost.kind, clipped(lost.address), path=clipped(lost.path))


def _untracked(
    found: Assessment, read: Read, put_back: set[StateObject], latest: Snapshot, secrets: Secrets
) -> Iterator[Finding]:
    lost, rule = [d for d in found.change.unexplained if d.object not in put_back], found.verdict.rule
    if not lost:
        return
    since = [] if latest is found.after else diff(found.after.objects, latest.objects).arrived
    change = diff([departure.object for departure in lost], since)
    untracked = set(with_new_types(change, found.before.content, latest.content).departed)
    arrived = {o.address for o in (*found.change.arrived, *since) if not o.deposed}
    newcomers = {o.address: o for o in latest.objects if o.address in arrived and not o.deposed}

    def newcomer(was: StateObject) -> StateObject | None:
        return None if was.deposed else newcomers.get(was.address)

    # In an ordinary run, a newcomer at the address of an unchecked object is its replacement.
    replaced = set() if found.change.out_of_sequence else {o.address for o in found.change.arrived}
    accidental = {d.object for d in (lost if found.evidence.rebuilt else found.verdict.put_back)}

    def worth_naming(d: Departure) -> bool:
        unplanned = d.object in accidental and (found.evidence.rebuilt or d.object.address not in replaced)
        likely = rule.certain or (unplanned and d.status is Status.UNKNOWN and newcomer(d.object))
        return d.status is Status.ALIVE or bool(likely and d.object.remote and not d.planned)

    blocks, places = ImportBlocks([*latest.objects, *put_back]), {d.object: d.target.place for d in lost}
    # Duplicates come first, since the list can be cut and the advice rests on them.
    named = [d for d in lost if d.object in untracked and worth_naming(d)]
    for state, objects in found.by_last_state(sorted(named, key=lambda d: not newcomer(d.object)), read):
        details = read_details(state)
        for o in (each.knowing(secrets) for each in objects):
            marked, twin = marked_values(details[o.position]), newcomer(o)
            account, region = (None if part in marked else part or None for part in places[o])
            yield Finding(
                "duplicate" if twin else "orphan",
                clipped(o.address),
                clipped(o.shown_id),
                import_block=blocks.block(o, import_id(o, details[o.position])),
                account=account,
                region=region,
                duplicate_id=clipped(twin.knowing(o.secrets).shown_id) if twin else None,
            )
