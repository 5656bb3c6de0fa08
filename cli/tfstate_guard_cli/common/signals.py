"""Cleaning up when a CI job is cancelled."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def ending_like_ctrl_c() -> Iterator[None]:
    """SIGTERM would otherwise skip every `finally`."""
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, usual)
