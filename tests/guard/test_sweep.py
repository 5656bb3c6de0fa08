"""Lost events only delay a verdict."""

import itertools

import pytest

from tests.support.crashes import Stopped, stop_after_write
from tests.support.world import md5, state, unprobeable
from tfstate_guard.guard.sweep import sweep
from tfstate_guard.settings import VISIBILITY_SECONDS


def swept(world, seconds_left=lambda: 180):
    """Loses every event, then sweeps. Returns the keys that it queued, and their alerts."""
    world.drain(world.settings.events_queue_url)
    sweep(world.deployment, seconds_left)
    keys = [body["detail"]["object"]["key"] for body in world.drain(world.settings.events_queue_url)]
    for key in keys:
        world.key(key).waits()
    return sorted(keys), [(alert["key"], alert["rule"], alert["action"]) for alert in world.alerts()]


def test_only_keys_with_an_unseen_head_are_judged(world):
    world.configure(exclude=("scratch/*",))
    _, emptied, deleted = (
        world.tracking(unprobeable(2, name), name) for name in ("calm", "emptied", "deleted")
    )
    emptied.copy_over(b"")
    deleted.delete()
    world.key("scratch/a").run(state([], 1))

    keys, alerts = swept(world)

    assert keys == ["deleted", "emptied"]
    assert sorted(alerts) == [("deleted", "replaced", "restored"), ("emptied", "replaced", "restored")]
    assert swept(world) == ([], [])


def test_a_key_that_was_made_and_deleted_with_no_event_at_all(world):
    key = world.key()
    key.run(state(unprobeable(2), 1))
    key.delete()
    assert swept(world) == ([key.name], [(key.name, "replaced", "restored")])


def test_history_from_before_the_deployment_is_left_alone(world):
    world.later(-100)
    emptied, deleted = world.key("emptied"), world.key("deleted")
    for key in (emptied, deleted):
        key.run(state(unprobeable(2), 1))
    emptied.copy_over(b"")
    deleted.delete()
    world.later(100)

    assert swept(world) == (["emptied"], [])
    assert swept(world) == ([], [])


def test_a_stopped_restore_whose_event_is_lost_too_is_finished(world):
    key = world.tracking(unprobeable(2), locking="both")
    key.copy_over(b"{")
    stop_after_write(world, 6)
    with pytest.raises(Stopped):
        key.look()
    world.guard_aws.reset()
    world.later(VISIBILITY_SECONDS)

    assert swept(world)[1] == [(key.name, "corrupt", "restored")]
    assert key.locks() == {}


def test_a_bucket_too_large_for_one_sweep_is_covered_by_the_next(world):
    keys = [world.tracking(unprobeable(1, name), name, "none") for name in "abcde"]
    for key in (keys[0], keys[-1]):
        key.copy_over(b"")
    world.guard_aws.before.append(lambda name, params: name == "ListObjectsV2" and params.update(MaxKeys=2))

    assert [swept(world, lambda: 60)[0] for _ in range(4)] == [["a"], [], ["e"], []]


@pytest.mark.parametrize("rule", ["unversioned", "no-events"])
def test_a_switch_that_is_turned_off_is_reported_once_each_time(world, rule):
    def turn(on):
        s3, where = world.aws("s3"), {"Bucket": world.bucket}
        if rule == "unversioned":
            s3.put_bucket_versioning(
                **where, VersioningConfiguration={"Status": "Enabled" if on else "Suspended"}
            )
        else:
            flag = {"EventBridgeConfiguration": {}} if on else {}
            s3.put_bucket_notification_configuration(**where, NotificationConfiguration=flag)
        sweep(world.deployment, lambda: 180)
        return world.alerts()

    inbox = world.inbox()
    rounds = [turn(on) for on in (True, False, False, True, False)]

    assert [[alert["rule"] for alert in alerts] for alerts in rounds] == [[], [rule], [], [], [rule]]
    assert len({alert["id"] for alert in itertools.chain(*rounds)}) == 2
    assert all("key" not in mail["MessageAttributes"] for mail in world.drain(inbox))


@pytest.mark.parametrize("locking", ["file", "table", "both"])
def test_a_lock_with_no_snapshot_for_an_hour_is_reported_once(world, locking):
    killed, busy = (world.tracking(unprobeable(1, name), name, locking) for name in ("killed", "busy"))
    held = world.tracking(unprobeable(50), "held", locking)
    held.run(state([], 6))
    held.look()
    killed.lock()
    busy.lock()
    world.later(3000)
    busy.save(state(unprobeable(2, "busy"), 6))
    assert swept(world)[1] == []

    world.later(700)
    assert swept(world)[1] == [("killed", "stuck-lock", "none")]
    assert swept(world)[1] == []
    assert killed.locks()


def test_a_deleted_lock_table_is_reported_once_and_stops_nothing(world):
    world.configure(lock_tables=("deleted", world.lock_table))
    key = world.tracking(unprobeable(2), locking="both")
    key.delete()

    assert swept(world)[1] == [("", "no-lock-table", "none"), (key.name, "replaced", "restored")]
    assert key.digest() == md5(key.head())

    world.aws("dynamodb").delete_table(TableName=world.lock_table)
    key.copy_over(b"")
    assert swept(world)[1] == [("", "no-lock-table", "none"), (key.name, "replaced", "restored")]
    assert swept(world)[1] == []
