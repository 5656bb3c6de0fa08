import sqlite3

import msgspec
import pytest

from tests.support.cli import downloads, erase_guard, redeploy, refusal, run, watching
from tests.support.commands import backtest, outcomes
from tests.support.world import FOREIGN, LINEAGE, SECRET, password, state, thing, unprobeable
from tfstate_guard.queries.replay import listing
from tfstate_guard.settings import parameter_name


def holding(world, name, things, **options):
    key = world.key(name, **options)
    key.run(state(things, 5))
    return key


def eventful(world, after_each=lambda key: None):
    """A key for each way in which judging goes back to a version, or reads another key's."""

    def story(name, things, *steps):
        key = holding(world, name, things)
        for step in steps:
            step(key)
            after_each(key)
            world.later(60)
        return key

    wiped, orphans, doomed, split, renamed = (world.roles(f"{n}1", f"{n}2", f"{n}3") for n in "abcde")
    story("wiped", [*wiped, password()], lambda key: key.run(state([], 6)))
    story("orphans", orphans, lambda key: key.run(state(orphans[1:], 6), state(orphans[2:], 7)))
    world.destroy(doomed)
    story("destroyed", doomed, lambda key: key.run(state(doomed[1:], 6), state([], 7)))
    story("foreign", unprobeable(2), lambda key: key.copy_over(state(unprobeable(1, "x"), 9, FOREIGN)))
    story("corrupt", unprobeable(1, "c"), lambda key: key.copy_over(b'{"version": 4, "seri'))
    story("forgot", unprobeable(2, "f"), lambda key: key.run(state([], 6), operation="state-rm"))
    world.key("zz-home").run(state(split, 1, "another"))
    story("split", split, lambda key: key.run(state([], 6)))
    story("old-name", renamed, lambda key: (world.key("a-new-name").run(state(renamed, 5)), key.delete()))


def test_it_tells_what_the_guard_would_have_done_with_no_stack_and_only_reads(world):
    eventful(world)
    erase_guard(world)
    with watching() as calls:
        answer = backtest(world)
    assert outcomes(answer) == [
        ("corrupt", "corrupt", "restore"),
        ("destroyed", "destroyed", "alert"),
        ("foreign", "lost", "restore"),
        ("forgot", "forgotten", "alert"),
        ("old-name", "moved", "alert"),
        ("orphans", "orphaned", "alert"),
        ("split", "moved", "alert"),
        ("wiped", "lost", "restore"),
    ]
    summary = {"states": 10, "versions": 20, "restores": 3, "holds": 2, "warnings": 2, "notices": 3}
    assert answer["summary"] == summary | {"denied": 0}
    assert all(
        operation.startswith(("Get", "BatchGet", "List", "Head", "Describe")) for operation, _ in calls
    )
    read = downloads(calls)
    assert len(read) == 19  # A delete has nothing to read.
    assert set(read.values()) == {1}


def test_it_agrees_with_the_guard_that_saw_each_write_as_it_came(world):
    sent = []
    eventful(world, lambda key: sent.extend(key.look()))
    findings = backtest(world, "--all")["findings"]

    def essence(alert):
        """A backtest puts nothing back."""
        counted = [each | {"put_back": 0} for each in (alert["counts"], *alert["departed"])]
        return [*(alert[field] for field in ("verdict", "rule", "severity")), counted]

    assert {
        f["alert"]["id"]: [f["would"] == "restore", f["would_hold"], *essence(f["alert"])] for f in findings
    } == {alert["id"]: [alert["action"] == "restored", alert["held"], *essence(alert)] for alert in sent}
    assert len(sent) == 8


def test_what_came_later_neither_restrains_a_restore_nor_explains_a_loss(world):
    roles = world.roles("a", "b")
    key = holding(world, "app", roles)
    key.run(state([], 6))
    world.later(3600)
    key.run(state(world.roles("newcomer"), 7))
    world.key("rescue").run(state(roles, 1, FOREIGN))
    assert outcomes(backtest(world)) == [("app", "lost", "restore")]


def test_a_move_counts_though_its_new_home_is_outside_the_prefix_and_gone_by_now(world):
    roles = world.roles("a", "b")
    home = world.key("other/home")
    home.run(state(roles, 1, FOREIGN))
    holding(world, "team/app", roles).run(state([], 6))
    world.later(3600)
    home.delete()
    assert outcomes(backtest(world, prefix="team/")) == [("team/app", "moved", "alert")]


def test_it_would_not_have_fought_a_repeated_delete(world):
    key = holding(world, "app", unprobeable(2))
    key.delete()
    key.run(state(unprobeable(2), 6))
    key.delete()
    assert outcomes(backtest(world)) == [("app", "lost", "restore"), ("app", "lost", "alert")]


def test_it_says_where_a_verdict_rests_on_today(world):
    living, doomed = world.roles("a"), world.roles("b")
    holding(world, "living", living, locking=None).run(state([], 6))
    holding(world, "doomed\u202e", doomed).run(state([], 6))
    world.destroy(doomed)
    text = run("backtest", f"s3://{world.bucket}").stdout
    first, second, end = text.split("\n\n")
    assert first.startswith("doomed\\u202e\n")
    assert "If they were destroyed only later, this was a loss." in first
    assert "would have restored the state and held it\n" in second
    assert "made again under the same names" in second
    assert "1 restore and 1 hold" in end
    assert "only what exists today" in end


