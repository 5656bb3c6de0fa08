"""Which versions are judged, in what groups, and when."""

import time

import pytest

from tests.support.world import state, unprobeable
from tfstate_guard.ledger.lease import RetryLater


def summary(alerts):
    return [(alert["verdict"], alert["action"], alert["counts"]["departed"]) for alert in alerts]


@pytest.mark.parametrize("locking", ["file", "table", "both"])
def test_the_snapshots_of_one_run_get_one_verdict(world, locking):
    roles = world.roles("a", "b", "c", "d")
    key = world.tracking(roles, locking=locking)
    world.destroy(roles[1:])
    with key.locked():
        for serial, left in ((6, 3), (7, 1)):
            key.save(state(roles[:left], serial))
            assert key.waits()
            world.later(20)
        key.save(state([], 8))

    # The last snapshot alone would be a wipe of a living object.
    assert summary(key.look()) == [("orphaned", "none", 4)]


def test_a_run_is_not_split_when_time_is_short(world):
    roles = world.roles("a", "b", "c", "d")
    key = world.tracking(roles)
    world.destroy(roles[1:])
    key.run(*(state(roles[:left], 10 - left) for left in (3, 2, 1, 0)))

    assert summary(key.look(seconds_left=lambda: 100)) == [("orphaned", "none", 4)]
    assert not {params.get("VersionId") for _, params in world.calls} & set(key.written[2:4])


def test_runs_that_landed_before_the_guard_looked_are_each_judged(world):
    roles = world.roles("a", "b", "c")
    key = world.key()
    key.run(state(roles, 1))
    key.run(state(roles[:2], 2), operation="state-rm")
    key.run(state([], 3))

    alerts = key.look()

    assert summary(alerts) == [("forgotten", "none", 1), ("lost", "restored", 2)]
    assert alerts[0]["writer"] == {"who": "ci@runner", "operation": "state-rm"}
    assert key.head() == state(roles[:2], 4)


def test_a_run_that_starts_in_the_second_that_another_ends_is_a_run_of_its_own(world):
    roles = world.roles("a", "b", "c")
    key = world.tracking(roles)
    world.later(1.05 - time.time() % 1)
    key.lock()
    key.save(state(roles[:2], 6))  # A `removed` block, which no restore may undo.
    key.unlock()
    with key.locked():
        world.later(5)
        key.save(state([], 7))

    assert summary(key.look()) == [("orphaned", "none", 1), ("lost", "restored", 2)]
    assert key.head() == state(roles[:2], 8)


def test_a_backlog_is_continued_where_time_ran_out(world):
    things = unprobeable(3)
    key = world.tracking(things)
    key.run(state(things[:2], 6))
    key.run(state(things[:1], 7))
    times = iter([180])
    with pytest.raises(RetryLater):
        key.look(seconds_left=lambda: next(times, 10))
    assert [alert["versions"]["after"] for alert in key.look()] == key.written[1:]


def test_what_a_run_replaced_before_it_lost_the_state_stays_replaced(world):
    old, new, other = world.roles("old", "new", "other")
    key = world.tracking([old, other])
    world.destroy([old])
    key.run(state([new, other], 6), state([], 7))

    assert summary(key.look()) == [("lost", "restored", 3)]
    assert key.head() == state([new, other], 8)


def test_an_object_that_comes_back_within_the_run_never_departed(world):
    roles = world.roles("a", "b")
    key = world.tracking(roles)
    key.run(state([], 6), state(roles, 7))
    assert key.look() == []


def test_a_run_that_builds_duplicates_after_a_wipe_is_not_overwritten(world):
    key = world.tracking(world.roles("a"))
    key.run(state([], 6), state(unprobeable(1), 7))
    assert summary(key.look()) == [("orphaned", "none", 1)]


@pytest.mark.parametrize(("pause", "action"), [(580, "none"), (620, "restored")])
def test_a_wipe_is_sudden_after_ten_quiet_minutes(world, pause, action):
    key = world.tracking(unprobeable(51), locking="none")
    key.run(state(unprobeable(50), 6))
    key.look()
    world.later(pause)
    key.run(state([], 7))
    assert [alert["action"] for alert in key.look()] == [action]


def test_history_from_before_the_deployment_is_not_judged(world):
    world.later(-100)
    lost, safe = world.key("lost"), world.key("safe")
    for key in (lost, safe):
        key.run(state(unprobeable(2), 1))
    lost.delete()
    world.later(100)
    safe.delete()

    assert (lost.look(), lost.head()) == ([], None)
    assert summary(safe.look()) == [("lost", "restored", 2)]


@pytest.mark.parametrize("locking", ["file", "table"])
def test_a_loss_under_a_stuck_lock_is_reported_once_and_restored_later(world, locking):
    key = world.tracking(world.roles("a"), locking=locking)
    key.lock()
    key.save(state([], 6))
    reported = []
    for pause in (30, 40, 40, 4000):
        world.later(pause)
        assert key.waits()
        reported.append(world.alerts())

    assert [summary(alerts) for alerts in reported] == [[], [("lost", "blocked", 1)], [], []]
    assert key.locks()[locking]["ID"] in reported[1][0]["notes"][0]
    assert key.guard_writes() == []

    key.unlock()
    [restored] = key.look()
    assert restored["action"] == "restored"
    assert restored["id"] != reported[1][0]["id"], "subscribers drop a repeated id"


def test_a_warning_waits_an_hour_for_a_stuck_lock(world):
    roles = world.roles("a", "b")
    key = world.tracking(roles)
    key.lock()
    key.save(state(roles[:1], 6))
    for pause, expected in ((100, []), (3600, [("orphaned", "blocked", 1)])):
        world.later(pause)
        assert key.waits()
        assert summary(world.alerts()) == expected


def test_a_lock_file_that_is_not_json_still_locks(world):
    key = world.tracking(unprobeable(1))
    key.s3.put_object(**key.lock_file, Body=b"\xff")
    key.delete()
    assert key.waits()


def test_two_guards_take_turns(world):
    key = world.tracking(unprobeable(1))
    key.delete()
    with world.deployment.lease(key.name):
        assert key.waits()
    assert summary(key.look()) == [("lost", "restored", 1)]


def test_an_ordinary_write_costs_the_same_whatever_the_history(world):
    costs = []
    for name, length in (("short", 1), ("long", 40)):
        roles = world.roles(name)
        key = world.key(name, "both")
        key.run(*(state(roles, serial) for serial in range(length)))
        key.look()
        key.run(state(roles, 99, note="new"))
        world.calls.clear()
        assert key.look() == []
        costs.append([(operation, params.get("MaxKeys")) for operation, params in world.calls])

    assert costs[0] == costs[1]
    assert len(costs[0]) == 7
    assert {operation for operation, _ in costs[0]} == {
        "UpdateItem",
        "GetObject",
        "BatchGetItem",
        "ListObjectVersions",
    }
