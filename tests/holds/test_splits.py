"""A split that empties its source first looks like a wipe, until the objects turn up in another state."""

import pytest

from tests.support.cli import data
from tests.support.world import FOREIGN, state, thing, unprobeable

THIRD = "33333333-3333-3333-3333-333333333333"
EMPTYING = {"removed": lambda key: key.run(state([], 6)), "delete": lambda key: key.delete()}


def emptied(world, things, how="removed", locking="file"):
    source = world.tracking(things, locking=locking)
    EMPTYING[how](source)
    [source.alert] = source.look()
    assert source.alert["held"]
    assert world.serve() == []
    return source


def imported(world, things, name="target.tfstate", lineage=FOREIGN):
    """Returns the alerts that follow from its events alone."""
    world.key(name).run(state(things, 1, lineage))
    return world.serve(5)


@pytest.mark.parametrize("locking", ["file", "table", "none"])
@pytest.mark.parametrize("how", EMPTYING)
def test_the_restore_is_taken_back_even_days_later(world, how, locking):
    roles = world.roles("a", "b")
    source = emptied(world, roles, how, locking)
    world.later(3 * 24 * 3600)
    assert [alert["event"] for alert in world.sweep()] == ["reminder"]

    [alert] = imported(world, roles)

    assert (alert["verdict"], alert["action"], alert["corrects"]) == ("moved", "undone", source.alert["id"])
    assert "target.tfstate" in " ".join(alert["notes"])
    assert (source.head(), source.holds()) == (state([], 8) if how == "removed" else None, [])
    assert (world.sweep(), data("status", f"s3://{world.bucket}")["open"]) == ([], [])


def test_it_waits_for_the_last_of_several_targets(world):
    roles = world.roles("a", "b", "c")
    source = emptied(world, roles)
    assert (imported(world, roles[:2]), world.sweep(), source.holds()) == ([], [], ["file"])
    assert [alert["action"] for alert in imported(world, roles[2:], "third.tfstate", THIRD)] == ["undone"]


def machines(count):
    ids = (f"projects/p/zones/z/instances/{number}" for number in range(count))
    return [thing("google_compute_instance", f"vm{number}", {"id": id}) for number, id in enumerate(ids)]


@pytest.mark.parametrize(("arrive", "undone"), [(49, False), (50, True)])
def test_what_cannot_be_checked_must_all_have_turned_up(world, arrive, undone):
    source = emptied(world, machines(50))
    assert (len(imported(world, machines(arrive))), not source.holds()) == (undone, undone)


def test_a_sweep_makes_up_for_lost_events(world):
    roles = world.roles("a")
    source = emptied(world, roles)
    world.later(2 * 3600)
    world.key("target.tfstate").run(state(roles, 1, FOREIGN))
    world.drain(world.settings.events_queue_url)
    assert ([alert["action"] for alert in world.sweep() + world.sweep()], source.holds()) == (["undone"], [])


@pytest.mark.parametrize("how", EMPTYING)
def test_a_backup_of_the_restored_state_is_no_move(world, how):
    source = emptied(world, world.roles("a"), how)
    world.key("backup/terraform.tfstate").copy_over(source.head())
    assert (world.serve(5), world.sweep(), source.ids(), source.holds()) == ([], [], ["a"], ["file"])


def test_namesakes_in_another_workspace_undo_nothing(world):
    source = emptied(world, unprobeable(2), "delete")
    world.later(3600)
    assert (imported(world, unprobeable(2)), world.sweep(), source.holds()) == ([], [], ["file"])


def test_nor_does_the_leftover_of_a_migration_that_is_written_again(world):
    roles, leftover = world.roles("a"), world.key("old.tfstate")
    leftover.run(state(roles, 1, FOREIGN))
    world.later(5 * 24 * 3600)
    source = emptied(world, roles, "delete")
    world.later(2 * 3600)
    leftover.copy_over(leftover.head())
    assert (world.serve(5), world.sweep(), source.holds()) == ([], [], ["file"])


def test_objects_that_turn_up_under_a_new_type_count(world):
    def records(kind):
        return [thing(kind, "www", {"id": "372e67954025e0ba6aaa6d586b9e0b59", "name": "www"})]

    source = emptied(world, records("cloudflare_record"), "delete")
    assert [alert["action"] for alert in imported(world, records("cloudflare_dns_record"))] == ["undone"]
    assert (source.head(), source.holds()) == (None, [])
