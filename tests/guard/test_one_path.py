"""The guard and the commands come to the same plan."""

import pytest

from tests.support.cli import data, redeploy
from tests.support.world import FOREIGN, state, thing
from tfstate_guard.state.read import read_state


@pytest.mark.parametrize(
    ("arriving", "action", "tracked"), [(0, "restored", "abc"), (1, "repaired", "bc"), (3, "none", "")]
)
def test_what_moves_before_the_second_look_is_not_tracked_twice(world, arriving, action, tracked):
    key = world.tracking(roles := world.roles("a", "b", "c"), locking="both")
    key.run(state([], 6))
    world.before("PutObject", lambda: world.key("target").save(state(roles[:arriving], 1, FOREIGN)))

    [alert] = key.look()

    assert "".join(o.id for o in read_state(key.head()).objects) == tracked
    assert (alert["action"], alert["counts"]["moved"]) == (action, arriving)
    assert alert["held"] == bool(key.locks()) == bool(tracked)


@pytest.mark.parametrize(
    ("duplicated", "would", "action"), [(True, "alert", "none"), (False, "repair", "repaired")]
)
def test_backtest_promises_a_repair_only_if_the_guard_makes_one(world, duplicated, would, action):
    redeploy(world, partial_loss="restore")
    lost, kept, twin = world.roles("a", "b", "twin")
    key = world.tracking([lost, kept])
    key.run(
        state([kept, thing("aws_iam_role", "a" if duplicated else "c", twin["instance"]["attributes"])], 6)
    )

    [finding] = data("backtest", key.address)["findings"]
    shown = data("show", key.address, finding["alert"]["id"])
    [alert] = key.look()

    assert (finding["would"], shown["would"], alert["action"]) == (would, would, action)
    assert len(key.guard_writes()) == (not duplicated)
