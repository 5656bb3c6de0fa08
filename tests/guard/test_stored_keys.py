"""More `[[keys]]` than the function's environment holds."""

import json
from fnmatch import fnmatchcase

import pytest
from botocore.exceptions import ClientError
from hypothesis import given
from hypothesis import strategies as st

from tests.support.cli import cli, data, run, watching
from tests.support.handler import Invoker, event
from tests.support.options import deploy_with_keys, many_keys
from tests.support.world import state, unprobeable
from tfstate_guard import handler
from tfstate_guard.settings import AlteredKeys, KeyOverrides, Policy, parameter_name
from tfstate_guard_cli.common.connect import clients_for, find_guard
from tfstate_guard_deploy.options import Options
from tfstate_guard_deploy.stored_settings import parameters


@pytest.fixture
def invoke(world, monkeypatch):
    handler._wire.cache_clear()
    yield Invoker(world, monkeypatch)
    handler._wire.cache_clear()


def lose(world, invoke, name):
    key = world.tracking(unprobeable(2, name), name)
    key.delete()
    invoke(event(world.bucket, name))
    assert len(world.alerts()) == 1
    return key.head() is not None


def test_the_last_of_a_thousand_applies_and_a_change_reaches_a_warm_function_and_the_commands(world, invoke):
    def modes():
        return {each["key"]: each["mode"] for each in data("status", f"s3://{world.bucket}")["states"]}

    assert len(deploy_with_keys(world, many_keys())) > 1
    assert (lose(world, invoke, "trial/a"), lose(world, invoke, "prod/a")) == (False, True)
    world.tracking(unprobeable(1, "c"), "trial/c")
    assert (modes()["trial/c"], modes()["prod/a"]) == ("alert", "restore")
    assert "only alerts on trial/*" in json.dumps(data("doctor", f"s3://{world.bucket}", status=1))

    deploy_with_keys(world, many_keys(last="restore"))
    assert lose(world, invoke, "trial/b")
    assert modes()["trial/c"] == "restore"


def test_a_warm_write_takes_the_same_calls_with_them_as_without(world, invoke):
    def calls_of_two_writes(name):
        key, made = world.tracking(things := unprobeable(2, name), name), []
        with watching() as calls:
            for serial in (6, 7):
                key.run(state(things, serial))
                invoke(event(world.bucket, name))
                made.append([operation for operation, _ in calls])
                calls.clear()
        return made

    _, without = calls_of_two_writes("a")
    parts = deploy_with_keys(world, many_keys())
    cold, warm = calls_of_two_writes("b")
    assert warm == without != []
    assert cold.count("GetParameter") == len(parts)


def test_those_that_fit_stay_where_earlier_commands_read_them(world):
    assert deploy_with_keys(world, many_keys(10)) == []
    assert (len(world.settings.keys), world.settings.stored_keys) == (10, None)


@pytest.mark.filterwarnings("ignore:No application metrics")
@pytest.mark.parametrize(("harm", "error"), [("deleted", ClientError), ("edited", AlteredKeys)])
def test_without_all_of_them_the_function_does_nothing_and_a_command_warns(world, invoke, harm, error):
    *_, part = deploy_with_keys(world, many_keys())
    world.aws("ssm").delete_parameter(Name=part)
    if harm == "edited":
        world.aws("ssm").put_parameter(Name=part, Type="String", Value="[]")
    with pytest.raises(error):
        lose(world, invoke, "trial/a")
    assert world.key("trial/a").head() is None
    assert "Going on without the setting `keys`" in run("status", f"s3://{world.bucket}").stderr


def test_a_pipeline_reads_only_the_one_parameter_that_its_policy_names(world):
    deploy_with_keys(world, many_keys())
    key = world.tracking(unprobeable(2))
    with watching() as calls:
        assert find_guard(clients_for(world.bucket), world.bucket)
        assert "warning" not in run("allow", key.address, "--yes").stderr
    assert {given["Name"] for operation, given in calls if "Parameter" in operation} == {
        parameter_name(world.bucket)
    }


def test_the_same_keys_are_stored_under_the_same_names(world):
    options = Options(bucket="state", keys=tuple(KeyOverrides(**table) for table in many_keys()))
    parts = dict.fromkeys(
        ["account", "ledger_table", "events_queue_url", "text_topic_arn", "json_topic_arn"], ""
    )
    first = parameters(options, **parts)
    world.later(60)
    assert parameters(options, **parts) == first


@given(st.text("ab/*?[]!", max_size=6), st.text("ab/[]!*", max_size=4))
def test_the_shortcut_skips_no_pattern_that_matches(pattern, key):
    for tried in (key, pattern, pattern.replace("*", key).replace("?", "a"), pattern.strip("[]")):
        chosen = Policy(keys=(KeyOverrides(pattern=pattern, mode="alert"),)).for_key(tried)
        assert (chosen.mode == "alert") == fnmatchcase(tried, pattern)


def test_doctor_finds_a_guard_that_cannot_start(world):
    def found():
        checks = json.loads(cli("doctor", f"s3://{world.bucket}", "--json").stdout)["checks"]
        return [(each["check"], each["status"]) for each in checks if each["check"] in ("guard", "mode")]

    *_, last = deploy_with_keys(world, many_keys())
    assert found() == [("guard", "ok"), ("mode", "warning")]

    world.aws("ssm").delete_parameter(Name=last)
    assert found() == [("guard", "problem"), ("mode", "could-not-check")]

    world.aws("dynamodb").delete_table(TableName=world.settings.ledger_table)
    assert found().count(("guard", "problem")) == 2
