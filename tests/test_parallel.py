import threading
from contextlib import closing

from tfstate_guard.parallel import in_order


def test_work_overlaps_and_results_keep_their_order():
    together = threading.Barrier(4, timeout=10)
    results = in_order(lambda n: (together.wait(), n)[1], range(8), at_once=4)
    assert list(results) == list(range(8))


def test_work_runs_only_a_little_ahead_and_less_when_it_is_large():
    for size, most in ((1, 4), (50 * 1024 * 1024, 1)):
        started = []
        with closing(in_order(started.append, range(100), lambda _, size=size: size, 4)) as results:
            next(results)
        assert len(started) == most
