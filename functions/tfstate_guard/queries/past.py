"""A key's past, through the guard's own judging."""

from collections.abc import Container, Generator, Iterator
from contextlib import closing
from dataclasses import replace
from functools import cache, partial
from itertools import chain

from tfstate_guard.backend.bucket import READ_AHEAD
from tfstate_guard.evidence.assess import assess_history
from tfstate_guard.evidence.sources import Sources
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.parallel import in_order
from tfstate_guard.queries.cached_bucket import CachedBucket
from tfstate_guard.rules.assessment import Assessment, Read
from tfstate_guard.state.snapshot import NOTHING, Snapshot, Version

_CACHED_BYTES = 256 * 1024 * 1024

# Versions under one lock, oldest first, and the one before them. No run spans two stretches.
Stretch = tuple[Snapshot, list[Version]]


def past_sources(guard: GuardedBucket, bucket: CachedBucket, key: str) -> Sources:
    reader = guard.reader(key)
    return guard.sources(replace(reader, bucket=bucket, declarations=cache(reader.declarations)))


class KeyHistory:
    """Goes back from the head, and reads only as far as it is asked."""

    def __init__(self, guard: GuardedBucket, key: str) -> None:
        self.key, self.bucket = key, CachedBucket(guard.bucket, _CACHED_BYTES)
        self.sources = past_sources(guard, self.bucket, key)
        incidents = sorted(guard.ledger.incidents.of(key) if guard.deployed else (), key=lambda i: i.finality)
        # The guard's last word on each version that it alerted on.
        self.recorded = {each.judged_version: each for each in incidents if each.judged_version}

    def stretches(self, start: Version | None = None) -> Generator[Stretch, None, None]:
        """Newest first."""
        covering, stretch = self.sources.locks.covering, list[Version]()
        listed = chain([start] if start else [], self.bucket.versions(self.key, before=start))
        fetch = partial(self.bucket.fetch_ahead, self.key)
        with closing(in_order(fetch, listed, lambda version: version.size, READ_AHEAD)) as versions:
            for version in versions:
                if stretch and set(covering(version)).isdisjoint(covering(stretch[-1])):
                    yield self.sources.reader.read(version), stretch[::-1]
                    stretch = []
                stretch.append(version)
        if stretch:
            yield NOTHING, stretch[::-1]

    def assess(
        self, stretch: Stretch, read: Read | None = None, skip: Container[str] = ()
    ) -> Iterator[Assessment]:
        return assess_history(self.sources, *stretch, read=read, skip=skip, midway=True)
