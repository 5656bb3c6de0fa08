import re
from pathlib import Path

import pytest
import typer
from hypothesis import given
from hypothesis import strategies as st

from tfstate_guard.settings import KeyOverrides
from tfstate_guard_cli.main import app
from tfstate_guard_deploy.options import OPTIONS, Options, SettingError, options_from_context, stack_name

KEY_ID = "1234abcd-12ab-34cd-56ef-1234567890ab"
KEY_ARN = f"arn:aws:kms:us-east-1:123456789012:key/{KEY_ID}"
DOCS = (Path(__file__).parents[2] / "docs/settings.md").read_text(encoding="utf-8")
FLAGS = {flag.name: flag for flag in typer.main.get_command(app).commands["deploy"].params}


def quoted(text):
    return re.findall("`([^`]+)`", text)


def test_every_setting_has_a_row():
    assert set(OPTIONS) == set(Options.__struct_fields__)


def test_deploy_has_a_flag_for_each_setting_but_the_per_key_tables():
    flags = {name: FLAGS[name].help for name in FLAGS.keys() - {"config", "yes", "dry_run", "as_json"}}
    assert flags == {name: option.help for name, option in OPTIONS.items() if name != "keys"}


def test_the_docs_give_each_settings_flag_and_default():
    documented = {}
    for names, flags, default in re.findall(
        r"^\| (`\w+`.*?) \|(.*?)\| (.*?) \|", DOCS.split("\n## ")[0], re.M
    ):
        documented |= dict.fromkeys(quoted(names), default.strip("`"))
        real = [FLAGS[name] for name in quoted(names) if name not in ("bucket", "keys")]
        assert quoted(flags) == [word for flag in real for word in (*flag.opts, *flag.secondary_opts)]
    defaults = {name: "none" if o.default == () else str(o.default).lower() for name, o in OPTIONS.items()}
    assert documented == defaults | {"bucket": "required", "config": "none"}


def test_the_docs_and_the_runtime_agree_on_what_differs_per_key():
    per_key = {name for name, option in OPTIONS.items() if option.per_key}
    documented = set(quoted(re.search(r"table has a (.*?)\.", DOCS)[1]))
    assert documented == set(KeyOverrides.__struct_fields__) == {"pattern", *per_key}


@pytest.mark.parametrize(
    ("name", "spellings", "meant"),
    [
        ("bucket", ["a.b-c", " a.b-c\n", "s3://a.b-c", "S3://a.b-c/", "arn:aws:s3:::a.b-c"], "a.b-c"),
        (
            "lock_tables",
            ["one,two", " one , two, ", '["one", "two"]', "'one','two'", ["one", "two", "one"]],
            ("one", "two"),
        ),
        ("lock_tables", ["", "[]", [], None], ()),
        ("kms_keys", [f"{KEY_ARN},{KEY_ID}"], (KEY_ARN, KEY_ID)),
        ("emails", ["o'neil+tf@example.co.uk"], ("o'neil+tf@example.co.uk",)),
        ("exclude", ['["a,b/*", "[xy]/é"]'], ("a,b/*", "[xy]/é")),
        ("hold", ["false", "False", "no", "OFF", "0", False, 0], False),
        ("hold", ["true", "True", "yes", True], True),
        ("mode", ["alert", "Alert "], "alert"),
        ("large_wipe", ["20", " 20", 20], 20),
        ("architecture", ["x86_64", "X86-64", "amd64"], "x86_64"),
        ("architecture", ["arm64", "aarch64"], "arm64"),
    ],
)
def test_a_setting_is_read_as_people_type_it(name, spellings, meant):
    for typed in spellings:
        assert options_from_context({"bucket": "state", name: typed}) == Options(
            **{"bucket": "state", name: meant}
        )


@pytest.mark.parametrize(
    ("name", "typed", "advice"),
    [
        ("bucket", None, "-c bucket=NAME"),
        ("bucket", "", "not a bucket's name"),
        ("bucket", "My_State", "lower-case"),
        ("bucket", "a" * 64, "3 to 63"),
        ("bucket", "state-*", "not a bucket's name"),
        ("bucket", "s3://state/prod.tfstate", "give 'state'"),
        ("bucket", ["state"], "not text"),
        ("lock_tables", "one two", "table's name"),
        ("lock_tables", "arn:aws:dynamodb:us-east-1:123456789012:table/locks", "'locks'"),
        ("lock_tables", "[one,two]", "not a JSON list"),
        ("lock_tables", "[1]", "not text"),
        ("lock_tables", True, "not a list"),
        ("kms_keys", "alias/state", "describe-key"),
        ("kms_keys", "*", "ARN or id"),
        ("emails", "ops@example", "email address"),
        ("emails", "a@example.com;b@example.com", "email address"),
        ("emails", "a@example.com\nb@example.com", "email address"),
        ("exclude", "s3://state/tmp/*", "Leave out the bucket"),
        ("exclude", "sandbox/", "'sandbox/*'"),
        ("exclude", "{dev,test}/*", "braces"),
        ("exclude", [f"team-{n}/*" for n in range(400)], "fewer, wider patterns"),
        ("hold", "flase", "neither true nor false"),
        ("mode", "alerts", "Did you mean 'alert'?"),
        ("mode", "dry-run", "restore, alert"),
        ("large_wipe", "0", "whole number"),
        ("large_wipe", "1.5", "whole number"),
        ("large_wipe", True, "whole number"),
        ("architecture", "arm", "Did you mean 'arm64'?"),
        ("lock_table", "locks", "Did you mean 'lock_tables'?"),
        ("lockTables", "locks", "Did you mean 'lock_tables'?"),
        ("email", "a@example.com", "Did you mean 'emails'?"),
        ("colour", "red", "Choose from: bucket,"),
    ],
)
def test_a_wrong_setting_is_named_in_one_line(name, typed, advice):
    with pytest.raises(SettingError) as refusal:
        options_from_context({"bucket": "state", name: typed})
    (line,) = str(refusal.value).splitlines()
    assert repr(name) in line
    assert advice in line


def test_the_cdk_keeps_its_own_context():
    theirs = {"@aws-cdk/core:checkSecretUsage": True, "aws:cdk:bundling-stacks": [], "cli-telemetry": False}
    assert options_from_context({"bucket": "state"} | theirs) == Options(bucket="state")


def test_stack_names_stay_as_deployed():
    assert stack_name("my-state") == "tfstate-guard-my-state"
    assert stack_name("my.state") == "tfstate-guard-my-state-H808CFD5D"


@given(st.lists(st.text("ab1", min_size=1, max_size=14), min_size=3, max_size=4))
def test_buckets_that_differ_only_in_dots_get_different_valid_stack_names(parts):
    dotted = ".".join(parts)
    buckets = {dotted, "-".join(parts), dotted.replace(".", "-", 1)}
    buckets.add(stack_name(dotted).removeprefix("tfstate-guard-").lower())
    names = {stack_name(bucket) for bucket in buckets}
    assert len(names) == len(buckets)
    assert all(re.fullmatch(r"[A-Za-z][A-Za-z0-9-]{0,127}", name) for name in names)
