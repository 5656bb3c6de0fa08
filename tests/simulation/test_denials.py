"""Whichever call of a sweep fails, and however, the lost keys are restored without waiting for the next."""

import json
from itertools import count

import pytest

from tests.simulation.cloud import BUCKET, THROTTLED, Client
from tests.simulation.stage import Schedule
from tests.simulation.states import KEY, names_in
from tests.support.world import aws_error, state, unprobeable
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.guard.sweep import sweep
from tfstate_guard.ledger.journals import SAVED, Journal

LOST = ["emptied", "deleted"]
ERRORS = {
    "a denial": lambda operation: aws_error("AccessDenied", operation),
    "a disabled key": lambda operation: aws_error("KMS.DisabledException", operation),
    "a throttle": lambda operation: aws_error(THROTTLED, operation),
    "a 5xx": lambda operation: aws_error("InternalError", operation),
    "a bug": lambda _: ZeroDivisionError(),
}


def play(fails, error):
    """A sweep that has something to do in each step. Returns its calls, and the keys that stayed lost."""
    schedule, calls, still_lost, numbers = Schedule(0, "both"), [], [], count()
    cloud, scheduler, aws = schedule.cloud, schedule.scheduler, schedule.scheduler.client()
    settings = schedule.deployment().settings

    def send(operation, params):
        calls.append(operation)
        if fails(next(numbers), operation):
            scheduler.strike(operation)
            raise error(operation)
        return getattr(aws, operation)(**params)

    def prepare():
        for key in (*LOST, "calm", "stuck"):
            schedule.put(key, state(unprobeable(1, key), 1, key))
        scheduler.sleep(30)
        schedule.put("stuck.tflock", b'{"ID": "1"}')

    def hold():
        cloud.now += 3600
        schedule.terraform.do("wipe")

    def lose_and_sweep():
        cloud.sends_events = False
        journal = Journal(id="run", key="calm", who="ci", start=0, heartbeat=0, outcome=SAVED)
        schedule.deployment().ledger.journals.watch(journal)
        schedule.put("emptied", b"")
        aws.delete_object(Bucket=BUCKET, Key="deleted")
        scheduler.begin(faulty=False, depth=1)
        sweep(GuardedBucket(Client(send), BUCKET, settings), lambda: 180)
        cloud.delayed.clear()  # No listing may make up for it.
        schedule.queue.messages[:] = [m for m in schedule.queue.messages if "Listing" not in m.body]
        scheduler.sleep(60)
        still_lost.extend(key for key in LOST if not (cloud.head(key) and cloud.head(key).data))

    schedule.broken = schedule.play(*({"terraform": work} for work in (prepare, hold, lose_and_sweep)))
    assert len(names_in(cloud.head(KEY).data)) == 3
    return schedule, calls, still_lost


def notices(schedule):
    return [alert["notes"] for alert in schedule.promises.alerts() if alert["rule"] == "obstructed"]


@pytest.mark.parametrize(
    "kind", [kind if kind == "a denial" else pytest.param(kind, marks=pytest.mark.release) for kind in ERRORS]
)
def test_each_call_in_turn(kind):
    (schedule, calls, still_lost), is_bug = play(lambda *_: False, None), kind == "a bug"
    assert (schedule.broken, still_lost, notices(schedule), schedule.log.failures()) == ([], [], [], 0)

    for at, operation in enumerate(calls):
        schedule, _, still_lost = play(lambda number, _, at=at: number == at, ERRORS[kind])

        where = f"{kind} at call {at}, {operation}"
        # No second try is made after a bug, so one in the very call that queues them is the exception.
        assert still_lost == [] or (is_bug and operation == "send_message_batch"), where
        assert {a["rule"] for a in schedule.promises.alerts()} >= {"no-events", "stuck-lock", "wipe"}, where
        assert schedule.broken in ([], ["met an error of its own making"] * is_bug), where
        assert len(notices(schedule)) <= 1, where


def test_a_bug_in_one_step_is_a_failure_and_the_simulation_sees_it():
    schedule, _, still_lost = play(lambda _, name: name == "get_bucket_versioning", ERRORS["a bug"])
    assert (schedule.broken, still_lost, schedule.log.failures()) == (
        ["met an error of its own making"],
        [],
        1,
    )


@pytest.mark.parametrize(
    ("operation", "counts"),
    [
        ("get_bucket_notification_configuration", True),
        ("get_bucket_versioning", True),
        ("batch_get_item", True),
        # Without these the guard is partly blind everywhere, so the alarm on missed sweeps must fire.
        ("list_objects_v2", False),
        ("list_object_versions", False),
        ("scan", False),
        ("describe_table", False),
    ],
)
def test_a_call_that_is_denied_throughout_gives_one_notice_and_no_failure(monkeypatch, operation, counts):
    counted = []
    monkeypatch.setattr("tfstate_guard.guard.sweep.count", lambda metric, *_: counted.append(metric))

    schedule, _, still_lost = play(lambda _, name: name == operation, ERRORS["a denial"])

    assert (schedule.broken, still_lost, schedule.log.failures()) == ([], [], 0)
    assert notices(schedule) == [[f"{operation} was denied (AccessDenied)."]]
    assert counted.count("Sweeps") == 1 + counts  # Each schedule ends with a sweep that goes well.
    assert not any(key in json.dumps(notices(schedule)) for key in LOST)
