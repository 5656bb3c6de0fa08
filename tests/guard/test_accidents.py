"""Partial losses that the evidence shows to be accidents, each beside the change that looks most like it."""

import pytest

from tests.support.cli import follow
from tests.support.world import at, ids_in, state, unprobeable, vm

REFRESH = "OperationTypeRefresh"


def outcome(alert):
    return alert["rule"], alert["action"], alert["held"]


@pytest.mark.parametrize("locking", ["file", "table", "none"])
def test_a_dropped_deposed_object_goes_back(world, locking):
    old, new, other = world.roles("old", "new", "other")
    key = world.tracking([at("app", new), at("app", old, deposed="0a"), other], locking=locking)
    key.run(state([at("app", new)], 6))

    [alert] = key.look()

    assert (outcome(alert), key.locks()) == (("deposed", "repaired", False), {})
    assert key.head().count(b'"deposed": "0a"') == 1
    assert key.ids() == ["new", "old"], "the other may have been forgotten on purpose"
    follow(alert, 1)
    assert (key.ids(), key.look()) == (["new", "old", "other"], [])


def test_a_deposed_object_that_is_forgotten_with_its_resource_stays_out(world):
    old, new, other = world.roles("old", "new", "other")
    key = world.tracking([at("app", new), at("app", old, deposed="0a"), other])
    key.run(state([other], 6))
    assert ([alert["rule"] for alert in key.look()], key.guard_writes()) == (["orphans"], [])


def test_a_replacement_beside_a_repair_is_no_duplicate(world):
    old, new = world.roles("old", "new")
    key = world.tracking([at("app", new), at("app", old, deposed="0a"), vm("web", "web-1")])
    key.run(state([at("app", new), vm("web", "web-2")], 6))
    [alert] = key.look()
    assert (alert["findings"], key.ids()) == ([], ["new", "old", "web-2"])


def test_a_refresh_gets_back_only_what_is_alive(world):
    kept, alive, gone = world.roles("kept", "alive", "gone")
    key = world.tracking([kept, alive, gone, *unprobeable(1)])
    world.destroy([gone])
    key.run(state([kept], 6), operation=REFRESH)
    [alert] = key.look()
    assert (outcome(alert), key.ids()) == (("refresh", "repaired", True), ["alive", "kept"])


@pytest.mark.parametrize(
    ("operation", "expected"),
    [(REFRESH, ("refresh-wipe", "restored", True)), ("OperationTypeApply", ("doubt", "none", False))],
)
def test_a_wipe_of_one_unchecked_object(world, operation, expected):
    key = world.tracking(unprobeable(1))
    key.run(state([], 6), operation=operation)
    assert [outcome(alert) for alert in key.look()] == [expected]


@pytest.mark.parametrize(
    ("still_named", "locking", "operation", "rule"),
    [
        (True, "file", "OperationTypeApply", "depended-on"),
        (False, "file", "OperationTypeApply", "orphans"),  # A `removed` block.
        (True, "file", "state-rm", "deliberate"),
        (True, "table", "state-rm", "orphans"),
    ],
)
def test_a_survivor_depends_on_what_left(world, still_named, locking, operation, rule):
    base, user = world.roles("base", "user")
    needing = at("user", user, dependencies=["aws_iam_role.base"])
    key = world.tracking([base, needing], locking=locking)
    key.run(state([needing if still_named else user], 6), operation=operation)

    [alert] = key.look()

    repaired = rule == "depended-on"
    assert (alert["rule"], alert["held"], "base" in key.ids()) == (rule, repaired, repaired)


def test_a_dependency_on_a_resource_that_keeps_an_instance_proves_nothing(world):
    first, second, user = world.roles("first", "second", "user")
    rest = [at("base", first, index_key=0), at("user", user, dependencies=["aws_iam_role.base"])]
    key = world.tracking([*rest, at("base", second, index_key=1)])
    key.run(state(rest, 6))
    assert [alert["rule"] for alert in key.look()] == ["orphans"]


@pytest.mark.parametrize("locking", ["file", "table", "none"])
def test_two_runs_race(world, locking):
    base, mine, theirs = world.roles("base", "mine", "theirs")
    key = world.tracking([base, vm("web", "web-1"), vm("old", "old")], locking=locking)
    key.run(state([base, vm("web", "web-1"), vm("old", "old"), mine], 6))
    key.save(state([base, vm("web", "web-2"), theirs], 6))  # It replaced one machine, and destroyed one.

    [alert] = key.look()

    assert (outcome(alert), alert["findings"]) == (("race", "repaired", True), [])
    assert alert["reason"].startswith("Two runs wrote the state at the same time.")
    assert key.ids() == ["base", "mine", "theirs", "web-2"]
    follow(alert, status=0)
    assert (key.holds(), key.look()) == ([], [])


def test_racing_snapshots_that_take_turns(world):
    base, a1, a2, b1, b2 = world.roles("base", "a1", "a2", "b1", "b2")
    key = world.tracking([base])
    for things, serial in ([b1], 6), ([a1], 6), ([a1, a2], 7), ([b1, b2], 7):
        key.save(state([base, *things], serial))
        world.later(2)
    key.look()
    assert key.ids() == ["a1", "a2", "b1", "b2", "base"]


def test_a_race_for_one_address_leads_to_the_duplicate(world, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    key = world.tracking([vm("base", "base")])
    key.run(state([vm("base", "base"), vm("web", "web-1")], 6))
    key.save(state([vm("base", "base"), vm("web", "web-2")], 6))
    [alert] = key.look()
    follow(alert)
    assert key.ids() == ["base", "web-1"]
    assert ids_in((tmp_path / "duplicates/terraform.tfstate").read_bytes()) == ["web-2"]


@pytest.mark.parametrize(("count", "rule"), [(10, "near-wipe"), (9, "orphans")])
def test_all_but_one_leave(world, count, rule):
    roles = world.roles(*(f"r{n}" for n in range(count)))
    key = world.tracking([])
    key.run(state(roles, 6, name="r1"))
    key.run(state(roles[:1], 7))

    [alert] = key.look()

    repaired = rule == "near-wipe"
    assert (alert["rule"], alert["held"], len(key.ids())) == (rule, repaired, count if repaired else 1)
    assert (b'"value": "r1"' in key.head()) == repaired
