"""Whether AWS still has what departed."""

from collections.abc import Hashable
from itertools import islice

from msgspec.structs import replace

from tfstate_guard.evidence.sources import Sources
from tfstate_guard.grouping import collected
from tfstate_guard.probes.engine import ProbeResults
from tfstate_guard.probes.targets import locate
from tfstate_guard.rules.assessment import Assessment, Coverage
from tfstate_guard.rules.departure import Departure, ProbeTarget, Status, Why
from tfstate_guard.state.model import State

# Up to this many, every object is checked. More are sampled, in two looks of 50 calls each.
_CHECKED_IN_FULL, _CALLS_PER_LOOK = 2000, 50


def probed(found: Assessment, sources: Sources) -> Assessment:
    earlier = {(version, n) for version, positions in sources.reader.record.gone.items() for n in positions}
    undeclared = [d for d in found.change.departed if d.status is not Status.DECLARED]
    known = [replace(d, status=Status.GONE) for d in undeclared if _slot(d) in earlier]
    asked = [d for d in undeclared if _slot(d) not in earlier]
    results = _ask(found, sources, asked)
    answered = [*known, *_with_answers(found, asked, results)]
    checked = sum(d.status in (Status.ALIVE, Status.GONE) for d in answered)
    skipped = len(results.unknown_for(Why.UNSAMPLED))
    coverage = Coverage(checked, skipped, results.missing_roles, results.unlisted_accounts)
    return replace(found.with_departures(answered), coverage=coverage)


def probed_again(found: Assessment, sources: Sources) -> Assessment:
    """No answer is no news."""
    asked = [d for d in found.change.departed if d.status is Status.ALIVE or d.why is Why.THROTTLED]
    answers = zip(asked, _with_answers(found, asked, _ask(found, sources, asked)), strict=True)
    return found.with_departures(d for was, d in answers if d.status not in (was.status, Status.UNKNOWN))


def gone_so_far(found: Assessment) -> dict[str, list[int]]:
    """For `KeyRecord.gone`."""
    gone = (d for d in found.change.departed if d.status is Status.GONE)
    return dict(collected(map(_slot, islice(gone, _CHECKED_IN_FULL))))


def _slot(departure: Departure) -> tuple[str, int]:
    return departure.last_seen.id, departure.object.position


def _with_answers(found: Assessment, asked: list[Departure], results: ProbeResults) -> list[Departure]:
    """What AWS shows may be a survivor: a probe can't tell apart two targets with one destination."""
    answered = [replace(d, status=results.statuses[n], why=results.why.get(n)) for n, d in enumerate(asked)]
    types, state = {d.object.type for d in answered if d.status is Status.ALIVE}, found.after.content
    if not isinstance(state, State):
        return answered
    survivors = locate(state, [o for o in state.objects if o.type in types])
    taken = {(_question(survivor), survivor.place) for survivor in survivors}

    def mistakable(d: Departure) -> bool:
        return d.status is Status.ALIVE and (_question(d.target), d.target.place) in taken

    return [replace(d, status=Status.UNKNOWN, why=Why.UNCLEAR) if mistakable(d) else d for d in answered]


def _question(target: ProbeTarget) -> Hashable:
    return target.object.type, frozenset(target.values.items())


def _ask(found: Assessment, sources: Sources, asked: list[Departure]) -> ProbeResults:
    calls = None if len(found.change.departed) <= _CHECKED_IN_FULL else _CALLS_PER_LOOK
    return sources.prober.survey([departure.target for departure in asked], max_calls=calls, seconds=15)
