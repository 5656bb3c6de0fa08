"""A team's commands and its guard are upgraded at different times, so each must work with the other's."""

import dataclasses
import json
import sys
from functools import partial
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from tests.e2e.installed import RELEASED
from tests.e2e.two_versions import Project, Team, install_commit
from tfstate_guard.settings import parameter_name
from tfstate_guard_cli.sandbox.provision import provision

pytestmark = [pytest.mark.e2e, pytest.mark.release]

CURRENT = Path(sys.executable).parent


def incidents(guard):
    """By key: the verdict, the action, and whether it is held. The released guard holds no deleted state."""
    return {
        "deleted": ("lost", "restored", guard is CURRENT),
        "forgotten": ("forgotten", "none", False),
        "stale": ("lost", "restored", True),
        "wiped": ("lost", "restored", True),
    }


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    return install_commit(tmp_path_factory.mktemp("released"), RELEASED)


@pytest.fixture(scope="module")
def sandbox(aws):
    """The released guard finds no lock table by itself."""
    made = provision(aws)
    made = dataclasses.replace(made, settings=replace(made.settings, lock_tables=(made.lock_table,)))
    stored = msgspec.json.encode(made.settings).decode()
    aws("ssm").put_parameter(
        Name=parameter_name(made.settings.bucket), Type="String", Value=stored, Overwrite=True
    )
    return made


@pytest.fixture
def team(aws, sandbox, tmp_path):
    return Team(aws, sandbox, tmp_path)


def outcomes(alerts):
    return [(Path(a["key"]).name, (a["verdict"], a["action"], a["held"])) for a in alerts]


def four_mishaps(team, guard):
    """The guard has seen the states, and has yet to see what then happened to them."""
    projects = [Project(team, name, lock="table" if name == "stale" else "file") for name in incidents(guard)]
    assert team.serve(guard) == []
    deleted, forgotten, stale, wiped = projects
    deleted.delete()
    forgotten.run("a", operation="state-rm")
    stale.run("a", serial=4)
    wiped.run("")
    return projects


def inspect(team, guard, commands, projects):
    command, wiped, forgotten = partial(team.command, commands), projects[3], projects[1]
    status = command("status", team.address)
    assert [(s["objects"], bool(s["hold"])) for s in status["states"]] == [
        (2, guard is CURRENT),
        (1, False),
        (2, True),
        (2, True),
    ]
    assert [alert["key"] for alert in status["open"]] == [p.key for p in projects[guard is not CURRENT :]]

    restore, loss, _ = command("history", wiped.address)["versions"]
    assert restore["guard_write"] == "restore"
    assert [loss["verdict"][field] for field in ("rule", "action", "recorded")] == ["wipe", "restored", True]
    shown = command("show", f"s3://{team.bucket}", loss["verdict"]["incident"])
    assert (shown["recorded"], shown["open"], shown["alert"]["counts"]["alive"]) == (True, True, 2)

    summary = command("backtest", team.address)["summary"]
    counts = [summary[field] for field in ("states", "restores", "holds", "warnings")]
    assert counts == [4, 3, 3 if commands is CURRENT else 2, 1]
    page = (team.folder / command("report", team.address)["path"]).read_text()
    # This version shows an open incident twice: at the top, and in its state's history.
    assert page.count("· recorded ·") in (len(projects), len(projects) + len(status["open"]))
    (leftover,) = command("audit", forgotten.address)["departed"]
    assert (leftover["address"], leftover["status"]) == ("aws_iam_role.b", "alive")


def decide(command, projects):
    deleted, forgotten, stale, wiped = projects
    if deleted.locked():
        assert command("release", deleted.address, "--yes")["released"]
    assert command("release", wiped.address, "--yes")["released"]
    assert command("undo", stale.address, "--yes")["undone"]
    last_good = command("restore", forgotten.address, "--last-good", "--yes")
    assert [plan["outcome"] for plan in last_good["keys"]] == ["restored"]
    assert [project.tracks() for project in projects] == ["ab", "ab", "a", "ab"]
    assert not any(project.locked() for project in projects)


@pytest.mark.parametrize("older", ["commands", "guard"])
def test_the_commands_of_one_version_work_with_the_guard_of_the_other(team, released, older):
    guard, commands = (released, CURRENT) if older == "guard" else (CURRENT, released)
    command = partial(team.command, commands)
    # A guard is deployed with its settings, and the released one's say nothing of journals.
    stored = msgspec.json.encode(replace(team.sandbox.settings, journals=guard is CURRENT)).decode()
    team.aws("ssm").put_parameter(
        Name=parameter_name(team.bucket), Type="String", Value=stored, Overwrite=True
    )
    deleted, forgotten, stale, wiped = projects = four_mishaps(team, guard)
    assert outcomes(team.serve(guard)) == list(incidents(guard).items())

    inspect(team, guard, commands, projects)
    team.drop_delayed_events()
    checks = command("doctor", f"s3://{team.bucket}")["checks"]
    # No Lambda reads the sandbox's queue, and nobody gets its alarms.
    assert {c["check"] for c in checks if c["status"] != "ok"} == {"function", "subscriptions"}

    decide(command, projects)
    written = team.versions()
    assert team.serve(guard, sweep=True) == []
    assert team.versions() == written

    command("allow", wiped.address, "--yes")
    wiped.run("")
    (team.folder / "plan.json").write_text(json.dumps(forgotten.plan_to_forget("a")))
    command("expect", forgotten.address, "plan.json")
    forgotten.run("")
    stale.delete()
    assert outcomes(team.serve(guard)) == [
        ("forgotten", ("lost", "repaired", older == "commands")),
        ("stale", ("lost", "restored", older == "commands")),
    ]
    assert [project.tracks() for project in (deleted, forgotten, stale, wiped)] == ["ab", "b", "a", ""]


def test_the_guard_takes_over_from_the_released_one_and_repeats_nothing(team, released):
    _, forgotten, stale, wiped = projects = four_mishaps(team, released)
    assert outcomes(team.serve(released)) == list(incidents(released).items())
    written = team.versions()

    for project in projects:
        team.repeat_event(project.key)
    assert team.serve(CURRENT, sweep=True) == []
    assert team.versions() == written
    assert stale.locked()
    assert wiped.locked()
    ledger = team.aws("dynamodb").scan(TableName=team.sandbox.settings.ledger_table)["Items"]
    assert {f"index#key#{project.key}" for project in projects} <= {item["pk"]["S"] for item in ledger}
    opened = team.command(CURRENT, "status", team.address)["open"]
    assert [alert["key"] for alert in opened] == [forgotten.key, stale.key, wiped.key]

    forgotten.delete()
    assert outcomes(team.serve(CURRENT)) == [("forgotten", ("lost", "restored", True))]
    assert forgotten.tracks() == "a"


def test_the_released_commands_work_while_alerts_are_undelivered(team, released):
    command, sns, topic = (
        partial(team.command, released),
        team.aws("sns"),
        team.sandbox.settings.text_topic_arn,
    )
    projects = four_mishaps(team, CURRENT)
    sns.delete_topic(TopicArn=topic)
    try:
        team.serve(CURRENT, may_fail=True)
        inspect(team, CURRENT, released, projects)
        decide(command, projects)
    finally:
        sns.create_topic(Name=topic.rpartition(":")[2])

    written = team.versions()
    team.serve(CURRENT, sweep=True)
    assert team.versions() == written
