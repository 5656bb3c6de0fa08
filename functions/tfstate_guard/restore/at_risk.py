"""What a hold protects: the remote objects that the guard has put back under it.

Someone may have meant to forget them, so whatever ends the hold names them first.
"""

from collections.abc import Iterator
from itertools import chain, pairwise
from typing import NamedTuple

from tfstate_guard.alerts.alert import alert_id
from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.backend.lock import Lock
from tfstate_guard.rules.change import may_track_remote
from tfstate_guard.state.diff import diff
from tfstate_guard.state.model import Absent, State, StateObject, Unreadable
from tfstate_guard.state.snapshot import CLOCK_SLACK_SECONDS, HELD, NOTHING, Snapshot


class AtRisk(NamedTuple):
    """The next apply destroys each that has no block in the configuration."""

    objects: list[StateObject]
    unseen: bool  # There may be more, in a version that can't be looked into.


def at_risk(bucket: Bucket, key: str, hold: Lock | None, head: Snapshot, result: Snapshot) -> AtRisk:
    """If the hold ends, and `result` is the state. That includes whatever `result` brings back itself."""
    sources = [(result, head)] if result.version != head.version else []
    objects, unseen = list[StateObject](), False
    for version, over in chain(sources, _writes_under(bucket, key, hold, head) if hold else ()):
        objects += diff(objects, diff(over.objects, version.objects).arrived).arrived
        unseen |= isinstance(version.content, Unreadable) or _is_sealed(version)
    # The guard may yet restore a corrupt version, and with no hold.
    if isinstance(result.content, State | Absent):
        others = set(diff(objects, result.objects).arrived)
        objects = [found for found in result.objects if found not in others]
    return AtRisk([found for found in objects if found.remote], unseen and not _is_bare(result))


def _is_sealed(snapshot: Snapshot) -> bool:
    return may_track_remote(snapshot.content) and not snapshot.objects


def _is_bare(snapshot: Snapshot) -> bool:
    return isinstance(snapshot.content, State | Absent) and not snapshot.objects


def _writes_under(
    bucket: Bucket, key: str, hold: Lock, head: Snapshot
) -> Iterator[tuple[Snapshot, Snapshot]]:
    """Each with the version that it replaced. Where the history doesn't tell, all of a state counts."""
    long_before, explained = (hold.taken_at or 0) - CLOCK_SLACK_SECONDS, False
    for version, previous in pairwise(chain(bucket.versions(key), [NOTHING.version])):
        if alert_id(bucket.name, key, version.id) in hold.info:  # The loss that a lock was taken for.
            return
        mark = head.metadata.mark if version == head.version else bucket.metadata(key, version).mark
        if version.time < long_before or (mark and mark.kind not in ("restore", "repair", HELD)):
            break
        if mark:
            explained = True
            written = head if version == head.version else bucket.read(key, version)
            yield written, bucket.read(key, previous) if mark.over == previous.id else NOTHING
    if not explained:
        yield head, NOTHING
