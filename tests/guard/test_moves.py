"""An object that another state tracks was moved. A backup or a namesake must not hide a loss."""

import json

import pytest

from tests.support.cli import explicit
from tests.support.world import FOREIGN, encrypted, password, state, thing, unprobeable

DAY = 24 * 3600


def outcome(key):
    return [(alert["verdict"], alert["action"], alert["counts"]["moved"]) for alert in key.look()]


@pytest.mark.parametrize("target_first", [True, False])
@pytest.mark.parametrize("probeable", [True, False])
def test_a_split_is_quiet_in_either_order(world, target_first, probeable):
    stays, *moving = world.roles("a", "b", "c") if probeable else unprobeable(30)
    source, target = world.tracking([stays, *moving]), world.key("network")
    writes = [(target, state(moving, 1, FOREIGN)), (source, state([stays], 6))]
    for key, data in writes if target_first else writes[::-1]:
        key.run(data, operation="state-push")

    assert source.look() == []


def test_a_move_whose_second_half_lands_during_the_second_look(world):
    roles = world.roles("a")
    source = world.tracking(roles)
    source.run(state([], 6))
    world.before("PutObject", lambda: world.key("network").run(state(roles, 1, FOREIGN)))

    assert (outcome(source), source.guard_writes(), source.locks()) == ([("moved", "none", 1)], [], {})


@pytest.mark.parametrize(
    "data", [state([*unprobeable(2), password()], 5), state([password()], 5), encrypted(5000, 5)]
)
def test_a_renamed_key_stays_renamed(world, data):
    old = world.key("old")
    old.run(data)
    old.look()
    world.later(DAY)
    world.key("new").copy_over(data)
    old.delete()

    alerts = old.look()

    assert old.head() is None
    assert all(
        alert["severity"] == "info" and "now tracked by new." in str(alert["notes"]) for alert in alerts
    )


def test_a_renamed_key_that_has_been_applied_since(world):
    things = unprobeable(2)
    old, new = world.tracking(things, "old"), world.key("new")
    new.run(state(things, 6))
    old.delete()
    new.run(state(unprobeable(3), 7))
    assert outcome(old) == [("moved", "none", 2)]


@pytest.mark.parametrize("case", ["old", "rolling", "made afterwards", "not deleted", "left out"])
def test_a_backup_does_not_hide_a_loss(world, case):
    world.configure(exclude=("backups/*",))
    roles = world.roles("a")
    key, backup = world.tracking(roles), world.key("backups/x" if case == "left out" else "backup")
    if case in ("old", "rolling"):
        backup.copy_over(state(roles, 5))
        world.later(3600)
    if case not in ("old", "made afterwards"):
        backup.copy_over(state(roles, 5))
    key.run(state([], 6)) if case == "not deleted" else key.delete()
    if case == "made afterwards":
        backup.copy_over(state(roles, 5))

    assert outcome(key) == [("lost", "restored", 0)]


def test_a_unique_id_counts_however_long_ago_it_was_imported(world):
    roles = world.roles("a")
    source = world.tracking(roles)
    world.key("network").run(state(roles, 1, FOREIGN))
    world.later(30 * DAY)
    source.run(state([], 6))

    [alert] = source.look()

    assert (alert["verdict"], alert["departed"][0]["tracked_by"]) == ("moved", "network")


def test_stagings_namesakes_do_not_hide_a_loss_in_production(world):
    things = [thing("kubernetes_namespace", "app", {"id": "app"})]
    world.key("staging").run(state(things, 1, FOREIGN))
    prod = world.tracking(things)
    world.later(2 * DAY)
    world.key("staging").run(state(things, 2, FOREIGN))
    prod.delete()
    assert outcome(prod) == [("lost", "restored", 0)]


def test_the_same_address_alone_is_no_move(world):
    things = [thing("kubernetes_manifest", "app", {}), password()]
    world.key("staging").run(state(things, 1, FOREIGN))
    prod = world.tracking(things)
    prod.delete()
    assert outcome(prod) == [("lost", "restored", 0)]


def test_the_bucket_is_listed_only_if_something_departs_and_each_state_read_once(world):
    world.key("other").run(state(unprobeable(1, "other"), 1, FOREIGN))
    gone, alive, stays = world.roles("gone", "alive", "stays")
    key = world.tracking([gone, alive, stays])
    key.run(state([gone, alive, stays, password()], 6))
    key.look()
    assert "ListObjectsV2" not in dict(world.calls)

    world.destroy([gone])
    key.run(state([alive, stays, password()], 7))
    key.look()
    key.run(state([stays, password()], 8))
    key.look()
    assert sum(params.get("Key") == "other" for _, params in world.calls) == 1


def test_a_wipe_does_not_bring_back_what_moved(world):
    moving, *lost = world.roles("a", "b", "c")
    source = world.tracking([moving, *lost])
    world.key("network").run(state([moving], 1, FOREIGN))
    source.run(state([], 6))

    assert outcome(source) == [("lost", "repaired", 1)]
    assert [resource["name"] for resource in json.loads(source.head())["resources"]] == ["b", "c"]


def migrated(world):
    """`init -migrate-state` leaves the old key as it was."""
    roles = world.roles("a")
    world.key("old").run(state(roles, 9, FOREIGN))
    key = world.tracking(roles)
    world.later(2 * DAY)
    return key


def test_the_leftover_of_a_migration_does_not_hide_a_delete(world):
    key = migrated(world)
    key.delete()
    assert outcome(key) == [("lost", "restored", 0)]


def test_the_leftover_of_a_migration_does_not_silence_a_wipe(world):
    key = migrated(world)
    key.run(state([], 6))

    [alert] = key.look()

    assert (alert["verdict"], alert["severity"], alert["action"]) == ("moved", "warning", "none")
    assert explicit(alert)[1] == f"tfstate-guard restore {key.address} --version={key.written[0]}"
