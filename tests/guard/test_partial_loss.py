"""Declared intent, repairs, and the setting that decides where nothing was declared."""

import json
import time

import pytest
from botocore.exceptions import ClientError

from tests.support.declared import expect, span
from tests.support.world import md5, password, state, thing, unprobeable
from tfstate_guard.ledger.declarations import Allowance
from tfstate_guard.settings import KeyOverrides
from tfstate_guard.state.read import read_state


def addresses(key):
    return sorted(o.address + (f" {o.deposed}" if o.deposed else "") for o in read_state(key.head()).objects)


def outcome(key):
    return [(alert["rule"], alert["action"]) for alert in key.look()]


def test_what_a_plan_declares_passes_quietly_and_unprobed(world):
    key = world.tracking([*world.roles("a"), password()])
    expect(world, key, a="forget", db="delete")
    key.run(state([], 6))
    assert key.look() == []
    assert not {"GetRole", "ListRoles", "ListObjectsV2"} & set(dict(world.calls))


def test_an_undeclared_loss_is_repaired_and_the_rest_of_the_run_kept(world):
    forgotten, destroyed = world.roles("forgotten", "destroyed")
    fields = {"private": "bnVsbA==", "dependencies": ["a.b"], "status": "tainted", "a_later_field": 2.5}
    lost = thing("google_sql_database", "db", {"id": "db-1", "big": 10**30}, deposed="5c1e77a0", **fields)
    stays = thing("google_sql_database", "db", {"id": "db-2"})
    key = world.tracking([forgotten, destroyed, stays, lost, password("pw")], locking="both")
    expect(world, key, forgotten="forget")
    world.destroy([destroyed])
    key.run(state([stays, *unprobeable(1)], 6))

    [alert] = key.look()

    assert json.loads(key.head()) == json.loads(state([stays, lost, *unprobeable(1), password("pw")], 7))
    assert (alert["action"], alert["counts"]["put_back"], alert["held"]) == ("repaired", 2, True)
    assert (key.digest(), len(key.locks()), key.look()) == (md5(key.head()), 2, [])


def test_a_run_is_held_to_its_plan_even_if_it_first_saved_only_arrivals(world):
    things = unprobeable(2)
    key = world.tracking(things)
    expect(world, key)
    key.run(state(unprobeable(3), 6), state(things[:1], 7))
    assert (outcome(key), len(addresses(key))) == ([("undeclared", "repaired")], 3)


def test_a_run_is_held_to_its_plan_even_if_it_starts_in_the_second_of_the_last_write(world):
    key = world.key()
    world.later(1.05 - time.time() % 1)
    key.save(state(unprobeable(2), 5))
    expect(world, key)
    key.run(state(unprobeable(1), 6))
    assert outcome(key) == [("undeclared", "repaired")]


def test_an_empty_upload_after_a_declared_forget_gets_back_the_rest_and_the_outputs(world):
    key = world.key()
    outputs = {"url": {"value": "x", "type": "string"}}
    key.run(json.dumps(json.loads(state(unprobeable(2), 5)) | {"outputs": outputs}).encode())
    expect(world, key, vm0="forget")
    key.run(state([], 6))
    key.look()
    assert (addresses(key), json.loads(key.head())["outputs"]) == (["google_compute_instance.vm1"], outputs)


def test_a_duplicate_keeps_the_address_and_the_orphan_gets_an_import_block(world):
    old, other = unprobeable(2)
    key = world.tracking([old, other])
    expect(world, key)
    key.run(state([thing(old["type"], old["name"], {"id": "twin"})], 6))

    [alert] = key.look()

    assert [o.id for o in read_state(key.head()).objects] == ["twin", "vm-1"]
    [finding] = alert["findings"]
    assert finding["import_block"] == 'import {\n  to = google_compute_instance.vm0_orphan\n  id = "vm-0"\n}'


@pytest.mark.parametrize("case", ["a later run", "expired", "half stored", "unsure", "state rm"])
def test_a_loss_is_certain_only_in_the_plans_own_run(world, case):
    things = unprobeable(2)
    key = world.tracking(things)
    expect(world, key, complete=case != "half stored", **({"vm1": "unsure"} if case == "unsure" else {}))
    if case == "a later run":
        key.lock()
        key.save(state(things, 6))
        key.unlock()  # The next run starts within the same second.
    if case == "expired":
        world.later(3700)
    key.run(state(things[:1], 7), operation="state-rm" if case == "state rm" else "OperationTypeApply")

    assert [action for _, action in outcome(key)] == ["none"]


