"""The guard's side of `tfstate-guard run`. tests/run has the same with real terraform."""

import json
import time

import pytest
from msgspec.structs import replace

from tests.support.cli import data, follow, refusal
from tests.support.declared import span
from tests.support.journals import CREATED, VM, Apply
from tests.support.world import FOREIGN, LINEAGE, encrypted, generated, state, thing, unprobeable, vm
from tfstate_guard.guard.sweep import sweep
from tfstate_guard.ledger.declarations import DeclaredPlan, PlannedChange
from tfstate_guard.ledger.journals import Step
from tfstate_guard.settings import ERRORED_SUFFIX

OLD, NEW = unprobeable(2), vm("new", "new-1")
IN_FLIGHT = Step("started", f"{VM}.slow", VM)


def locked(world, *steps, locking="file", **fields):
    key = world.tracking(OLD, locking=locking)
    key.lock()
    return key, Apply(key, *steps, **fields)


@pytest.mark.parametrize("locking", ["file", "table"])
@pytest.mark.parametrize("dead_for", [0, 200])
def test_a_broken_lock_brings_the_incident_within_a_minute(world, locking, dead_for):
    key, _ = locked(world, CREATED, IN_FLIGHT, locking=locking)
    assert world.serve(dead_for) == []

    key.unlock()
    (alert,) = world.serve(45)

    assert [(d["id"], d["status"]) for d in alert["departed"]] == [("new-1", "alive"), (None, "unknown")]
    assert alert["findings"][0]["import_block"] == f'import {{\n  to = {VM}.new\n  id = "new-1"\n}}'
    assert (key.guard_writes(), world.deployment.ledger.journals.watched()) == ([], [])

    key.run(state([*OLD, NEW], 6))
    assert world.serve() == world.endings() == []
    key.run(state([*OLD, NEW, vm("slow", "slow-1")], 7))
    world.serve()
    assert [ending["id"] for ending in world.endings()] == [alert["id"]]


def test_the_next_runs_lock_is_not_taken_for_the_dead_ones(world):
    key, _ = locked(world, CREATED)
    key.unlock()
    world.later(3)
    key.lock()

    (alert,) = world.serve(45)

    assert "force-unlock" not in json.dumps(alert)


def test_a_duplicate_does_not_end_it(world):
    key, _ = locked(world, CREATED)
    key.unlock()
    (alert,) = world.serve(45)

    key.run(state([*OLD, vm("new", "new-2")], 6))

    assert world.serve() == world.endings() == []
    follow(alert, -1)
    assert len(world.endings()) == 1


@pytest.mark.parametrize(
    ("kind", "import_id", "then", "ends"),
    [
        ("aws_iam_access_key", None, {"id": "second"}, False),
        ("aws_db_instance", "main", {"id": "db-2", "identifier": "other"}, False),
        ("aws_db_instance", "main", {"id": "db-1", "identifier": "main"}, True),
    ],
)
def test_one_whose_id_is_hidden_ends_only_by_its_import(world, kind, import_id, then, ends):
    key, apply = locked(world, Step("created", f"{kind}.a", kind, None, import_id))
    key.unlock()
    apply.beat(outcome="died")
    assert len(world.serve()) == 1

    key.run(state([*OLD, thing(kind, "a", then)], 6))

    assert (world.serve(), len(world.endings())) == ([], ends)


@pytest.mark.parametrize("saved_at_once", [True, False])
def test_a_replacement_that_has_no_id_shows_by_its_values(world, saved_at_once):
    key = world.tracking([generated("old")])
    key.lock()
    Apply(key, Step("created", "random_password.db", "random_password"))
    key.save(state([generated("new" if saved_at_once else "old")], 6))
    key.unlock()
    assert len(world.serve(45)) == (not saved_at_once)

    key.run(state([generated("newer")], 7))

    assert (world.serve(), len(world.endings())) == ([], not saved_at_once)


@pytest.mark.parametrize(("after", "action"), [([], "repaired"), ([vm("vm0", "renamed")], "none")])
def test_an_update_explains_a_new_id_and_no_vacant_address(world, after, action):
    key, updates = world.tracking(OLD), [PlannedChange("update", f"{VM}.vm0", VM, "vm-0")]
    plan = DeclaredPlan(key=key.name, version=key.written[0], lineage=LINEAGE, objects=updates, **span())
    world.deployment.ledger.declarations.add(plan)

    key.run(state([*after, OLD[1]], 6))

    assert [(a["action"], a["rule"] == "undeclared") for a in key.look()] == [(action, not after)]


@pytest.mark.parametrize(("fields", "patience"), [({}, 600), ({"lock_file": False}, 120)])
def test_silence_must_last(world, fields, patience):
    key, _ = locked(world, CREATED, **fields)
    if fields:
        key.unlock()
    world.later(patience - 30)
    assert world.serve(10) == []

    (alert,) = world.serve(40)

    assert ("force-unlock" in json.dumps(alert)) == (not fields)


def test_a_slow_apply_is_left_alone_and_the_sweep_keeps_it_watched(world):
    key, apply = locked(world, CREATED, IN_FLIGHT)
    for _ in range(100):
        world.later(16)
        apply.beat()
        assert world.serve() == []
    key.unlock()
    assert world.serve(45) == []  # Its message has been dropped.

    sweep(world.deployment, lambda: 180)

    assert [alert["rule"] for alert in world.serve()] == ["unsaved"]


