"""Advice on states that `restore` can't merge: encrypted ones, and those from before Terraform 0.12."""

import json
import shlex

import pytest

from tests.support.cli import data, explicit, offered, redeploy, restores, run
from tests.support.world import FOREIGN, LINEAGE, encrypted, legacy, state

ARN = "arn:aws:iam::123456789012:role/"
# The good version, an emptied one, and one with later work.
KINDS = pytest.mark.parametrize(
    ("good", "emptied", "later"),
    [
        (encrypted(9000, 5), encrypted(100, 1), encrypted(9900, 7)),
        (legacy(5), legacy(1, []), legacy(7, ["new"])),
    ],
    ids=["encrypted", "format 3"],
)
LOSSES = pytest.mark.parametrize("loss", ["corrupt", "emptied", "deleted"])


def with_roles(serial, roles):
    primaries = {f"aws_iam_role.{n}": {"id": n, "attributes": {"name": n, "arn": ARN + n}} for n in roles}
    resources = {name: {"type": "aws_iam_role", "primary": each} for name, each in primaries.items()}
    return json.dumps(
        json.loads(legacy(serial)) | {"modules": [{"path": ["root"], "resources": resources}]}
    ).encode()


def lose(world, good, loss, emptied):
    redeploy(world, mode="alert")
    key = world.key()
    key.run(good)
    assert key.look() == []
    key.delete() if loss == "deleted" else key.copy_over(b"{" if loss == "corrupt" else emptied)
    return key


@KINDS
@LOSSES
@pytest.mark.parametrize("judged", ["before", "after"])
def test_no_restore_is_offered_over_later_work(world, good, emptied, later, loss, judged):
    key = lose(world, good, loss, emptied)
    alerts = key.look() if judged == "before" else []
    key.run(later.replace(LINEAGE.encode(), FOREIGN.encode()) if loss == "deleted" else later)
    later = key.head()
    alert, *_ = alerts + key.look()

    advice = offered(key, alert) + [explicit(alert)] * (judged == "after")

    assert [restores(commands) for commands in advice] == [[]] * len(advice)
    assert "only a whole version" in " ".join(alert["notes"])
    for command in advice[0]:
        run(*shlex.split(command)[1:], typing="y\n")
    assert key.head() == later


@KINDS
@LOSSES
def test_with_no_later_work_the_whole_version_goes_back(world, good, emptied, later, loss):
    key = lose(world, good, loss, emptied)
    [alert] = key.look()

    [words] = restores(explicit(alert))
    assert [restores(commands) for commands in offered(key, alert)] == [[words]] * 2
    run(*words, "--yes")

    key.look()
    assert data("status", key.address)["open"] == []


@pytest.mark.parametrize("then", [encrypted(100, 6), encrypted(9900, 1, FOREIGN)], ids=["empty", "foreign"])
def test_an_empty_or_foreign_encrypted_state_is_no_work_to_keep(world, then):
    key = lose(world, good := encrypted(9000, 5), "corrupt", None)
    key.run(then)

    alert, *_ = key.look()
    [words] = restores(explicit(alert))
    assert [restores(commands) for commands in offered(key, alert)] == [[words]] * 2
    run(*words, "--yes")

    assert key.head() == good


@pytest.mark.parametrize(
    ("first", "offers"), [(encrypted(9900, 1, FOREIGN), 1), (encrypted(100, 1, FOREIGN), 0)]
)
def test_another_lineage_is_work_to_keep_only_if_it_began_empty_at_this_key(world, first, offers):
    key = lose(world, encrypted(9000, 5), "emptied", first)
    key.run(encrypted(9990, 2, FOREIGN))
    alert, *_ = key.look()
    assert [len(restores(each)) for each in (explicit(alert), *offered(key, alert))] == [offers] * 3


