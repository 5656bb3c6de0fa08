"""Every key's history, oldest version first, through the guard's own judging."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from tfstate_guard.errors import UserError
from tfstate_guard.evidence.assess import assess_history
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.ledger.entries import Entry, entry_of
from tfstate_guard.parallel import in_order
from tfstate_guard.queries.asking import Progress
from tfstate_guard.queries.past import past_sources
from tfstate_guard.queries.replay.listing import VersionListing
from tfstate_guard.queries.replay.past_states import PastStates
from tfstate_guard.queries.replay.scratch import Scratch
from tfstate_guard.queries.would_have import BacktestFinding, finding_for
from tfstate_guard.state.model import Unreadable, secrets_of
from tfstate_guard.state.snapshot import NOTHING, Mark, Snapshot, Version
from tfstate_guard.state.summary import summary_of

KEYS_AT_ONCE, VERSIONS_AT_ONCE = 12, 4  # The versions are those of each key.


class Point(NamedTuple):
    version: Version
    content: str  # As `status` names it.
    objects: int | None  # None if they can't be counted.
    mark: Mark | None  # If tfstate-guard wrote it.

    @property
    def time(self) -> int:
        return self.version.time


@dataclass
class Replayed:
    key: str
    points: list[Point] = field(default_factory=list)  # One for each version.
    findings: list[BacktestFinding] = field(default_factory=list)
    tracked: list[Entry] = field(default_factory=list)  # By its newest version, if asked for.
    removed: list[Entry] = field(default_factory=list)  # By any version, and not known to be gone. Likewise.
    is_state: bool = False
    denial: str | None = None  # Why the caller could not read some versions.


def replay(
    guard: GuardedBucket, prefix: str, progress: Progress, *, with_tracked: bool = False
) -> Iterator[Replayed]:
    """Those with findings come in order of key. Keys that never held a state are left out."""
    denial, any_read = None, False
    with closing(Scratch()) as scratch:
        for result in _Replay(guard, scratch, with_tracked).keys(prefix, progress):
            denial, any_read = denial or result.denial, any_read or result.is_state
            if result.is_state or result.findings or result.denial:
                yield result
    if not any_read and denial:
        raise UserError(f"No state could be read: {denial}. This needs s3:GetObjectVersion, and any KMS key.")


class _Replay:
    """Judging a key also indexes it. One that may have had a move is judged again when the index is whole."""

    def __init__(self, guard: GuardedBucket, scratch: Scratch, with_tracked: bool) -> None:
        self._guard, self._with_tracked = guard, with_tracked
        self._listing = VersionListing(guard.bucket, scratch, guard.policy.excludes)
        self._others = PastStates(self._listing, scratch)

    def keys(self, prefix: str, progress: Progress) -> Iterator[Replayed]:
        others, waiting = self._others, list[Replayed]()
        count, keys = self._listing.add(prefix)
        progress.say("Judging", count)
        self._guard.prober  # noqa: B018 - Made here, since a session is not thread-safe.
        with closing(in_order(lambda k: self._judge(k[0]), keys, lambda k: k[1], KEYS_AT_ONCE)) as results:
            for result in results:
                progress.advance()
                if result.findings and (waiting or result.key in others.asking):
                    waiting.append(result)
                else:
                    yield result
        progress.say("Looking for moves")
        if waiting and prefix:
            others.asked_at.sort()
            _, outside = self._listing.add("", but=prefix)
            for _ in in_order(lambda k: others.index_unjudged(k[0]), outside, lambda k: k[1], KEYS_AT_ONCE):
                pass
        others.complete = True
        yield from (self._judge(result.key) if others.sharing(result.key) else result for result in waiting)

    def _judge(self, key: str) -> Replayed:
        listing, result, index = self._listing, Replayed(key), self._others.indexer(key)
        sources = replace(past_sources(self._guard, listing, key), other_states=self._others)
        versions = list(listing.versions(key))[::-1]
        ahead = in_order(partial(listing.read, key), versions, lambda v: v.size, VERSIONS_AT_ONCE)

        def read(version: Version) -> Snapshot:
            snapshot = next(ahead)
            index(snapshot)
            summary, before = summary_of(snapshot), (result.points[-1] if result.points else NOTHING).version
            mark = snapshot.metadata.mark if snapshot.by_guard(before) else None
            result.points.append(Point(version, summary.content, summary.objects, mark))
            if self._with_tracked and version == versions[-1]:
                result.tracked = [entry_of(found) for found in snapshot.objects]
            result.is_state |= snapshot.is_state
            return snapshot

        with closing(ahead):
            for found in assess_history(sources, NOTHING, versions, read=read):
                if self._with_tracked and (removed := found.change.unexplained):
                    secrets = secrets_of(found.before.content, found.after.content)
                    result.removed += (entry_of(each.object.knowing(secrets)) for each in removed)
                # What the caller may not read says nothing of what the guard could.
                unread = isinstance(found.change.old, Unreadable) or isinstance(found.change.new, Unreadable)
                if not (unread and key in listing.denials) and (
                    finding := finding_for(sources.reader, found)
                ):
                    result.findings.append(finding)
        result.denial = listing.denials.pop(key, None)
        return result
