"""Wherever a forget may have been meant, people get both commands, and are told what an apply may destroy."""

import html
import shlex

import pytest

from tests.support.cli import cli, data, explicit, intercept, run
from tests.support.world import FOREIGN, encrypted, state, unprobeable


def forget(world, how, locking="file", **settings):
    world.configure(**settings)
    roles = world.roles("a", "b")
    key = world.tracking(roles, locking=locking)
    {
        "state rm": lambda: key.run(state(roles[1:], 6), operation="state-rm"),
        "removed": lambda: key.run(state(roles[1:], 6)),
        "removed all": lambda: key.run(state([], 6)),
        "delete": key.delete,
    }[how]()
    [key.alert] = key.look()
    return key


# How it was forgotten, the settings; then the commands for an accident and for a change that was meant.
CASES = {
    "state rm": ("state rm", {}, "restore", "resolve"),
    "a removed block": ("removed", {}, "restore", "resolve"),
    "held": ("removed", {"partial_loss": "hold"}, "restore", "release"),
    "repaired": ("removed", {"partial_loss": "restore"}, "release", "undo"),
    "restored": ("removed all", {}, "release", "undo"),
    "deleted": ("delete", {}, "release", "undo"),
    "alert mode": ("delete", {"mode": "alert"}, "restore", "resolve"),
}


@pytest.mark.parametrize(("how", "settings", "accident", "meant"), CASES.values(), ids=CASES)
def test_every_view_has_both_commands_with_what_follows(world, tmp_path, how, settings, accident, meant):
    inbox = world.inbox()
    key = forget(world, how, **settings)
    ways = key.alert["ways"]
    assert {way: each["command"].split()[1] for way, each in ways.items()} == {
        "accident": accident,
        "meant": meant,
    }
    assert "DESTROYS" in ways["accident"]["advice"]

    run("report", f"s3://{world.bucket}", "--output", tmp_path / "report.html")
    views = {
        "mail": world.drain(inbox)[0]["Message"].partition("Other commands:")[0],
        "status": run("status", key.address).stdout,
        "show": run("show", f"s3://{world.bucket}", key.alert["id"]).stdout.partition("Other commands:")[0],
        "report": html.unescape((tmp_path / "report.html").read_text().partition("other command")[0]),
    }
    for name, view in views.items():
        assert all(each["advice"] in view and each["command"] in view for each in ways.values()), name


@pytest.mark.parametrize("locking", ["table", "none"])
@pytest.mark.parametrize("way", ["accident", "meant"])
@pytest.mark.parametrize("case", [case for case in CASES if case != "state rm"])
def test_each_command_ends_the_incident_its_way(world, case, way, locking):
    key = forget(world, CASES[case][0], locking, **CASES[case][1])
    asked = run(*shlex.split(key.alert["ways"][way]["command"])[1:], typing="y\n").stderr
    tracked = "a" in (key.ids() if key.head() else ())
    assert (tracked, "DESTROY" in asked and "aws_iam_role.a" in asked) == (way == "accident",) * 2
    assert (key.look(), key.holds(), data("status", f"s3://{world.bucket}")["open"]) == ([], [], [])


def test_the_reversal_of_a_state_rm_is_not_what_is_recommended(world):
    alert = forget(world, "state rm").alert
    assert explicit(alert)[0] == alert["ways"]["meant"]["command"]


@pytest.mark.parametrize(("typed", "status"), [("", 2), ("\n", 1), (" \n", 1)])
@pytest.mark.parametrize("command", ["release", "undo", "allow", "resolve", "restore"])
def test_no_command_takes_empty_input_for_a_yes(world, command, typed, status):
    key = forget(world, "state rm" if command in ("resolve", "restore") else "removed all")
    before = key.head(), key.holds(), world.ledger()
    flags = {"resolve": ["--note=x"], "restore": ["--last-good"]}.get(command, [])
    assert cli(command, key.address, *flags, typing=typed).exit_code == status
    assert (key.head(), key.holds(), world.ledger()) == before


@pytest.mark.parametrize("locking", ["file", "none"])
def test_release_names_only_what_came_back(world, locking):
    key = forget(world, "removed", locking, partial_loss="restore")
    assert data("release", key.address, "--dry-run")["at_risk"] == ["aws_iam_role.a"]
    assert data("release", f"s3://{world.bucket}/")["keys"][0]["at_risk"] == ["aws_iam_role.a"]


@pytest.mark.parametrize("command", ["release", "restore"])
def test_however_many_there_are(world, command):
    world.configure(mode="restore" if command == "release" else "alert")
    key = world.tracking(unprobeable(70))
    key.delete()
    key.look()
    asked = cli(command, key.address, *["--last-good"] * (command == "restore"), typing="n\n").stderr
    assert {f"google_compute_instance.vm{number}" for number in range(70)} <= set(asked.split())