@pytest.mark.parametrize("partial_loss", ["alert", "hold"])
def test_part_of_an_old_state_comes_back_with_the_whole_version(world, partial_loss):
    redeploy(world, partial_loss=partial_loss)
    names, key = ["a", "b", "c"], world.key()
    world.roles(*names)
    key.run(with_roles(5, names))
    key.look()
    key.run(with_roles(6, names[1:]))
    [alert] = key.look()

    [words] = restores(explicit(alert))
    infos = [lock["Info"] for lock in key.locks().values()]
    assert [f"{shlex.join(words)} -- If" in info for info in infos] == [True] * (partial_loss == "hold")
    run(*words, "--yes")

    assert key.head() == with_roles(7, names)


@pytest.mark.parametrize("arrives", ["in the same run", "in a later run"])
def test_the_lock_offers_no_whole_version_over_what_has_arrived(world, arrives):
    redeploy(world, partial_loss="hold")
    key = world.key()
    world.roles("a", "b", "c", "new")
    key.run(with_roles(5, ["a", "b", "c"]))
    key.look()
    if arrives == "in a later run":
        key.run(with_roles(6, ["b", "c"]))
    key.run(later := with_roles(7, ["b", "c", "new"]))
    key.look()

    [info] = [lock["Info"] for lock in key.locks().values()]
    run(*shlex.split(info.partition("accident, run: ")[2].partition(" -- ")[0])[1:], typing="y\n")

    assert key.head() == later


def test_an_edit_by_hand_does_not_hide_the_runs_before_it(world):
    key = lose(world, encrypted(9000, 5), "deleted", None)
    key.run(encrypted(9900, 1, FOREIGN))
    key.copy_over(encrypted(9900, 2, FOREIGN))
    alert, *_ = key.look()
    assert [restores(each) for each in (explicit(alert), *offered(key, alert))] == [[]] * 3


def test_a_lineage_that_another_key_has_is_no_work_though_it_came_empty(world):
    (owner := world.key("other/terraform.tfstate")).run(encrypted(9900, 1, FOREIGN))
    owner.look()
    key = lose(world, good := encrypted(9000, 5), "emptied", encrypted(100, 1, FOREIGN))
    key.run(encrypted(9990, 2, FOREIGN))
    alert, *_ = key.look()

    [words] = restores(explicit(alert))
    assert [restores(commands) for commands in offered(key, alert)] == [[words]] * 2
    run(*words, "--yes")

    assert key.head() == good


def test_a_plain_foreign_state_that_goes_on_is_no_work_to_keep(world):
    theirs = world.roles("theirs")
    key = lose(world, good := encrypted(9000, 5), "emptied", state(theirs, 1, FOREIGN))
    key.run(state(theirs, 2, FOREIGN))
    alert, *_ = key.look()

    [words] = restores(explicit(alert))
    assert [restores(commands) for commands in offered(key, alert)] == [[words]] * 2
    run(*words, "--yes")

    assert key.head() == good


def test_no_merge_is_offered_into_an_old_state_that_was_copied_over(world):
    redeploy(world, mode="alert")
    key = world.tracking(world.roles("a", "b"))
    world.roles("new")
    key.run(with_roles(6, ["b", "new"]))
    [alert] = key.look()
    assert [restores(each) for each in (explicit(alert), *offered(key, alert))] == [[]] * 3


@pytest.mark.parametrize("later", [encrypted(9900, 7), legacy(7, ["new"])], ids=["encrypted", "format 3"])
@pytest.mark.parametrize("judged", ["before", "after"])
def test_no_merge_is_offered_into_a_state_that_has_since_changed_its_form(world, judged, later):
    key = lose(world, state(world.roles("app"), 5), "corrupt", None)
    alerts = key.look() if judged == "before" else []
    key.run(later)
    alert, *_ = alerts + key.look()

    advice = offered(key, alert) + [explicit(alert)] * (judged == "after")

    assert all(advice)
    assert [restores(commands) for commands in advice] == [[]] * len(advice)


def test_an_alert_with_no_loss_to_restore_says_nothing_of_it(world):
    key = world.key()
    key.run(encrypted(9000, 5))
    key.look()
    key.run(encrypted(3000, 6))
    [alert] = key.look()
    assert (alert["verdict"], "whole version" in " ".join(alert["notes"])) == ("unverified", False)
