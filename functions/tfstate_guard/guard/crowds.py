"""Keeping the queue short, so that a deleted state never waits behind a mass of other events."""

import random
import time

from tfstate_guard.guard.events import KeyEvent
from tfstate_guard.settings import BATCH_SIZE

_NEW_SECONDS = 3  # For so long, a recheck would sleep.
_WRITE, _FOLLOW_UP = (1.2, 60), (3, 900)  # In seconds: the wait for each full batch so far, and the longest.
_MOST_RECEIVES = 16  # Under the number at which a throttle counts as a failure.


class Crowd:
    """What one function has seen of the queue. Full batches in a row show how long it is."""

    def __init__(self) -> None:
        self._size = self._full_in_a_row = 0

    def next_batch(self, size: int) -> None:
        self._size, self._full_in_a_row = size, self._full_in_a_row + 1 if size >= BATCH_SIZE else 0

    def seconds_to_stand_back(self, event: KeyEvent, receives: int, sent: float) -> int:
        """0 to serve it now. Writes return about as fast as they can be served, and the rest later."""
        burst = self._size >= BATCH_SIZE / 2 and time.time() - sent < _NEW_SECONDS
        if (
            not (burst or self._full_in_a_row > 1)
            or event.deleted
            or event.journal
            or receives > _MOST_RECEIVES
        ):
            return 0
        pace, longest = _FOLLOW_UP if event.from_sweep or event.unlocked else _WRITE
        seconds = _NEW_SECONDS + random.randint(0, receives) + int(pace * self._full_in_a_row)  # noqa: S311
        # If they all came back together, they would be put back again.
        return seconds if seconds <= longest else random.randint(_NEW_SECONDS, longest)  # noqa: S311
