"""What AWS limits: chains of messages, a partition's writes, and how soon events start."""

import json

import pytest

from tests.simulation.actors import Message
from tests.simulation.cloud import BUCKET, LEDGER, THROTTLED
from tests.simulation.stage import Schedule
from tests.simulation.states import KEY, names_in
from tests.support.world import aws_error, state, unprobeable
from tfstate_guard.guard import events
from tfstate_guard.ledger import objects
from tfstate_guard.settings import SWEEP_MINUTES

LOOP = "made a chain that Lambda could take for a loop"


def calls(schedule, operation):
    return [(at, params) for at, _, name, params, _ in schedule.scheduler.trace if name == operation]


def steady_alerts(seed):
    """One every 10 s for 20 minutes, each on a key of its own."""
    schedule, keys = Schedule(seed, "file"), [f"k{n}" for n in range(120)]

    def make():
        for key in keys:
            schedule.put(key, state(unprobeable(1, key), 1, key))

    def corrupt():
        for key in keys:
            schedule.put(key, b"{")
            schedule.scheduler.sleep(10)

    return schedule, schedule.play({"terraform": make}, {"terraform": corrupt})


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.release) for n in range(1, 10))])
def test_a_summary_that_is_too_early_waits(seed):
    schedule, broken = steady_alerts(seed)

    assert (broken, len(schedule.promises.alerts())) == ([], 120)
    assert schedule.scheduler.longest_chain <= 3  # The loss, the restore's event, and a summary.
    sent = [at for at, params in calls(schedule, "publish") if "more alert" in params["Subject"]]
    assert 6 <= len(sent) <= 8
    assert sent[-1] < calls(schedule, "put_object")[-1][0] + 300  # The last didn't need the sweep.


@pytest.mark.parametrize(("most_hops", "broken"), [(events._MOST_HOPS, []), (100, [LOOP])])
def test_batches_join_no_chains_into_a_long_one(monkeypatch, most_hops, broken):
    """Each summary arrives with the looks at more lost keys, whose alerts need the next one."""
    monkeypatch.setattr(events, "_MOST_HOPS", most_hops)
    schedule = Schedule(0, "file")
    cloud, queue, keys = schedule.cloud, schedule.queue, [f"k{n}" for n in range(60)]
    queue.batch_size = 10

    def make():
        for key in keys:
            schedule.put(key, state(unprobeable(1, key), 1, key))

    def corrupt():
        cloud.sends_events = False
        for start in range(0, len(keys), 6):
            for key in keys[start : start + 6]:
                cloud.put_object(Key=key, Body=b"{")
                queue.messages.append(Message(events.sweep_event(BUCKET, key), 0))
            for message in queue.messages:
                message.due = cloud.now + 180
            queue.wake()
            schedule.scheduler.sleep(181)
            while any("Summary" not in message.body for message in queue.messages):
                schedule.scheduler.sleep(1)
        cloud.sends_events = True

    assert schedule.play({"terraform": make}, {"terraform": corrupt}) == broken
    assert len(schedule.promises.alerts()) == len(keys)


def large_write(schedule, count):
    return {"terraform": lambda: schedule.put("large", state(unprobeable(count), 1, "large"))}


def rows(schedule):
    return sum(pk == "index#key#large" for pk, _ in schedule.cloud.tables[LEDGER]) - 1  # But its lineage.


@pytest.mark.parametrize("paced", [True, False])
def test_the_index_keeps_to_what_a_partition_takes(monkeypatch, paced):
    if not paced:
        monkeypatch.setattr(objects, "_paced", iter)
    schedule = Schedule(0, "file")
    assert schedule.play(large_write(schedule, 2500)) == []
    assert (rows(schedule), schedule.log.failures(), schedule.cloud.throttles == 0) == (2500, 0, paced)


