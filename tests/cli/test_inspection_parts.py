import threading
from contextlib import closing

from tfstate_guard.parallel import in_order
from tfstate_guard_cli.history.scratch import Scratch


def test_work_overlaps_and_results_keep_their_order():
    together = threading.Barrier(4, timeout=10)
    results = in_order(lambda n: (together.wait(), n)[1], range(8), 4, lambda _: 0)
    assert list(results) == list(range(8))


def test_work_runs_only_a_little_ahead_and_less_when_it_is_large():
    for size, most in ((1, 4), (50 * 1024 * 1024, 1)):
        started = []
        with closing(in_order(started.append, range(100), 4, lambda _, size=size: size)) as results:
            next(results)
        assert len(started) == most


def test_the_same_bytes_are_stored_differently_each_time_and_come_back_whole():
    data = bytes(range(256))  # Incompressible, so only the cipher can hide it.
    with closing(Scratch()) as scratch:
        for name in "ab":
            scratch.once(name, lambda: data)
        (first,), (second,) = scratch.run("SELECT sealed FROM kept")
        assert first[16:] != second[16:]
        assert data[100:108] not in first
        assert scratch.once("a", lambda: b"made again") == data
