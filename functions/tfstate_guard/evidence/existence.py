"""Whether AWS still has what departed."""

from msgspec.structs import replace

from tfstate_guard.evidence.sources import Sources
from tfstate_guard.probes.engine import ProbeResults
from tfstate_guard.rules.assessment import Assessment, Coverage
from tfstate_guard.rules.departure import Departure, Status, Why

# Up to this many, every object is checked. More are sampled, in two looks of 50 calls each.
_CHECKED_IN_FULL, _CALLS_PER_LOOK = 2000, 50


def probed(found: Assessment, sources: Sources) -> Assessment:
    asked = [d for d in found.change.departed if d.status is not Status.DECLARED]
    results = _ask(found, sources, asked)
    answered = (replace(d, status=results.statuses[n], why=results.why.get(n)) for n, d in enumerate(asked))
    skipped = len(results.unknown_for(Why.UNSAMPLED))
    checked = sum(status in (Status.ALIVE, Status.GONE) for status in results.statuses)
    coverage = Coverage(checked, skipped, results.missing_roles, results.unlisted_accounts)
    return replace(found.with_departures(answered), coverage=coverage)


def probed_again(found: Assessment, sources: Sources) -> Assessment:
    asked = [d for d in found.change.departed if d.status is Status.ALIVE]
    answers = zip(asked, _ask(found, sources, asked).statuses, strict=True)
    return found.with_departures(replace(d, status=now) for d, now in answers if now is not d.status)


def _ask(found: Assessment, sources: Sources, asked: list[Departure]) -> ProbeResults:
    calls = None if len(found.change.departed) <= _CHECKED_IN_FULL else _CALLS_PER_LOOK
    return sources.prober.survey([departure.target for departure in asked], max_calls=calls, seconds=15)
