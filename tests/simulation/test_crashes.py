"""Every fault, at every call of every path. After redelivery the outcome is that of a run with no fault."""

import pytest

from tests.simulation.scheduler import FAULTS
from tests.simulation.stage import Schedule
from tests.simulation.states import KEY, names_in

# The loss, the setting for a partial one, and then: the alert's action, objects tracked, whether it is held.
PATHS = {
    "restore": ("truncate", "alert", ("restored", 3, False)),
    "a delete": ("delete", "alert", ("restored", 3, True)),
    "restore and hold": ("wipe", "alert", ("restored", 3, True)),
    "hold": ("drop", "hold", ("held", 2, True)),
    "partial repair": ("drop", "restore", ("repaired", 3, True)),
    "repair with no hold": ("deposed", "alert", ("repaired", 4, False)),
    "race": ("race", "alert", ("repaired", 4, True)),
    "alert": ("drop", "alert", ("none", 2, False)),
    "restore, with no lock": ("wipe", "alert", ("restored", 3, True)),
    "hold, with no lock": ("drop", "hold", ("held", 2, True)),
}
SLOW = ("repair with no hold", "race", "alert", "hold, with no lock")
READS = ("get_", "batch_get_", "list_", "describe_", "query", "scan")


def distinct_faults(calls):
    """A read has no effect. So a stop after it is a stop before it, and the SDK's retry of it is no fault."""
    for number, operation in enumerate(calls, 1):
        same = ("stop after", "retried after effect") if operation.startswith(READS) else ()
        yield from ((fault, number) for fault in FAULTS if fault not in same)


def play(loss, choice, topics_down, fault, at_call, lag=0, locking="both"):
    schedule = Schedule(seed=1, locking=locking, partial_loss=choice)
    schedule.cloud.topics_down, schedule.cloud.lag = topics_down, lag

    schedule.guard_calls = []

    def strike(operation):
        schedule.guard_calls.append(operation)
        return fault if len(schedule.guard_calls) == at_call else None

    def lose():
        if loss == "deposed":
            schedule.terraform.do("depose")
        schedule.scheduler.fault = strike
        schedule.terraform.do(loss)

    return schedule, schedule.play({"terraform": lose})


@pytest.mark.parametrize("path", [pytest.param(p, marks=[pytest.mark.release] * (p in SLOW)) for p in PATHS])
@pytest.mark.parametrize(
    "topics_down", [set(), pytest.param({"json"}, marks=pytest.mark.release)], ids=["", "in an outage"]
)
def test_the_retry_finishes_the_job(path, topics_down):
    loss, choice, expected = PATHS[path]
    locking = "none" if path.endswith("no lock") else "both"
    calls = play(loss, choice, topics_down, None, 0, locking=locking)[0].guard_calls
    assert len(calls) > 10
    for fault, at_call in distinct_faults(calls):
        schedule, broken = play(loss, choice, topics_down, fault, at_call, locking=locking)
        alerts, holds = schedule.promises.alerts(), schedule.promises.holds()
        [(_, action)] = {(alert["id"], alert["action"]) for alert in alerts}
        outcome = action, len(names_in(schedule.cloud.head(KEY).data)), bool(holds)
        assert (broken, outcome) == ([], expected), f"{fault} at call {at_call}"


@pytest.mark.parametrize(
    ("run", "choice", "last", "locking"),
    [
        pytest.param("destroy", "alert", "undone", "both", marks=pytest.mark.release),
        pytest.param("destroy", "alert", "undone", "none", marks=pytest.mark.release),
        ("replace", "hold", "released", "both"),
        pytest.param("replace", "hold", "released", "none", marks=pytest.mark.release),
    ],
)
def test_a_hold_on_a_late_deletion_ends_whatever_stops_the_guard(run, choice, last, locking):
    def late(fault, at_call):
        return play(
            run, choice, set(), fault, at_call, lag=600 if fault == "throttle" else 55, locking=locking
        )

    for fault, at_call in distinct_faults(late(None, 0)[0].guard_calls):
        schedule, broken = late(fault, at_call)
        actions = [alert["action"] for alert in schedule.promises.alerts()]
        tracked = set(names_in(schedule.cloud.head(KEY).data))
        outcome = broken, [*schedule.promises.locks(), *schedule.promises.holds()], tracked
        assert outcome == ([], [], schedule.cloud.roles), f"{fault} at call {at_call}"
        assert last in actions or fault != "throttle", f"{fault} at call {at_call}"
