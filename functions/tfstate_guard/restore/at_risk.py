"""What a hold protects: the remote objects that the guard has put back under it, or a run after an undo.

Someone may have meant to forget them, so whatever ends the hold names them first.
"""

from collections.abc import Iterator
from itertools import chain, pairwise
from typing import NamedTuple

from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.backend.lock import Lock
from tfstate_guard.evidence.earlier import written_back
from tfstate_guard.incident import alert_id
from tfstate_guard.rules.change import may_track_remote
from tfstate_guard.settings import DAY
from tfstate_guard.state import hold_entry
from tfstate_guard.state.diff import among, diff
from tfstate_guard.state.model import Absent, State, StateObject, Unreadable, is_corrupt
from tfstate_guard.state.snapshot import NOTHING, Snapshot, Version
from tfstate_guard.text import iso_time


class AtRisk(NamedTuple):
    """The next apply destroys each that has no block in the configuration."""

    objects: list[StateObject]
    unseen: bool  # There may be more, in a version that can't be looked into.


class Restore(NamedTuple):
    written: Version
    over: Version


def at_risk(bucket: Bucket, key: str, hold: Lock | None, head: Snapshot, result: Snapshot) -> AtRisk:
    """If the hold ends, and `result` is the state. That includes whatever `result` brings back itself."""
    restores = restores_under(bucket, key, hold) if hold else []
    sources = [(head, NOTHING)] if restores is None else _read(bucket, key, restores, head)
    objects, unseen = list[StateObject](), False
    for written, over in chain([(result, head)] if result.version != head.version else [], sources):
        objects += diff(objects, diff(over.objects, written.objects).arrived).arrived
        unseen |= isinstance(written.content, Unreadable) or _is_sealed(written)
    objects += diff(objects, [*_written_back_under(bucket, key, hold)] if hold else []).arrived
    # The guard may yet restore a corrupt version, and with no hold.
    if isinstance(result.content, State | Absent):
        objects = among(objects, result.objects)
    return AtRisk([found for found in objects if found.remote], unseen and not _is_bare(result))


def came_back(bucket: Bucket, key: str, restores: list[Restore], into: Snapshot) -> list[StateObject]:
    """Those of a version's remote objects that these brought back. Nobody forgets by a corrupt state."""
    objects = list[StateObject]()
    for written, over in _read(bucket, key, restores, into):
        if not (is_corrupt(over.content) or isinstance(over.content, Unreadable)):
            objects += diff(objects, diff(over.objects, written.objects).arrived).arrived
    return [found for found in among(objects, into.objects) if found.remote]


def _written_back_under(bucket: Bucket, key: str, hold: Lock) -> Iterator[StateObject]:
    """An undo ends any hold, so this one dates from that write."""
    for version, previous in pairwise(bucket.versions(key)):
        if iso_time(version.time) < hold.first_loss:
            return
        if iso_time(version.time) == hold.first_loss and _may_be_an_undo(bucket, key, previous):
            yield from written_back(bucket, key, bucket.read(key, previous), bucket.read(key, version))


def _may_be_an_undo(bucket: Bucket, key: str, version: Version) -> bool:
    mark = bucket.metadata(key, version).mark
    return mark.may_undo if mark else version.deleted


def restores_under(bucket: Bucket, key: str, hold: Lock) -> list[Restore] | None:
    """The guard's writes, newest first. None if the history doesn't tell, as in a copy of a held state."""
    # An entry dates from its first loss. A lock is taken later, but names that loss.
    is_entry, restores = hold.id == hold_entry.ADDRESS, list[Restore]()
    long_before = (hold.taken_at or 0) - (0 if is_entry else DAY)
    for version, previous in pairwise(bucket.versions(key)):
        if alert_id(bucket.name, key, version.id) in hold.info:
            return restores
        mark = bucket.metadata(key, version).mark
        if mark and mark.may_undo and not is_entry:  # It was written over at once, so the lock has stayed.
            continue
        if version.time < long_before or (mark and not mark.may_hold):
            break
        if mark and mark.over != previous.id:
            return None
        restores += [Restore(version, previous)] if mark else []
    return restores if is_entry and restores else None


def _read(
    bucket: Bucket, key: str, restores: list[Restore], at_hand: Snapshot
) -> Iterator[tuple[Snapshot, Snapshot]]:
    for written, over in restores:
        yield at_hand if written == at_hand.version else bucket.read(key, written), bucket.read(key, over)


def _is_sealed(snapshot: Snapshot) -> bool:
    return may_track_remote(snapshot.content) and not snapshot.objects


def _is_bare(snapshot: Snapshot) -> bool:
    return isinstance(snapshot.content, State | Absent) and not snapshot.objects
