"""A run with no lock reads a restore, a person undoes that, and the run then writes the objects back."""

import json
from contextlib import contextmanager

import pytest

from tests.support.cli import data, follow, redeploy, run, watching
from tests.support.crashes import Stopped
from tests.support.incidents import held, open_ids, undone
from tests.support.world import FOREIGN, at, state
from tfstate_guard.settings import VISIBILITY_SECONDS

FORGETS = pytest.mark.parametrize(
    "forget",
    [lambda key: key.run(state([], 6)), lambda key: key.delete(), lambda key: key.copy_over(b"")],
    ids=["an empty state", "a delete", "zero bytes"],
)
BOTH = ["aws_iam_role.app", "aws_iam_role.ci"]


@FORGETS
@pytest.mark.parametrize("locking", ["file", "table", "none"])
def test_it_is_held_and_release_names_only_what_came_back(world, forget, locking):
    key, roles, snapshot = undone(world, forget, locking)
    key.save(state([*roles, *world.roles("new")], json.loads(snapshot)["serial"]))

    (alert,) = key.look()

    assert (alert["action"], alert["next"][0]) == ("held", "tfstate-guard fix")
    assert key.holds() == ["entry" if locking == "none" else locking]
    assert [(f["kind"], f["address"]) for f in alert["findings"]] == [("written-back", each) for each in BOTH]
    assert not any("tfstate-guard restore" in lock["Info"] for lock in key.locks().values())
    assert data("release", key.address, "--yes")["at_risk"] == BOTH
    assert (key.look(), key.holds(), open_ids(world), len(key.ids())) == ([], [], [], 3)


def test_every_command_that_needs_no_folder_runs(world):
    key, _, snapshot = undone(world)
    key.save(snapshot)
    (alert,) = key.look()
    for number in range(len(alert["next"]) - 1):
        follow(alert, number)
    assert (key.holds(), open_ids(world)) == ([], [])


def test_in_alert_mode_it_only_warns(world):
    key, _, snapshot = undone(world)
    redeploy(world, mode="alert")
    key.save(snapshot)
    (alert,) = key.look()
    assert (alert["severity"], alert["next"][0], key.holds()) == ("warning", "tfstate-guard fix", [])


@FORGETS
def test_importing_them_again_is_quiet(world, forget):
    key, roles, _ = undone(world, forget)
    kept = json.loads(key.head()) if key.head() else {"serial": 0, "lineage": FOREIGN}
    key.run(state(roles, kept["serial"] + 1, kept["lineage"]))
    assert (key.look(), key.holds()) == ([], [])


@FORGETS
@pytest.mark.parametrize("how", ["state-push", "migration destination state", "allow", "days later"])
def test_bringing_them_back_on_purpose_is_not_held(world, forget, how):
    key, _, snapshot = undone(world, forget)
    if how == "allow":
        data("allow", key.address, "--yes")
    world.later(2 * 86400 if how == "days later" else 2)
    key.save(snapshot) if how in ("allow", "days later") else key.run(snapshot, operation=how)
    assert ([f for alert in key.look() for f in alert["findings"]], key.holds()) == ([], [])


def test_a_run_that_writes_the_state_again_after_a_mere_delete_is_not_held(world):
    roles = world.roles("app")
    key = world.tracking(roles)
    key.delete()
    key.save(state(roles, 6))
    assert ([alert["action"] for alert in key.look()], key.holds()) == (["none"], [])


def test_a_persons_delete_of_a_restore_is_no_undo(world):
    roles = world.roles("app")
    key = world.tracking(roles, locking="table")
    key.delete()
    key.look()
    data("release", key.address, "--yes")
    key.delete()
    key.look()
    key.run(state(roles, 7), operation="state-push")
    assert (key.look(), key.holds()) == ([], [])


def test_an_undos_delete_marker_that_was_removed_stops_no_check(world):
    key, _, snapshot = undone(world, lambda key: key.delete())
    (marker, *_) = key.s3.list_object_versions(Bucket=world.bucket, Prefix=key.name)["DeleteMarkers"]
    key.s3.delete_object(**key.where, VersionId=marker["VersionId"])
    key.save(snapshot)
    key.look()
    assert world.deployment.ledger.keys.record(key.name).cursor.id == key.written[-1]
    assert marker["VersionId"] not in [params.get("VersionIdMarker") for _, params in world.calls]


def take_back(key, how):
    """`restore` goes back to the emptied version, and writes as `fix` does."""
    return [how, key.address, "--yes", *([f"--version={key.written[1]}"] if how == "restore" else [])]


