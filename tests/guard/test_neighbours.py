"""Alerts that know the other states, and a current version that is erased."""

import pytest

from tests.support.cli import data, follow
from tests.support.declared import expect
from tests.support.world import FOREIGN, LINEAGE, at, encrypted, generated, marks, state, unprobeable, vm
from tfstate_guard.guard.sweep import sweep

DAY = 24 * 3600


def destroyed_beside(world, theirs, lineage=FOREIGN, wait=0, look=True):
    shared, stays, own = world.roles("shared", "stays", "own")
    other = world.key("platform")
    other.run(state(theirs(shared, stays, own), 1, lineage))
    if look:
        other.look()
    world.later(wait)
    key = world.tracking([shared, stays])
    world.destroy([shared])
    key.run(state([stays], 6))
    return key, other, own


@pytest.mark.parametrize(("wait", "look"), [(0, True), (0, False), (30 * DAY, True)])
def test_a_destroy_of_what_another_state_tracks_is_a_warning_until_that_one_runs(world, wait, look):
    key, other, own = destroyed_beside(
        world, lambda shared, _, own: [at("theirs", shared), own], FOREIGN, wait, look
    )

    [alert] = key.look()

    assert (alert["verdict"], alert["severity"], alert["open"]) == ("destroyed", "warning", True)
    assert ("platform" in alert["reason"], alert["departed"][0]["tracked_by"]) == (True, "platform")
    world.sweep()
    assert world.endings() == []
    other.run(state([own], 2, FOREIGN))
    world.sweep()
    assert [ending["id"] for ending in world.endings()] == [alert["id"]]


@pytest.mark.parametrize(("lineage", "wait"), [(LINEAGE, 0), (FOREIGN, 2 * DAY)], ids=["backup", "leftover"])
def test_but_not_beside_a_copy(world, lineage, wait):
    key, *_ = destroyed_beside(world, lambda shared, stays, _: [shared, stays], lineage, wait)
    assert key.look() == []


def searches_of_the_bucket(world):
    return [name for name, _ in world.calls if name in ("ListObjectsV2", "Scan")]


@pytest.mark.parametrize("left", [1, 0], ids=["partial", "whole"])
def test_an_ordinary_destroy_neither_lists_the_bucket_nor_scans(world, left):
    world.tracking(unprobeable(2), "bystander")
    key = world.tracking(roles := world.roles("stays", "goes"))
    world.sweep()
    world.destroy(roles[left:])
    key.run(state(roles[:left], 6))
    world.calls.clear()

    assert [alert for alert in key.look() if alert["severity"] != "info"] == []

    assert searches_of_the_bucket(world) == []
    assert "bystander" not in str(world.calls)


@pytest.mark.parametrize("indexed", [True, False], ids=["indexed", "only found by the sweep"])
def test_yet_it_finds_the_state_that_shares_the_object(world, indexed):
    key = world.tracking(roles := world.roles("stays", "shared"))
    (other := world.key("platform")).run(state(roles[1:], 1, FOREIGN))
    if indexed:
        other.look()
    sweep(world.deployment, lambda: 180)
    world.destroy(roles[1:])
    key.run(state(roles[:1], 6))
    world.calls.clear()

    assert [alert["departed"][0]["tracked_by"] for alert in key.look()] == ["platform"]
    assert searches_of_the_bucket(world) == []


def test_a_declared_destroy_warns_too(world):
    shared, stays = world.roles("shared", "stays")
    world.key("platform").run(state([shared], 1, FOREIGN))
    key = world.tracking([shared, stays])
    expect(world, key, shared="delete")
    key.run(state([stays], 6))
    [alert] = key.look()
    assert (alert["severity"], "platform" in alert["reason"]) == ("warning", True)


def test_a_foreign_lineage_is_traced_to_its_key(world):
    theirs = state(unprobeable(2, "staging"), 3, FOREIGN)
    world.key("staging").run(theirs)
    key = world.tracking(unprobeable(2))
    key.copy_over(theirs)
    [alert] = key.look()
    assert (alert["action"], "belongs to staging." in " ".join(alert["notes"])) == ("restored", True)

    key.copy_over(state(unprobeable(2, "far"), 3, "a stranger"))
    assert "belongs" not in str(key.look()[0]["notes"])


def erase(key, version):
    key.s3.delete_object(**key.where, VersionId=version)
    key.world.later(2)


def grown(world):
    first, second = world.roles("first", "second")
    key = world.tracking([first])
    key.run(state([first, second], 6))
    key.look()
    world.later(40 * DAY)
    return key, first, second


