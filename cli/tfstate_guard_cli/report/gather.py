"""The past as `backtest` reads it, the guard's records, and the present as `status` has it, put together."""

import math
import time
from collections.abc import Iterable

from tfstate_guard.aws import DENIED, ignoring
from tfstate_guard.grouping import collected
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.ledger.items import INCIDENT_DAYS
from tfstate_guard.ledger.lease import Judged, fingerprint
from tfstate_guard.queries.replay.keys import Point, Replayed, replay
from tfstate_guard.queries.standing import Standing, survey
from tfstate_guard.queries.would_have import notable
from tfstate_guard.settings import DAY
from tfstate_guard_cli.common.address import Address
from tfstate_guard_cli.common.progress import Meter
from tfstate_guard_cli.common.terminal import warn
from tfstate_guard_cli.report.model import Report, Shown, Story
from tfstate_guard_cli.report.restores import restores_in


def gather(guard: GuardedBucket, as_deployed: GuardedBucket, address: Address, meter: Meter) -> Report:
    """`guard` may have settings from a file, which must not change what is held or open."""
    pasts = {past.key: past for past in replay(guard, address.key, meter, with_tracked=True)}
    records = _Records(as_deployed)
    recorded = {key: records.of(key) for key in pasts}
    states, alerts = survey(as_deployed, address.key, meter, warn)
    standings = {state.key: state for state in states}
    current = {key: past.points[-1].version.id for key, past in pasts.items() if past.points}
    opened = [Shown(facts, True, current=current.get(facts.key)) for facts in alerts]
    open_by_key = collected((each.facts.key, each) for each in opened if not each.facts.about_bucket)

    def story(key: str) -> Story:
        past = pasts.get(key) or Replayed(key)
        known = [*(recorded[key] if key in recorded else records.of(key)), *open_by_key.get(key, ())]
        incidents = _incidents(past, known, records.judged(past))
        now = standings.get(key) or _last_seen(key, past.points[-1])
        restores = list(restores_in(past.points, incidents))
        # A restore by hand leaves a record too, which is no incident.
        incidents = [each._replace(current=current.get(key)) for each in incidents if not each.facts.by_hand]
        return Story(now, past.points, incidents, restores, past.tracked, past.removed, past.denial)

    places = {key: place for place, key in enumerate(open_by_key)}

    def urgency(story: Story) -> tuple[bool, float, int, str]:
        latest = story.incidents[-1].time if story.incidents else 0
        return not story.now.hold, places.get(story.key, math.inf), -latest, story.key

    keys = {*pasts, *open_by_key, *(state.key for state in states if state.hold)}
    return Report(address, guard.deployed is not None, opened, sorted(map(story, keys), key=urgency))


class _Records:
    """What a deployed guard has seen."""

    def __init__(self, guard: GuardedBucket) -> None:
        self._guard, self._heads, self._since = guard, dict[str, Judged](), 0.0
        if guard.deployed:
            with ignoring(*DENIED):  # Then any version without an alert is worked out.
                self._since = max(guard.ledger.deployed_at, time.time() - INCIDENT_DAYS * DAY)
                self._heads = guard.ledger.keys.heads()

    def of(self, key: str) -> list[Shown]:
        alerts = self._guard.ledger.incidents.of(key) if self._guard.deployed else ()
        return [Shown(facts) for facts in alerts if not facts.about_bucket]

    def judged(self, past: Replayed) -> set[str]:
        """The versions on which its silence is a verdict too."""
        if not (head := self._heads.get(past.key)):
            return set()
        ids = [point.version.id for point in past.points]
        marks = [fingerprint(point.version) for point in past.points]
        if head.summary and head.summary.version in ids:
            count = ids.index(head.summary.version) + 1
        else:  # With no match it is at work on the head, or the version that it judged last is erased.
            count = len(marks) - (marks[::-1].index(head.fingerprint) if head.fingerprint in marks else 0)
        return {point.version.id for point in past.points[:count] if point.time >= self._since}


def _incidents(past: Replayed, recorded: Iterable[Shown], judged: set[str]) -> list[Shown]:
    """What a guard found at the time outranks what can be worked out now."""
    by_id = {incident.facts.id: incident for incident in recorded}
    settled = judged | {each.facts.judged_version for each in by_id.values()}
    worked_out = [
        Shown(f.incident, False, f) for f in past.findings if f.incident.versions.after not in settled
    ]
    shown = (each for each in (*by_id.values(), *worked_out) if notable(each.facts) or each.facts.wrote)
    return sorted(shown, key=lambda each: (each.time, each.facts.finality))


def _last_seen(key: str, point: Point) -> Standing:
    """`status` leaves out a deleted key with nothing open."""
    return Standing(key=key, content=point.content, objects=point.objects, mode=None, hold=None, lock=None)
