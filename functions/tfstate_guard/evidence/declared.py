"""What was declared for a run beforehand."""

from msgspec.structs import replace

from tfstate_guard.evidence.sources import Sources
from tfstate_guard.ledger.declarations import Allowance, DeclaredPlan, PlannedChanges
from tfstate_guard.rules.assessment import Assessment
from tfstate_guard.rules.change import Change
from tfstate_guard.rules.departure import Departure, Status
from tfstate_guard.state.address import within
from tfstate_guard.state.model import Encrypted, State
from tfstate_guard.state.snapshot import Version


def with_declarations(found: Assessment, sources: Sources) -> Assessment:
    if not (declared := sources.reader.declarations(sources.since)):
        return found
    old, time = found.before.content, found.first.time
    allowances = [each for each in declared if isinstance(each, Allowance) and each.in_force(time)]
    plans = []
    # A plan explains only what Terraform could have done with it.
    if isinstance(old, State | Encrypted) and not found.change.out_of_sequence:
        plans = [each for each in declared if isinstance(each, DeclaredPlan) and each.lineage == old.lineage]
    origins, began = _origins(found, sources) if plans else (set(), found.first)
    plans = [plan for plan in plans if plan.start <= time and began.time <= plan.end]
    planned, taken = PlannedChanges(plans), {arrival.address for arrival in found.change.arrived}

    def allowed(address: str) -> bool:
        return any(within(address, given) for allowance in allowances for given in allowance.addresses)

    def heard(departure: Departure) -> Departure:
        address = departure.object.address
        action = (
            "forget" if allowed(address) else planned.action(departure.object, vacant=address not in taken)
        )
        status = Status.DECLARED if action in ("delete", "forget") else departure.status
        return replace(departure, planned=action, status=status)

    if (values := [v for v in found.change.values if not allowed(v.address)]) != found.change.values:
        found = replace(found, change=replace(found.change, values=values))
    # Only the run that starts from the plan's own version is held to it. Later work was never declared.
    own = next((plan for plan in plans if plan.complete and plan.version in origins), None)
    found = found.with_departures(map(heard, found.change.departed)).with_evidence(
        allowed=any(not allowance.addresses for allowance in allowances)
        or any(_explains_the_size(plan, found.change) for plan in plans),
        planned=own is not None,
        apply_running=any(plan.journal and plan.version in origins for plan in plans),
    )
    return replace(found, declared_by=own.who) if own else found


def _explains_the_size(plan: DeclaredPlan, change: Change) -> bool:
    """An encrypted state shows only that it has shrunk, or is empty."""
    removes, leaves = plan.counts or (0, 0)
    return change.encrypted and removes > 0 and not (change.emptied and leaves)


def _origins(found: Assessment, sources: Sources) -> tuple[set[str], Version]:
    """The versions that Terraform may have started from, and its first snapshot, which may lose nothing."""
    reader, locks, version = sources.reader, sources.locks, found.before.version
    origins, began = {version.id}, found.first
    # Of two locks, the earlier may be another run's. Only the later one surely isn't.
    if lock := next(iter(locks.covering(began)), None):
        for predecessor in reader.versions(before=version):
            if version.time < sources.since or locks.covering(version) != [lock]:
                break
            origins.add(predecessor.id)
            began, version = version, predecessor
    return origins, began