def test_erasing_the_current_version_is_critical_dated_now_and_lists_what_is_untracked(world):
    key, first, second = grown(world)
    erase(key, key.written[1])

    [alert] = key.look()

    assert (alert["rule"], alert["severity"], alert["action"]) == ("erased", "critical", "none")
    assert alert["time"][:10] > key.s3.head_object(**key.where)["LastModified"].date().isoformat()
    assert [(d["address"], d["id"]) for d in alert["departed"]] == [("aws_iam_role.second", "second")]
    assert 'id = "second"' in alert["findings"][0]["import_block"]
    assert key.written[0] in follow(alert).stdout
    assert (key.look(), key.guard_writes(), world.endings()) == ([], [], [])
    key.run(state([first, second], 6))
    key.look()
    assert [ending["id"] for ending in world.endings()] == [alert["id"]]


def test_erasing_every_version(world):
    key = world.tracking(unprobeable(2))
    erase(key, key.written[0])
    [alert] = key.look()
    assert (alert["severity"], alert["counts"]["departed"]) == ("critical", 2)
    assert "vm-1" in follow(alert).stdout
    assert world.sweep() == world.sweep() == []
    key.run(state(unprobeable(1, "new"), 1, FOREIGN))
    assert key.look() == []


@pytest.mark.parametrize("late", [False, True])
def test_the_next_loss_restores_the_newest_version_that_is_left(world, late):
    key, first, _ = grown(world)
    erase(key, key.written[1])
    alerts = [] if late else key.look()
    key.delete()
    alerts += key.look()
    assert [(alert["rule"], alert["action"]) for alert in alerts] == [
        ("erased", "none"),
        ("replaced", "restored"),
    ]
    assert key.head() == state([first], 7)


def test_erasing_a_restore_offers_the_way_back(world):
    key = world.tracking(unprobeable(2))
    key.delete()
    key.look()
    erase(key, key.guard_writes()[0])
    [alert] = key.look()
    follow(alert)
    assert (alert["severity"], key.ids()) == ("critical", ["vm-0", "vm-1"])


def test_the_way_back_from_an_erasure_keeps_later_work(world):
    key = world.tracking(world.roles("old"))
    key.delete()
    key.look()
    data("release", key.address, "--yes")
    erase(key, key.guard_writes()[0])
    key.look()
    key.run(state(world.roles("new"), 1, FOREIGN))
    key.look()

    [alert] = [each for each in data("status", key.address)["open"] if each["rule"] == "erased"]
    follow(alert)

    assert key.ids() == ["new", "old"]


def test_erasing_a_bad_write_to_roll_it_back_is_only_a_warning(world):
    world.configure(mode="alert")
    key = world.tracking(world.roles("a"))
    key.run(state([], 6))
    key.look()
    erase(key, key.written[1])
    assert [(alert["rule"], alert["severity"]) for alert in key.look()] == [("erased", "warning")]


def test_old_versions_expire_quietly_and_so_does_an_erased_plan_file(world):
    key, *_ = grown(world)
    erase(key, key.written[0])
    plan = world.key("plan.zip", "none")
    plan.copy_over(b"PK")
    plan.look()
    erase(plan, plan.written[0])
    assert key.look() == plan.look() == world.sweep() == []


def test_erasing_the_only_version_is_seen_although_a_write_came_first(world):
    key = world.tracking(world.roles("a"))
    erase(key, key.written[0])
    key.run(state([], 1, FOREIGN))
    assert [(alert["rule"], alert["severity"]) for alert in key.look()] == [("erased", "critical")]


def test_but_not_if_that_write_still_has_it_all(world):
    key = world.tracking(roles := world.roles("a"))
    key.run(state(roles + unprobeable(1), 6))
    erase(key, key.written[0])
    assert key.look() == []


def hidden(name):
    return at("a", vm("a", name, name=name), sensitive_attributes=marks("name"))


@pytest.mark.parametrize(
    ("erased", "later"),
    [
        (state([generated()], 5), state([], 1, FOREIGN)),
        (encrypted(900, 5), state([], 1, FOREIGN)),
        (state([hidden("the-original")], 5), state([hidden("a-duplicate")], 1, FOREIGN)),
        (state([vm("a", "projects/p/a")], 5), state([], 1, FOREIGN)),
    ],
    ids=["a password", "encrypted", "a hidden id", "beside a backup"],
)
def test_a_new_state_does_not_end_an_erasure(world, erased, later):
    key = world.key()
    key.run(erased)
    key.look()
    world.key("backup").copy_over(erased)
    world.sweep()
    erase(key, key.written[0])
    key.look()
    key.run(later)
    assert (key.look(), world.sweep(), world.endings()) == ([], [], [])
