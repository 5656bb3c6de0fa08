"""Which open incidents the check of one key may have ended."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.guard.review import review
from tfstate_guard.ledger.keys import KeyWriter


@contextmanager
def noting_incidents(guard: GuardedBucket, writer: KeyWriter) -> Iterator[None]:
    guard.ledger.incidents.just_opened.clear()
    try:
        yield
    finally:
        writer.record.open_incidents |= bool(guard.ledger.incidents.just_opened)


def review_after_check(
    guard: GuardedBucket, writer: KeyWriter, arrived: set[str], has_time: Callable[[], bool]
) -> None:
    """This key's open incidents, and those of other keys that miss what has arrived here."""
    record, just_now = writer.record, guard.ledger.incidents.just_opened
    if not (record.open_incidents or just_now or arrived):
        return
    listed = guard.ledger.incidents.open(None if arrived else writer.key)
    own = [each for each in listed if each.key == writer.key]
    others = [each for each in listed if each.key != writer.key and not arrived.isdisjoint(each.watch)]
    due = [each for each in own if just_now.get(each.id, "") != (record.cursor and record.cursor.id)]
    just_now.clear()
    ended = review(guard, due + others, has_time, at_work_on=writer.key)
    record.open_incidents = any(each.id not in ended for each in own)
