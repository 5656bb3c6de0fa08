"""A Lambda can stop between any two calls. The retry must finish the job, once."""

import itertools

import pytest

from tests.support.crashes import Stopped, stop_after_write
from tests.support.world import md5, state, unprobeable
from tfstate_guard.settings import VISIBILITY_SECONDS


@pytest.mark.parametrize("held", [False, True])
def test_a_restore_stopped_after_any_write_is_finished_by_the_retry(world, held):
    things = unprobeable(50)
    for number in itertools.count(1):
        key = world.tracking(things, f"stack-{number}", "both")
        key.run(state([], 6)) if held else key.copy_over(b"{")
        stop_after_write(world, number)
        try:
            key.look()
            break
        except Stopped:
            world.guard_aws.reset()
        world.later(VISIBILITY_SECONDS)

        alerts = key.look()

        assert len(key.guard_writes()) == 1
        assert key.head() == state(things, 7 if held else 6)
        assert key.digest() == md5(key.head())
        assert set(key.locks()) == ({"file", "table"} if held else set())
        assert {(alert["id"], alert["action"]) for alert in alerts} == {(alerts[0]["id"], "restored")}
    assert number > 10


def test_a_stopped_restore_that_was_overtaken_frees_its_locks(world):
    key = world.tracking(unprobeable(50), locking="both")
    key.run(state([], 6))
    stop_after_write(world, 4)
    with pytest.raises(Stopped):
        key.look()
    world.guard_aws.reset()
    assert set(key.locks()) == {"file", "table"}
    key.copy_over(state(unprobeable(50), 7))
    world.later(VISIBILITY_SECONDS)

    key.look()

    assert (key.locks(), key.guard_writes()) == ({}, [])
