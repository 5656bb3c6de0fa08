"""Every key's history, oldest version first, through the guard's own judging."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from tfstate_guard.backend.lock_history import LockHistory
from tfstate_guard.backend.versions import Version
from tfstate_guard.evidence.assess import Inquiry, Sources
from tfstate_guard.evidence.runs import runs_in
from tfstate_guard.parallel import in_order
from tfstate_guard.probes.engine import Prober
from tfstate_guard.state.snapshot import Snapshot
from tfstate_guard_cli.common.terminal import UserError
from tfstate_guard_cli.history.contents import NOTHING, objects_in
from tfstate_guard_cli.history.findings import BacktestFinding, in_hindsight
from tfstate_guard_cli.history.listing import PastNeighbours, VersionListing
from tfstate_guard_cli.history.output import Meter
from tfstate_guard_cli.history.scratch import Scratch
from tfstate_guard_cli.history.site import Site

# An event's way to the guard, and its second look. The other half of a move counts if it came by then.
_REACTION_SECONDS = 5


class Pace(NamedTuple):
    keys: int = 12
    versions: int = 4  # Of each key.


class Point(NamedTuple):
    time: int
    objects: int | None  # None if they can't be counted.


@dataclass
class Replayed:
    key: str
    points: list[Point] = field(default_factory=list)  # One for each version.
    findings: list[BacktestFinding] = field(default_factory=list)
    is_state: bool = False
    denial: str | None = None  # Why the caller could not read some versions.


def replay(site: Site, prefix: str, meter: Meter, pace: Pace = Pace()) -> Iterator[Replayed]:  # noqa: B008
    """In order of key. Keys that never held a state are left out."""
    with closing(Scratch()) as scratch:
        catalogue = VersionListing(site.bucket, scratch, site.policy.excludes)
        catalogue.list_under(prefix)
        meter.expect("Judging", catalogue.count())
        prober = site.prober
        denial, any_read = None, False

        def judge(listed: tuple[str, int]) -> Replayed:
            return _replay_key(site, catalogue, prober, listed[0], pace)

        results = in_order(judge, catalogue.keys(prefix), pace.keys, lambda listed: listed[1])
        with closing(results):
            for result in results:
                meter.advance()
                denial, any_read = denial or result.denial, any_read or result.is_state
                if result.is_state or result.findings or result.denial:
                    yield result
    if not any_read and denial:
        raise UserError(f"No state could be read: {denial}. This needs s3:GetObjectVersion, and any KMS key.")


def _replay_key(site: Site, catalogue: VersionListing, prober: Prober, key: str, pace: Pace) -> Replayed:
    result, view = Replayed(key), site.view(catalogue, key)
    versions = list(catalogue.versions(key))[::-1]
    ahead = in_order(partial(catalogue.read, key), versions, pace.versions, lambda version: version.size)
    last = NOTHING

    def read(version: Version) -> Snapshot:
        """`runs_in` goes in order, and asks twice for a version that ends a run."""
        nonlocal last
        if version != last.version:
            last = next(ahead)
            result.points.append(Point(version.time, objects_in(last)))
            result.is_state |= last.is_state
        return last

    locks = LockHistory(catalogue, key, 0, [])
    with closing(ahead):
        for run in runs_in(last, versions, read, locks.covering, lambda: False):
            neighbours = PastNeighbours(catalogue, run.after.version.time + _REACTION_SECONDS, pace.versions)
            inquiry = Inquiry(view, Sources(prober, neighbours), locks, run)
            # What the caller may not read says nothing of what the guard could.
            hidden = inquiry.verdict.rule == "unreadable" and key in catalogue.denials
            if not hidden and (finding := in_hindsight(site, inquiry)):
                result.findings.append(finding)
            inquiry.conclude()
    result.denial = catalogue.denials.pop(key, None)
    return result