@pytest.mark.parametrize("then", [[*OLD, NEW], OLD], ids=["kept", "destroyed since"])
def test_what_a_snapshot_saved_is_no_loss(world, then):
    key, _ = locked(world, CREATED)
    key.save(state([*OLD, NEW], 6))
    key.unlock()
    key.run(state(then, 7))

    assert [alert for alert in world.serve(45) if alert["rule"] == "unsaved"] == []
    assert world.deployment.ledger.journals.watched() == []


def test_a_replacement_in_flight_is_not_taken_for_the_old_object(world):
    key, _ = locked(world, Step("deleted", f"{VM}.vm0", VM), Step("started", f"{VM}.vm0", VM))
    key.save(state([*OLD, NEW], 6))
    key.unlock()

    (alert,) = world.serve(45)

    assert [each["address"] for each in alert["departed"]] == [f"{VM}.vm0"]


@pytest.mark.parametrize(("outcome", "alerts"), [("saved", 0), ("died", 1)])
def test_an_encrypted_state_goes_by_how_the_run_ended(world, outcome, alerts):
    key = world.key()
    key.run(encrypted(2000, 5))
    apply = Apply(key, CREATED)
    key.run(encrypted(2500, 6))
    apply.beat(outcome=outcome)

    assert len(world.serve()) == alerts


def test_many_creates_fit_one_alert_which_stays_open(world):
    steps = [Step("created", f"{VM}.many[{n}]", VM, f"id-{n}", f"id-{n}") for n in range(2000)]
    _, apply = locked(world, *steps)
    apply.beat(outcome="died")

    (alert,) = world.serve()

    assert (alert["counts"]["alive"], len(json.dumps(alert, separators=(",", ":"))) < 200_000) == (2000, True)
    assert len(alert["findings"]) > 550
    assert "too many to list" in alert["notes"][-1]


def declare(key):
    Apply(key)
    deletes = [PlannedChange("delete", f"{VM}.vm{n}", VM, f"vm-{n}") for n in range(2)]
    lineage = json.loads(key.head())["lineage"]
    plan = DeclaredPlan(
        key=key.name, version=key.written[0], lineage=lineage, objects=deletes, journal="run", **span()
    )
    key.world.deployment.ledger.declarations.add(plan)
    return plan


@pytest.mark.parametrize(("finished", "ids"), [(2, []), (1, ["vm-1"])])
def test_the_verdict_waits_until_the_apply_says_what_it_deleted(world, finished, ids):
    key = world.tracking(OLD)
    plan = declare(key)
    key.run(state([], 6))
    assert key.waits()

    done = replace(plan, journal=None, objects=plan.objects[:finished])
    world.deployment.ledger.declarations.add(done, ended=int(time.time()))

    assert [alert["action"] for alert in key.look()] == ["repaired"] * len(ids)
    assert key.ids() == ids


def test_a_dead_applys_plan_explains_its_deletes_and_proves_no_loss(world):
    key = world.tracking([*OLD, NEW])
    declare(key)
    key.run(state([], 6))
    world.later(30)

    (alert,) = key.look()

    assert (alert["action"], alert["counts"]["declared"], alert["counts"]["unknown"]) == ("none", 2, 1)


def test_a_failed_upload_is_no_state_and_no_neighbour(world):
    key, copy = (
        world.tracking(roles := world.roles("a", "b")),
        world.key("prod/terraform.tfstate" + ERRORED_SUFFIX),
    )
    copy.save(state(roles, 6, FOREIGN))
    key.run(state([], 6))

    assert [alert["action"] for alert in world.serve()] == ["restored"]
    copy.delete()
    assert world.serve() == world.sweep() == []
    assert "delete marker" in refusal("restore", key.address, "--errored")
    copy.save(state(roles, 6, FOREIGN))
    assert "another lineage" in refusal("restore", key.address, "--errored")
    for command in (["status"], ["find", "a"], ["audit"], ["backtest"]):
        assert ERRORED_SUFFIX not in json.dumps(data(command[0], f"s3://{world.bucket}", *command[1:]))
    assert "has no errored.tfstate" in refusal("restore", f"{key.address}2", "--errored")


def test_a_run_that_ends_between_two_reads_is_not_taken_for_a_dead_one(world):
    key, apply = locked(world)
    deletes = [PlannedChange("delete", f"{VM}.vm0", VM, "vm-0")]
    plan = DeclaredPlan(
        key=key.name, version=key.written[0], lineage=LINEAGE, objects=deletes, journal="run", **span()
    )
    world.deployment.ledger.declarations.add(plan)
    key.save(state(OLD[1:], 6))
    key.unlock()

    def end_without_that_delete():
        world.deployment.ledger.declarations.add(replace(plan, objects=[], journal=None))
        apply.beat(outcome="saved")

    world.before("Query", end_without_that_delete, when=lambda params: "journal#run" in str(params))

    assert [(alert["rule"], alert["action"]) for alert in key.look()] == [("undeclared", "repaired")]