def test_release_says_so_if_it_cannot_name_them(world):
    key = world.key()
    key.run(encrypted(9000, 5))
    key.look()
    key.delete()
    key.look()
    assert "can't be listed" in cli("release", key.address, typing="n\n").stderr
    assert data("release", key.address, "--dry-run")["at_risk_unlisted"]


@pytest.fixture
def repaired_twice(world):
    world.configure(partial_loss="restore")
    roles = world.roles("a", "b", "c")
    key = world.tracking([*roles, *unprobeable(1)])
    key.run(state([*roles, *unprobeable(1)], 6, url="x"))
    key.run(state([*roles[1:], *unprobeable(1)], 7))
    assert key.look()[0]["held"]
    key.save(state([*roles[:2], *unprobeable(1)], 9))  # With -lock=false.
    assert key.look()[0]["held"]
    return key


def test_a_restore_by_hand_names_what_the_hold_that_it_ends_had_kept_safe(repaired_twice):
    key = repaired_twice
    [plan] = data("restore", key.address, f"--version={key.written[1]}", "--only=output.url")["keys"]
    assert sorted(plan["at_risk"]) == ["aws_iam_role.a", "aws_iam_role.c"]


def test_undo_takes_back_every_restore_under_the_hold(repaired_twice):
    key = repaired_twice
    assert data("undo", key.address)["at_risk"] == []
    assert (key.ids(), key.holds(), key.look(), data("status", key.address)["open"]) == (
        ["b", "vm-0"],
        [],
        [],
        [],
    )


@pytest.mark.parametrize("locking", ["table", "none"])
def test_undo_does_not_bring_back_a_corruption_that_followed_the_forget(world, locking):
    key = forget(world, "removed all", locking)
    key.copy_over(b"{")
    assert key.look()[0]["held"]
    run(*shlex.split(key.alert["ways"]["meant"]["command"])[1:], "--yes")
    assert (key.ids(), key.holds(), key.look(), data("status", key.address)["open"]) == ([], [], [], [])


def test_undo_ends_the_hold_on_a_state_that_was_deleted_once_more(world):
    key = forget(world, "delete")
    key.delete()
    [again] = key.look()
    run("undo", key.address, "--yes")
    assert (key.head(), key.holds()) == (None, [])
    assert [alert["id"] for alert in data("status", f"s3://{world.bucket}")["open"]] == [again["id"]]


def test_the_undo_for_all_holds_spares_a_restore_that_was_released(world):
    keys = [world.tracking(unprobeable(1, name), f"p/{name}") for name in "abc"]
    for key in keys:
        key.delete()
        key.look()
    run("release", keys[2].address, "--yes")
    said = run("status", f"s3://{world.bucket}").stdout.partition("For all 2 holds")[2]
    run(*next(shlex.split(line)[1:] for line in said.splitlines() if "tfstate-guard undo" in line), "--yes")
    assert [key.head() is None for key in keys] == [True, True, False]


def test_the_json_of_a_restore_has_what_comes_back(world):
    key = forget(world, "state rm")
    [plan] = data("restore", key.address, "--last-good", "--dry-run")["keys"]
    assert (plan["at_risk"], plan["at_risk_unlisted"]) == (["aws_iam_role.a"], False)


def test_undo_names_the_strangers_that_it_brings_back(world):
    key = world.tracking(unprobeable(1))
    key.run(state(unprobeable(1, "new"), 1, FOREIGN))
    key.look()
    assert data("undo", key.address)["at_risk"] == ["google_compute_instance.new0"]


def test_a_yes_does_not_cover_what_came_back_after_the_question(world, monkeypatch):
    key = forget(world, "removed", partial_loss="hold")

    def wipe_and_restore():
        key.save(state([], 7))
        assert key.look()[0]["action"] == "restored"

    intercept(monkeypatch, "UpdateItem", wipe_and_restore, once=True)
    assert "a newer version has just arrived" in run("release", key.address, status=2, typing="y\n").stderr
    assert key.holds() == ["file"]


@pytest.mark.parametrize(("count", "action"), [(50, "restored"), (3, "none")])
def test_a_guess_names_a_real_destroy_as_a_cause(world, count, action):
    key = world.tracking(unprobeable(count))
    key.run(state([], 6))
    [alert] = key.look()
    assert (alert["action"], "destroyed objects would look the same" in alert["reason"]) == (action, True)
    assert ("real destroy" in alert["ways"]["meant"]["advice"]) == (action == "restored")


def test_what_aws_has_shown_alive_is_no_guess(world):
    alert = forget(world, "removed all").alert
    assert "really have been destroyed" not in alert["reason"]
    assert "real destroy" not in alert["ways"]["meant"]["advice"]