@contextmanager
def written_over(key, before="GetObject"):
    """By a run that has read the current version, just after the next one and before such a call."""
    head = key.head()

    def write_back(operation, _):
        if operation == before and len(key.guard_writes()) > writes and not done:
            done.append(key.save(next_snapshot(head)))

    writes, done = len(key.guard_writes()), []
    with watching(write_back):
        yield


def next_snapshot(data, *added):
    read = json.loads(data)
    resources = read["resources"] + json.loads(state(added, 0))["resources"]
    return json.dumps(read | {"serial": read["serial"] + 1, "resources": resources}).encode()


@pytest.mark.parametrize("how", ["undo", "restore"])
@pytest.mark.parametrize(("locking", "before"), [("file", "GetObject"), ("table", "PutItem")])
@pytest.mark.parametrize("then", ["release", "undo"])
def test_a_decision_that_is_written_over_before_it_unlocks_keeps_the_hold(world, how, locking, before, then):
    key, restore = held(world, locking=locking)
    came_back = [each["address"] for each in restore["departed"]]

    with written_over(key, before):
        assert "the hold stays" in run(*take_back(key, how), status=2).stderr

    assert (key.holds(), open_ids(world)) == ([locking], [restore["id"]])
    assert [each["kind"] for alert in key.look() for each in alert["findings"]] == ["written-back"]
    key.save(next_snapshot(key.head(), *world.roles("new")))
    assert data(then, key.address, "--yes")["at_risk"] == (came_back if then == "release" else [])
    assert (key.look(), key.holds(), open_ids(world)) == ([], [], [])
    assert ("new" in key.ids(), len(key.ids())) == (True, 2 if then == "release" else 1)


def test_it_then_warns_of_the_file_that_it_has_set_aside(world, tmp_path):
    key, _ = held(world)
    (name,), restored = key.ids(), key.guard_writes()[0]
    key.save(state([at(name, *world.roles("twin"))], 8))
    words = ["restore", key.address, f"--version={restored}", "--missing", f"--duplicates={tmp_path / 'd'}"]

    with written_over(key):
        assert "Destroy nothing that" in run(*words, "--yes", status=2).stderr

    assert (key.ids(), key.holds()) == (["twin"], ["file"])


@pytest.mark.parametrize("was_held", [True, False])
@pytest.mark.parametrize(("locking", "hold"), [("file", "file"), ("none", "entry")])
def test_what_a_restore_by_hand_took_out_counts_only_if_that_ended_a_hold(world, was_held, locking, hold):
    roles = world.roles("app")
    key = world.tracking(roles, locking=locking)
    key.run(state([], 6))
    assert key.look()[0]["held"]
    if not was_held:
        data("release", key.address, "--yes")
    data(*take_back(key, "restore"))
    world.later(2)
    key.save(state(roles, 6))

    kinds = [each["kind"] for alert in key.look() for each in alert["findings"]]

    assert (kinds, key.holds()) == (["written-back"] * was_held, [hold] * was_held)
    if was_held:
        assert data("release", key.address, "--yes")["at_risk"] == ["aws_iam_role.app"]


def stop_before_it_finishes(key, *words):
    """The command's process is killed once its write has taken effect."""
    writes, made = len(key.guard_writes()), []

    def is_dead(operation, params):
        if ("PutObject", key.name) in made:
            raise Stopped
        made.append((operation, params.get("Key")))

    with watching(is_dead), pytest.raises(Stopped):
        run(*words)
    assert len(key.guard_writes()) == writes + 1
    key.world.later(VISIBILITY_SECONDS)


@pytest.mark.parametrize(("locking", "hold"), [("file", "file"), ("none", "entry")])
def test_a_restore_by_hand_that_the_guard_has_to_finish_counts_too(world, locking, hold):
    roles = world.roles("app")
    key = world.tracking(roles, locking=locking)
    key.run(state([], 6))
    key.look()
    stop_before_it_finishes(key, *take_back(key, "restore"))
    key.look()
    assert key.holds() == []
    key.save(state(roles, 6))

    kinds = [each["kind"] for alert in key.look() for each in alert["findings"]]

    assert (kinds, key.holds()) == (["written-back"], [hold])


def test_undo_takes_back_the_guards_restore_too_if_one_by_hand_has_left_the_hold(world):
    key, _ = held(world)
    key.save(next_snapshot(key.head(), *world.roles("new")))
    key.look()
    stop_before_it_finishes(key, *take_back(key, "restore"))

    assert data("undo", key.address, "--yes")["at_risk"] == ["aws_iam_role.new"]

    assert (key.ids(), key.holds()) == (["new"], [])