def test_a_declared_destroy_does_not_excuse_a_delete(world):
    key = world.tracking(unprobeable(1))
    expect(world, key, vm0="delete")
    key.delete()
    assert outcome(key) == [("replaced", "restored")]


@pytest.mark.parametrize(("since", "action"), [("added", "repaired"), ("removed", "none")])
def test_a_late_repair_keeps_later_work_or_does_not_happen(world, since, action):
    things = unprobeable(3)
    key = world.tracking(things)
    expect(world, key)
    key.run(state(things[:2], 6))
    key.run(state(things[:2] + unprobeable(1, "new") if since == "added" else things[:1], 7))

    assert outcome(key)[0] == ("undeclared", action)
    assert len(addresses(key)) == (4 if since == "added" else 1)


@pytest.mark.parametrize(
    ("given", "prefix", "covered"),
    [("prod/a", False, True), ("prod/", True, True), ("prod/", False, False), ("dev/", True, False)],
)
def test_an_allowance_covers_a_key_or_a_prefix(world, given, prefix, covered):
    key = world.tracking(unprobeable(1), "prod/a")
    world.deployment.ledger.declarations.add(Allowance(key=given, prefix=prefix, **span()))
    key.delete()
    world.later(7200)  # What counts is when it was written, not when it is judged.
    assert outcome(key) == ([] if covered else [("replaced", "restored")])


def test_an_allowance_ends(world):
    key = world.tracking(unprobeable(1))
    world.deployment.ledger.declarations.add(Allowance(key=key.name, **span()))
    world.later(3700)
    key.delete()
    assert outcome(key) == [("replaced", "restored")]


def test_a_restore_never_brings_back_what_was_allowed_to_go(world):
    key = world.tracking(world.roles("a", "ab", "abc"))
    world.deployment.ledger.declarations.add(Allowance(key=key.name, addresses=("aws_iam_role.a",), **span()))
    key.run(state([], 6))
    assert (outcome(key), addresses(key)) == ([("wipe", "repaired")], ["aws_iam_role.ab", "aws_iam_role.abc"])


def test_the_setting_decides_for_each_pattern(world):
    patterns = {"prod/*": "hold", "prod/auto*": "restore"}
    world.configure(
        keys=tuple(KeyOverrides(pattern=p, partial_loss=choice) for p, choice in patterns.items())
    )
    results = {}
    for name in ("dev/a", "prod/b", "prod/auto"):
        roles = world.roles(*(f"{name.replace('/', '-')}{n}" for n in range(2)))
        key = world.tracking(roles, name, "both")
        key.run(state(roles[:1], 6))
        [alert] = key.look()
        assert key.look() == []
        results[name] = alert["action"], alert["held"], len(key.locks()), len(addresses(key))

    assert results == {
        "dev/a": ("none", False, 0, 1),
        "prod/b": ("held", True, 2, 1),
        "prod/auto": ("repaired", True, 2, 2),
    }


def test_alert_mode_neither_holds_nor_repairs(world):
    for choice in ("hold", "restore"):
        world.configure(mode="alert", partial_loss=choice)
        roles = world.roles(f"{choice}1", f"{choice}2")
        key = world.tracking(roles, choice)
        key.run(state(roles[:1], 6))
        assert (outcome(key), key.locks(), key.guard_writes()) == ([("orphans", "none")], {}, [])


def test_a_declared_delete_can_still_leave_a_dangling_reference(world):
    [role] = world.roles("a")
    user = thing("aws_lambda_function", "f", {"id": "f", "role": role["instance"]["attributes"]["arn"]})
    key = world.tracking([role, user])
    expect(world, key, a="delete")
    world.destroy([role])
    key.run(state([user], 6))

    [alert] = key.look()

    assert (alert["severity"], alert["action"]) == ("warning", "none")
    assert [(f["kind"], f["address"], f["path"], f["target"]) for f in alert["findings"]] == [
        ("dangling", "aws_lambda_function.f", "role", "aws_iam_role.a")
    ]
    key.run(state([user], 7))
    assert key.look() == [], "it is reported only when it is new"


def test_a_repair_that_cannot_be_put_together_takes_no_lock(world):
    world.configure(partial_loss="restore")
    roles = world.roles("a", "b", "c")
    key = world.tracking(roles)
    key.run(state(roles[1:], 6), state(roles[2:], 7))
    first = iter([False])  # The read that judging needs.
    world.deny("GetObject", "Slow", when=lambda p: p.get("VersionId") == key.written[1] and next(first, True))
    with pytest.raises(ClientError):
        key.look()
    assert (key.locks(), key.guard_writes()) == ({}, [])
