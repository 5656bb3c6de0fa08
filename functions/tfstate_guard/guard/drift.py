"""Checking the index against the states themselves: a few keys in each sweep, and one round a day at most."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.guard.indexing import Indexer
from tfstate_guard.guard.trouble import attempt
from tfstate_guard.ledger.lease import Busy
from tfstate_guard.settings import DAY

_KEYS_PER_SWEEP = 25


def mend_some(guard: GuardedBucket, keys: list[str], has_time: Callable[[], bool]) -> None:
    """`keys` are in order, and the index claims to have them."""
    notes = guard.ledger.notes
    keys = [key for key in keys if not guard.settings.excludes(key)]
    if not keys or time.time() < notes.number("next-mend"):
        return
    after = notes.get("mended-until")
    due = [key for key in keys if key > after]
    for key in due[:_KEYS_PER_SWEEP]:
        if not has_time():
            break
        # Before the work, so that one key that fails doesn't stop the round for good.
        notes.set("mended-until", after := key)
        # A notice would end and come anew with each round. If it matters, a look at the key gives one.
        attempt(guard, partial(_mend, guard, key, has_time), key, tell=False)
    if not due or after == due[-1]:
        notes.set("mended-until", "")
        notes.set("next-mend", str(int(time.time()) + DAY))


def _mend(guard: GuardedBucket, key: str, has_time: Callable[[], bool]) -> None:
    # What is cut short is left unindexed, so the next sweep queues it.
    with suppress(Busy, TimeoutError), guard.lease(key) as writer:
        if writer.record.cursor and writer.indexed.summary:
            head = writer.read(writer.record.cursor)
            # Only the index knows what an erased version had, and that alert is still to come.
            if head.is_state:
                Indexer(writer, guard.ledger.objects).mend(head, has_time)
