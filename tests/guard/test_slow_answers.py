"""AWS throttles probes, and shows deleted things for a while."""

import json

import pytest

from tests.support.cli import data, deny, intercept, run
from tests.support.declared import expect
from tests.support.world import aws_error, md5, state, unprobeable
from tfstate_guard.guard.sweep import sweep


def throttle(monkeypatch, when=lambda params: True):
    deny(monkeypatch, "GetRole", "Throttling", when=when)


def queued(world):
    return [message["detail"]["object"]["key"] for message in world.drain(world.settings.events_queue_url)]


def test_a_throttled_second_look_cancels_no_restore(world, monkeypatch):
    key, calls = world.tracking(world.roles("a", "b")), []
    key.run(state([], 6))
    throttle(monkeypatch, lambda params: calls.append(params) or len(calls) > 2)
    [alert] = key.look()
    assert (alert["action"], alert["counts"]["alive"], len(calls)) == ("restored", 2, 8)


def test_a_throttled_destroy_waits_for_its_answers_and_keeps_those_that_it_has(world, monkeypatch):
    roles = world.roles(*(f"{half}{n}" for half in "ab" for n in range(30)))
    key = world.tracking(roles)
    world.destroy(roles)
    key.run(state([], 6))
    for answered in ("", "a"):
        with monkeypatch.context() as throttled:
            throttle(throttled, lambda params, answered=answered: params["RoleName"][0] != answered)
            assert (key.waits(), world.alerts()) == (True, [])

    throttle(monkeypatch, lambda params: params["RoleName"][0] == "a")
    [alert] = key.look()

    assert (alert["verdict"], alert["severity"], alert["counts"]["gone"]) == ("destroyed", "info", 60)


def test_a_throttled_wipe_is_restored_once_aws_answers(world, monkeypatch):
    key = world.tracking(world.roles("a", "b"))
    key.run(state([], 6))
    with monkeypatch.context() as throttled:
        throttle(throttled)
        assert key.waits()
    assert [alert["action"] for alert in key.look()] == ["restored"]


@pytest.mark.parametrize(
    ("code", "why", "action"), [("Throttling", "throttled", "none"), ("AccessDenied", "denied", "restored")]
)
def test_lasting_throttling_is_no_ground_for_a_restore(world, monkeypatch, code, why, action):
    key = world.tracking([*world.roles(*(f"r{n}" for n in range(60))), *unprobeable(1)])
    key.run(state([], 6))
    deny(monkeypatch, "GetRole", code)
    world.later(300)

    [alert] = key.look()

    assert (alert["action"], {d["why"] for d in alert["departed"]}) == (action, {why, "no-probe"})
    no_probe, failed = (note for note in alert["notes"] if "could not check" in note)
    assert ("1 object, because it has no way" in no_probe, why in failed) == (True, True)


@pytest.mark.parametrize("loss", ["a delete", "a later delete"])
def test_throttling_holds_up_no_restore_that_needs_no_probe(world, monkeypatch, loss):
    roles = world.roles("a", "b")
    key = world.tracking(roles)
    if "later" in loss:
        key.run(state(roles[1:], 6))
    key.delete()
    throttle(monkeypatch)
    assert key.look()[-1]["action"] == "restored"


@pytest.fixture
def held(world):
    """AWS still showed both roles at the recheck."""
    roles = world.roles("a", "b")
    key = world.tracking(roles, locking="both")
    key.run(state([], 6))
    [key.alert], key.roles = key.look(), roles
    assert (key.alert["action"], key.alert["held"]) == ("restored", True)
    return key


def test_a_hold_on_a_late_deletion_takes_itself_back(world, held):
    inbox = world.inbox()
    world.destroy(held.roles)
    queued(world)
    world.later(50)
    assert (queued(world), held.look()) == ([], [])
    world.later(11)
    assert queued(world) == [held.name]

    [alert] = held.look()

    assert (alert["action"], alert["verdict"], alert["corrects"]) == ("undone", "destroyed", held.alert["id"])
    assert (held.head(), held.locks(), held.digest()) == (state([], 8), {}, md5(state([], 8)))
    assert "Destroyed after all" in world.drain(inbox)[0]["Subject"]
    assert (held.look(), data("status", held.address)["open"]) == ([], [])
    assert "destroyed, undone" in run("history", held.address).stdout
    assert data("restore", held.address, "--last-good", "--dry-run")["keys"][0]["outcome"] == "unchanged"
    stored = [json.loads(item["alert"]["S"])["action"] for item in world.ledger() if "alert" in item]
    assert sorted(stored) == ["restored", "undone"]


