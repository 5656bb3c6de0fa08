"""One account of each kind of incident, wherever it is read. After a change of wording, run this with
REWRITE_SNAPSHOTS=1, and read the difference as a stranger would."""

import html
import os
import re
from pathlib import Path

import pytest

from tests.accounts.kinds import KINDS, forgotten, wiped
from tests.support.cli import erase_guard, run
from tests.support.world import state, unprobeable
from tfstate_guard import chat
from tfstate_guard.problems.problem import KINDS as PROBLEMS
from tfstate_guard.rules.verdict import RULES

SNAPSHOTS = Path(__file__).with_name("snapshots")
HEADINGS = ["What happened:", "What the guard did:", "How things stand now:"]
_CHANGING = {
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}": "VERSION",
    r"\b[0-9a-f]{32}\b": "DIGEST",
    r"\b[0-9a-f]{16}\b|(?<=imports-)[0-9a-f]{8}": "ID",
    r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d": "TIME",
}


def assert_as_stored(name, text):
    for pattern, word in _CHANGING.items():
        text = re.sub(pattern, word, text)
    if os.environ.get("REWRITE_SNAPSHOTS"):
        (SNAPSHOTS / f"{name}.txt").write_text(text, encoding="utf-8")
    assert text == (SNAPSHOTS / f"{name}.txt").read_text(encoding="utf-8")


def sentences_in(mail):
    """Of the account, with its commands."""
    paragraphs = [paragraph.splitlines() for paragraph in mail.split("\n\n")[1:]]
    headings = [lines[0] for lines in paragraphs]
    assert headings[:3] == HEADINGS
    told = paragraphs[: headings.index("What to run:") + 1]
    return [line.lstrip(" #").removesuffix(":") for lines in told for line in lines]


def mail_of(world, scenario):
    inbox = world.inbox()
    alert = scenario(world)
    return alert, next(mail for mail in reversed(world.drain(inbox)) if alert["id"] in mail["Message"])


@pytest.mark.parametrize("name", KINDS)
def test_the_mail_is_as_stored(world, name):
    _, mail = mail_of(world, KINDS[name])
    assert_as_stored(name, f"Subject: {mail['Subject']}\n\n{mail['Message']}")


def test_every_rule_and_every_problem_has_a_snapshot():
    stored = "".join((SNAPSHOTS / f"{name}.txt").read_text(encoding="utf-8") for name in KINDS)
    rules = {*RULES, *(rule for problem in PROBLEMS for rule in problem.rules)} - {"declared"}
    assert set(re.findall(r"by the rule (\S+)", stored)) == rules
    assert [each.headline for each in PROBLEMS if each.headline and f"] {each.headline}:" not in stored] == []


_IN_EVERY_CHANGE = ("wiped", "orphans", "apply_killed", "events_off")


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.release] * (name not in _IN_EVERY_CHANGE)) for name in KINDS],
)
def test_chat_status_show_and_the_report_tell_what_the_mail_tells(world, name, tmp_path):
    alert, mail = mail_of(world, KINDS[name])
    bucket, page = f"s3://{world.bucket}", tmp_path / "report.html"
    views = {
        "chat": chat._slack(*chat._read(mail))["blocks"][1]["elements"][0]["elements"][0]["text"],
        "show": run("show", bucket, alert["id"]).stdout,
    }
    if alert["open"]:
        views["status"] = run("status", bucket).stdout
        run("report", bucket, "--output", page)
        marked = re.sub("</?code>", "`", page.read_text(encoding="utf-8"))
        views["report"] = html.unescape(re.sub("<[^>]*>", "", marked))
    told = sentences_in(mail["Message"])
    assert {view: [line for line in told if line not in text] for view, text in views.items()} == {
        view: [] for view in views
    }


def test_a_reminder_still_tells_a_restore_from_a_repair(world):
    alert, _ = mail_of(world, wiped)
    inbox = world.inbox()
    world.later(25 * 3600)
    [reminder], [mail] = world.sweep(), world.drain(inbox)
    assert (reminder["id"], reminder["action"], reminder["did"]) == (alert["id"], "none", "restored")
    assert_as_stored("reminder", f"Subject: {mail['Subject']}\n\n{mail['Message']}")


def test_a_closed_incident_says_so_and_offers_no_command(world):
    alert = wiped(world)
    run("undo", world.key().address, "--yes")
    assert_as_stored("closed", run("show", alert["id"]).stdout)


def test_an_incident_whose_state_was_written_since_no_longer_says_what_that_lacks(world):
    forgotten(world)
    assert "The state lacks 1 object" in run("status", f"s3://{world.bucket}").stdout
    world.key().run(state(unprobeable(1), 7))
    assert_as_stored("status_after_a_later_write", run("status", f"s3://{world.bucket}").stdout)


def test_one_that_is_worked_out_says_that_no_guard_acted(world):
    key = world.tracking(world.roles("app"))
    key.run(state([], 6))
    erase_guard(world)
    [id] = re.findall(r"\b[0-9a-f]{16}\b", run("backtest", key.address).stdout)
    assert_as_stored("worked_out", run("show", key.address, id).stdout)


@pytest.mark.parametrize(
    ("name", "put_back"), [("wiped", 3), ("corrupt", 2), ("overwritten_by_an_old_copy", 1), ("orphans", 0)]
)
def test_the_json_counts_what_came_back(world, name, put_back):
    alert = KINDS[name](world)
    assert alert["counts"]["put_back"] == put_back
    assert [each.get("put_back", False) for each in alert["departed"]] == [bool(put_back)] * len(
        alert["departed"]
    )


def test_a_restore_that_needed_nobody_offers_its_undo_only_while_it_is_the_current_version(world):
    alert = KINDS["corrupt"](world)
    assert "tfstate-guard undo" in run("show", alert["id"]).stdout
    world.key().run(state(unprobeable(1), 9))
    assert "What to run:\nThere is nothing to run." in run("show", alert["id"]).stdout


def test_no_mail_calls_a_state_unusable_that_a_later_version_has_put_right(world):
    inbox, key = world.inbox(), world.tracking(roles := world.roles("app"))
    key.copy_over(b"{")
    key.run(state(roles, 6))
    key.look()
    [mail] = world.drain(inbox)
    assert ("can't use the state" in mail["Message"], "written again since" in mail["Message"]) == (
        False,
        True,
    )


def test_a_restore_that_has_been_deleted_again_is_not_said_to_be_there(world):
    alert = wiped(world)
    world.key().delete()
    for words in (["show", alert["id"]], ["status", f"s3://{world.bucket}"]):
        assert "written again since" in run(*words).stdout
