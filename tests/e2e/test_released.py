"""Commands and guards are upgraded at different times. They work together, or say which to upgrade."""

import dataclasses
import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from tests.e2e.installed import FIRST_RELEASE, SECOND_RELEASE
from tests.e2e.two_versions import Project, Team, install_commit
from tfstate_guard.settings import SETTINGS_FORMAT, parameter_name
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
def first(tmp_path_factory):
    return install_commit(tmp_path_factory.mktemp("first"), FIRST_RELEASE)


@pytest.fixture(scope="module")
def second(tmp_path_factory):
    return install_commit(tmp_path_factory.mktemp("second"), SECOND_RELEASE)


@pytest.fixture(params=["first", "second"])
def released(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def sandbox(aws):
    """The released guard finds no lock table by itself."""
    made = provision(aws)
    return dataclasses.replace(made, settings=replace(made.settings, lock_tables=(made.lock_table,)))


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


def inspect(team, guard, projects):
    command, wiped, forgotten = partial(team.command, CURRENT), projects[3], projects[1]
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
    assert counts == [4, 3, 3, 1]
    page = (team.folder / command("report", team.address)["path"]).read_text()
    # An open incident shows twice: at the top, and in its state's history.
    assert page.count("· recorded ·") == len(projects) + len(status["open"])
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


def store_settings(team, **marks):
    """A guard is deployed with its settings. Only these fields show which release wrote them."""
    settings = msgspec.to_builtins(team.sandbox.settings)
    stored = json.dumps({name: settings[name] for name in settings.keys() - {"format"}} | marks)
    team.aws("ssm").put_parameter(
        Name=parameter_name(team.bucket), Type="String", Value=stored, Overwrite=True
    )


def test_the_commands_work_with_the_guard_of_the_second_release(team, second):
    guard, command = second, partial(team.command, CURRENT)
    store_settings(team, journals=True)
    deleted, forgotten, stale, wiped = projects = four_mishaps(team, guard)
    assert outcomes(team.serve(guard)) == list(incidents(guard).items())

    inspect(team, guard, projects)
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
        ("forgotten", ("lost", "repaired", True)),
        ("stale", ("lost", "restored", False)),
    ]
    assert [project.tracks() for project in (deleted, forgotten, stale, wiped)] == ["ab", "b", "a", ""]


def test_the_guard_takes_over_from_the_released_one_and_repeats_nothing(team, released):
    # The tests share a table. One that only the first release has worked on lacks this note.
    note = {"pk": {"S": "bucket"}, "sk": {"S": "note#statuses"}}
    team.aws("dynamodb").delete_item(TableName=team.sandbox.settings.ledger_table, Key=note)
    store_settings(team, journals=True)
    _, forgotten, stale, wiped = projects = four_mishaps(team, released)
    assert outcomes(team.serve(released)) == list(incidents(released).items())
    written = team.versions()

    store_settings(team, format=SETTINGS_FORMAT)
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


def test_the_commands_of_the_second_release_ask_for_their_upgrade_and_change_nothing(team, second):
    store_settings(team, format=SETTINGS_FORMAT)
    *_, wiped = four_mishaps(team, CURRENT)
    team.serve(CURRENT)
    written = team.versions()

    for verb in ("undo", "release"):
        words = [second / "tfstate-guard", verb, wiped.address, "--yes"]
        answer = subprocess.run(words, capture_output=True, text=True, check=False)
        assert (answer.returncode, "upgrade" in answer.stderr.lower()) == (2, True), answer.stderr

    assert (team.versions(), wiped.locked()) == (written, True)


def test_the_commands_work_while_alerts_are_undelivered(team):
    sns, topic = team.aws("sns"), team.sandbox.settings.text_topic_arn
    store_settings(team, format=SETTINGS_FORMAT)
    projects = four_mishaps(team, CURRENT)
    sns.delete_topic(TopicArn=topic)
    try:
        team.serve(CURRENT, may_fail=True)
        inspect(team, CURRENT, projects)
        decide(partial(team.command, CURRENT), projects)
    finally:
        sns.create_topic(Name=topic.rpartition(":")[2])

    written = team.versions()
    team.serve(CURRENT, sweep=True)
    assert team.versions() == written