@pytest.mark.parametrize("locking", ["file", "table"])
@pytest.mark.parametrize(("minutes", "checked"), [(45, True), (75, False)])
def test_sweeps_check_a_hold_until_one_check_has_come_after_its_hour(world, locking, minutes, checked):
    roles = world.roles("a")
    key = world.tracking(roles, locking=locking)
    key.run(state([], 6))
    key.look()
    world.later(minutes * 60)
    assert (sweep(world.deployment, lambda: 180), key.look()) == (1, [])
    world.destroy(roles)
    world.later(minutes * 60)
    assert sweep(world.deployment, lambda: 180) == checked
    assert (len(key.look()), bool(key.locks())) == (checked, not checked)


@pytest.mark.parametrize("destroyed", [True, False])
def test_a_refreshs_wipe_that_was_throttled_checks_itself(world, monkeypatch, destroyed):
    roles = world.roles("a")
    key = world.tracking(roles)
    world.destroy(roles * destroyed)
    key.run(state([], 6), operation="OperationTypeRefresh")
    with monkeypatch.context() as throttled:
        throttle(throttled)
        assert [(alert["rule"], alert["held"]) for alert in key.look()] == [("refresh-wipe", True)]
    world.later(61)
    assert ([alert["action"] for alert in key.look()], not key.locks()) == (["undone"] * destroyed, destroyed)


@pytest.mark.parametrize("doubt", ["one lives", "Throttling", "AccessDenied", "released"])
def test_a_hold_stays_unless_all_are_shown_gone_and_nobody_has_acted(world, held, monkeypatch, doubt):
    def refuse():
        raise aws_error(doubt, "GetRole")

    world.destroy(held.roles[doubt == "one lives" :])
    if doubt in ("Throttling", "AccessDenied"):
        intercept(monkeypatch, "GetRole", refuse, when=lambda params: params["RoleName"] == "a")
    if doubt == "released":
        run("release", held.address, "--yes")
    world.later(61)
    assert (held.look(), held.look(), len(held.guard_writes())) == ([], [], 1)
    assert bool(held.locks()) == (doubt != "released")


@pytest.mark.parametrize("living", [0, 1])
def test_a_later_write_is_never_taken_back_and_its_hold_ends_only_if_all_are_gone(world, held, living):
    world.destroy(held.roles[living:])
    held.save(later := state([*held.roles, *unprobeable(1)], 8))
    world.later(61)
    assert [alert["action"] for alert in held.look() + held.look()] == ["released"] * (not living)
    assert (held.head(), len(held.guard_writes()), bool(held.locks())) == (later, 1, bool(living))


@pytest.mark.parametrize(("choice", "action"), [("restore", "undone"), ("hold", "released")])
def test_so_does_the_hold_of_a_partial_loss(world, choice, action):
    world.configure(partial_loss=choice)
    roles = world.roles("a", "b")
    key = world.tracking(roles)
    key.run(state(roles[1:], 6))
    assert key.look()[0]["held"]
    world.destroy(roles[:1])
    world.later(61)

    assert [alert["action"] for alert in key.look()] == [action]

    assert (key.head(), key.locks()) == (state(roles[1:], 8 if choice == "restore" else 6), {})
    assert data("status", key.address)["open"] == []


def test_a_restore_under_an_earlier_hold_is_taken_back_with_it(world):
    world.configure(partial_loss="hold")
    roles = world.roles("a", "b")
    key = world.tracking(roles)
    key.run(state(roles[1:], 6))
    key.run(state([], 7))
    assert [alert["action"] for alert in key.look()] == ["held", "restored"]
    world.destroy(roles)
    world.later(61)
    assert ([alert["action"] for alert in key.look()], key.head(), key.locks()) == (
        ["undone"],
        state([], 9),
        {},
    )


def test_one_deleted_role_does_not_speak_for_many_unknown_objects(world):
    roles = world.roles("a")
    key = world.tracking([*roles, *unprobeable(10)])
    key.run(state([], 6))
    assert key.look()[0]["held"]
    world.destroy(roles)
    world.later(61)
    assert (key.look(), bool(key.locks())) == ([], True)


def test_a_repair_that_a_plan_proved_stays_while_anything_in_it_may_live(world):
    roles, machine = world.roles("a", "b", "c", "d"), unprobeable(1)
    key = world.tracking([*roles[:3], *machine], locking="table")
    expect(world, key)
    with key.locked():
        for snapshot in (state([*roles, *machine], 6), state(roles[3:], 7)):
            world.later(20)
            key.save(snapshot)
            assert key.waits()
    assert [(alert["rule"], alert["held"]) for alert in key.look()] == [("undeclared", True)]
    world.destroy(roles[:3])
    world.later(61)
    assert (key.look(), bool(key.locks())) == ([], True)