def test_settings_come_from_the_guard_unless_a_file_gives_them(world, tmp_path):
    for name in ("app", "scratch/app"):
        holding(world, name, unprobeable(1, name)).copy_over(b"")
    settings = msgspec.json.encode(msgspec.structs.replace(world.settings, mode="alert")).decode()
    world.aws("ssm").put_parameter(Name=parameter_name(world.bucket), Value=settings, Overwrite=True)
    assert outcomes(backtest(world)) == [("app", "lost", "alert"), ("scratch/app", "lost", "alert")]
    config = tmp_path / "guard.toml"
    config.write_text('exclude = ["scratch/*"]\n')
    assert outcomes(backtest(world, "--config", config)) == [("app", "lost", "restore")]


def test_notices_are_listed_on_request_and_other_files_are_passed_over(world):
    holding(world, "app", unprobeable(3)).run(state(unprobeable(2), 6))
    world.key("plan.zip").copy_over(b"PK")
    assert backtest(world)["findings"] == []
    answer = backtest(world, "--all")
    assert outcomes(answer) == [("app", "unverified", "alert")]
    assert answer["summary"]["states"] == 1


def test_what_the_caller_may_not_read_is_named_and_not_judged(world):
    for name in ("open.tfstate", "secret.tfstate"):
        holding(world, name, unprobeable(1, name)).copy_over(b"")
    with watching(lambda operation, params: operation == "GetObject" and params["Key"] == "secret.tfstate"):
        answer = backtest(world)
        assert "s3:GetObjectVersion" in refusal("backtest", f"s3://{world.bucket}/secret", "--json")
    assert outcomes(answer) == [("open.tfstate", "lost", "restore")]
    assert answer["denied"] == {"secret.tfstate": "GetObject was denied (AccessDenied)"}


def test_it_goes_on_with_a_warning_when_it_may_not_look_for_a_guard(world):
    with watching(lambda operation, _: operation == "GetParameter"):
        result = run("backtest", f"s3://{world.bucket}")
    assert "GetParameter was denied" in result.stderr
    assert "with default settings" in result.stdout


def test_a_full_cache_costs_downloads_but_changes_no_verdict(world, monkeypatch):
    roles = world.roles("a", "b", "c")
    holding(world, "app", roles).run(state(roles[1:], 6), state(roles[2:], 7))
    expected = backtest(world)
    monkeypatch.setattr(listing, "_CACHED_BYTES", 1)
    with watching() as calls:
        assert backtest(world) == expected
    assert max(downloads(calls).values()) > 1


@pytest.mark.parametrize("command", ["backtest", "status", "report"])
def test_a_wrong_address_or_permission_gets_one_line(world, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "doesn't exist" in refusal(command, "s3://no-such-bucket")
    assert "No key that starts with" in refusal(command, f"s3://{world.bucket}/typo/", "--json")
    with watching(lambda operation, _: operation.startswith("ListObject")):
        assert "AccessDenied" in refusal(command, f"s3://{world.bucket}")
    assert list(tmp_path.iterdir()) == []


def test_a_probe_role_that_refuses_the_caller_is_not_taken_for_missing(world, tmp_path):
    (config := tmp_path / "guard.toml").write_text('accounts = ["222222222222"]')
    role = {"id": "far", "name": "far", "arn": "arn:aws:iam::222222222222:role/far"}
    holding(world, "far", [thing("aws_iam_role", "far", role)]).run(state([], 6))
    with watching(deny=lambda operation, _: operation == "AssumeRole"):
        (finding,) = backtest(world, "--config", config)["findings"]
    assert finding["alert"]["counts"]["unknown"] == 1
    assert ["with your credentials" in caveat for caveat in finding["caveats"]] == [True]


def test_it_keeps_nothing_from_inside_a_state_on_disk(world, monkeypatch, tmp_path):
    eventful(world)
    connect, file = sqlite3.connect, tmp_path / "scratch"
    monkeypatch.setattr(sqlite3, "connect", lambda _, **options: connect(file, **options))
    assert backtest(world)["findings"]
    kept = file.read_bytes()
    assert b"wiped" in kept
    assert not [text for text in (SECRET, LINEAGE, "aws_iam_role") if text.encode() in kept]


def test_a_prefix_that_is_excluded_says_so_and_one_with_no_state_does_not_suggest_itself(world):
    holding(world, "scratch/app", unprobeable(1))
    world.key("plans/app.zip").copy_over(b"PK")
    redeploy(world, exclude=("scratch/*",))
    assert "`exclude` covers every state under" in refusal("backtest", f"s3://{world.bucket}/scratch/")
    assert refusal("backtest", f"s3://{world.bucket}/plans/").endswith("plans/ is a state.")
    assert refusal("backtest", f"s3://{world.bucket}/plan/").endswith(f"mean s3://{world.bucket}/plans/?")