def throttle(schedule, operations, code, seconds):
    """From the first such call on."""
    cloud, began = schedule.cloud, []

    def refusing(operation, call):
        def refuse(*given, **params):
            began.append(cloud.now)
            if cloud.now < began[0] + seconds:
                raise aws_error(code, operation)
            return call(*given, **params)

        return refuse

    for operation in operations:
        setattr(cloud, operation, refusing(operation, getattr(cloud, operation)))


@pytest.mark.parametrize("code", [THROTTLED, "ThrottlingException", "RequestLimitExceeded"])
@pytest.mark.parametrize("operation", ["batch_write_item", "update_item", "put_item", "query"])
def test_a_throttle_is_a_wait(code, operation):
    schedule = Schedule(0, "file")

    def write_and_lose():
        throttle(schedule, [operation], code, 120)
        schedule.terraform.do("add")
        schedule.terraform.do("truncate")

    assert schedule.play({"terraform": write_and_lose}) == []
    assert (len(names_in(schedule.cloud.head(KEY).data)), schedule.log.failures()) == (4, 0)


@pytest.mark.parametrize("whole", [True, False])
def test_a_throttle_that_lasts_is_a_failure(whole):
    schedule = Schedule(0, "file")
    cloud, write = schedule.cloud, schedule.cloud.batch_write_item

    def add():
        end = cloud.now + 1800
        if whole:
            throttle(schedule, ["batch_write_item"], THROTTLED, 1800)
        else:
            cloud.batch_write_item = lambda RequestItems: (
                {"UnprocessedItems": RequestItems} if cloud.now < end else write(RequestItems)
            )
        schedule.terraform.do("add")
        schedule.scheduler.sleep(500)
        assert schedule.log.failures() == 0

    assert schedule.play({"terraform": add}) == []
    assert schedule.log.failures() > 0


def with_sweeps(schedule, number):
    def sweep():
        for _ in range(number):
            began = schedule.cloud.now
            schedule.sweep()
            schedule.scheduler.sleep(began + SWEEP_MINUTES * 60 - schedule.cloud.now)

    return sweep


def seconds_to_restore(schedule):
    cloud, began = schedule.cloud, schedule.cloud.now
    schedule.put(key := f"k{len(cloud.objects)}", good := state(unprobeable(1, key), 1, key))
    schedule.put(key, b"{")
    while cloud.head(key).data == b"{":
        schedule.scheduler.sleep(1)
    assert json.loads(cloud.head(key).data)["resources"] == json.loads(good)["resources"]
    return cloud.now - began


def test_while_events_are_off_and_until_they_start_a_loss_is_found_within_a_minute():
    schedule, delays = Schedule(0, "file"), []
    cloud, start = schedule.cloud, schedule.cloud.now

    def lose_often():
        while cloud.now < start + 2400:
            if not cloud.sends_events and cloud.now > start + 1650:  # They start after the next sweep.
                cloud.turn_events_on()
            delays.append(seconds_to_restore(schedule))
            schedule.scheduler.sleep(25)

    cloud.sends_events = False
    assert schedule.play({"terraform": lose_often, "sweep": with_sweeps(schedule, 4)}) == []

    assert 30 < max(delays) < 100  # A minute, and the simulation's slow calls.
    assert [alert["rule"] for alert in schedule.promises.alerts() if not alert["key"]] == ["no-events"]
    assert schedule.scheduler.longest_chain <= 4
    polls = [at for at, actor, name, *_ in schedule.scheduler.trace if name == "scan" and "guard" in actor]
    assert cloud.events_from < max(polls) < cloud.events_from + 240


def test_so_it_is_just_after_a_deployment():
    schedule, delays = Schedule(0, "file"), []
    schedule.cloud.deployed = schedule.cloud.now - 120
    schedule.cloud.turn_events_on()

    def lose_often():
        for _ in range(6):
            schedule.scheduler.sleep(25)
            delays.append(seconds_to_restore(schedule))

    assert schedule.play({"terraform": lose_often, "sweep": with_sweeps(schedule, 1)}) == []
    assert 30 < max(delays) < 100
    assert all(alert["key"] for alert in schedule.promises.alerts())
