"""While the bucket sends no events, the guard lists it. tests/simulation/test_limits.py has the timing."""

import json

import pytest

from tests.support.world import state, unprobeable
from tfstate_guard.guard import polling
from tfstate_guard.guard.sweep import sweep


def turn_events(world, on):
    flag = {"EventBridgeConfiguration": {}} if on else {}
    world.aws("s3").put_bucket_notification_configuration(Bucket=world.bucket, NotificationConfiguration=flag)


def sent(world):
    """Since the last call: each message, with its delay."""
    entries = [e for name, params in world.calls if name == "SendMessageBatch" for e in params["Entries"]]
    world.calls.clear()
    return [(json.loads(entry["MessageBody"]), entry.get("DelaySeconds", 0)) for entry in entries]


def listings(world):
    sweep(world.deployment, lambda: 180)
    return [delay // 60 for body, delay in sent(world) if body["detail-type"] == "Listing"]


def next_minute(world):
    world.later(60)
    return sorted((alert["key"], alert["action"]) for alert in world.serve())


def test_a_listing_finds_what_changed_came_or_went_and_nothing_else(world):
    world.later(-100)
    world.key("old").run(state([], 1, "old"))
    world.later(3600)
    world.configure(exclude=("scratch",))
    _, emptied, deleted = (world.tracking(unprobeable(1, n), n) for n in ("calm", "emptied", "deleted"))
    turn_events(world, False)
    assert listings(world) == list(range(1, 15))
    world.drain(world.settings.events_queue_url)  # The look at the old key is still to come.
    assert [alert["rule"] for alert in world.alerts()] == ["no-events"]
    emptied.copy_over(b"")
    deleted.delete()
    for name in ("new", "scratch"):
        world.key(name).run(state([], 1, name))

    assert next_minute(world) == [("deleted", "restored"), ("emptied", "restored")]

    assert sorted(body["detail"]["object"]["key"] for body, _ in sent(world)) == ["deleted", "emptied", "new"]
    assert (next_minute(world), len(world.calls) <= 4, sent(world)) == ([], True, [])
    assert not world.deployment.bucket.sends_events()


def test_listings_go_on_until_events_have_had_time_to_start(world):
    assert listings(world) == list(range(1, 12))  # After the deployment.
    world.later(3600)
    world.serve()
    assert listings(world) == []
    turn_events(world, False)
    listings(world)
    turn_events(world, True)

    def lists():
        world.calls.clear()
        next_minute(world)
        return any(name == "ListObjectsV2" for name, _ in world.calls)

    assert [lists() for _ in range(8)] == [True] * 6 + [False] * 2


@pytest.mark.parametrize(("keys", "minutes"), [(2, list(range(1, 15))), (7, [4, 8, 12])])
def test_a_large_bucket_is_listed_less_often(world, monkeypatch, keys, minutes):
    monkeypatch.setattr(polling, "_KEYS_PER_MINUTE", 2)
    for number in range(keys):
        world.key(str(number), "none").save(b"")
    turn_events(world, False)
    assert listings(world) == minutes


def test_a_guard_that_may_not_ask_about_events_does_not_count_on_them(world):
    world.later(3600)
    key = world.tracking(unprobeable(1))
    world.deny("GetBucketNotificationConfiguration")
    assert (len(listings(world)), [alert["rule"] for alert in world.alerts()]) == (14, ["obstructed"])
    key.delete()
    assert next_minute(world) == [(key.name, "restored")]
