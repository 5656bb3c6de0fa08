"""The variables take what every other way to give a setting takes, and refuse what it refuses."""

import json
import re

import pytest

from tests.support.options import KEY_ID, many_keys
from tests.terraform.configuration import Configuration, write_texts
from tfstate_guard_deploy.options import OPTIONS, SettingError, read_options

pytestmark = pytest.mark.e2e

SECRET_ARN = "arn:aws:secretsmanager:us-east-1:123456789012:secret:hook-AbC123"
WRONG_PATTERNS = ["s3://state/a", "/a", "sandbox/", "{dev,test}/*"]
WRONG_TABLES = [{"mode": "alert"}, {"pattern": ""}, *({"pattern": each} for each in WRONG_PATTERNS)] + [
    {"pattern": "a", name: value}
    for name, value in {
        "mdoe": "alert",
        "mode": "ask",
        "hold": "flase",
        "large_wipe": 0,
        "partial_loss": "x",
    }.items()
]
# Each right value, and then the wrong ones.
VALUES = {
    "bucket": ("a.b-c", "My_State", "a..b", "a" * 64, "state/prod.tfstate"),
    "lock_tables": (
        ["a_1.b"] * 20,
        ["one two"],
        ["arn:aws:dynamodb:::table/a"],
        [f"t-{n}" for n in range(21)],
    ),
    "kms_keys": ([KEY_ID], ["alias/state"], ["*"], [f"mrk-{n:032}" for n in range(21)]),
    "emails": (["o'neil+tf@example.co.uk"], ["ops@example"], ["a@example.com;b@example.com"]),
    "exclude": (["a", "s3/[xy] é/*"], *([each] for each in WRONG_PATTERNS)),
    "hold": (False, "flase"),
    "mode": ("alert", "alerts"),
    "large_wipe": (1, 0, 1.5, 10**9),
    "architecture": ("x86_64", "arm"),
    "partial_loss": ("restore", "holds"),
    "accounts": (["012345678901"], ["12345678901"], ["*"]),
    "organization": ("o-a1b2c3d4e5", "a1b2c3d4e5"),
    "probe_role": ("a+b@c", "path/probe", ""),
    "slack_secret": ("chat/slack", "https://hooks.example.com/hunter2"),
    "teams_secret": (SECRET_ARN, SECRET_ARN[:-7]),
    "keys": (
        [{"pattern": "a", "hold": False, "mode": None}, {"pattern": "b", "large_wipe": 5}],
        *([t] for t in WRONG_TABLES),
    ),
}


@pytest.mark.parametrize("program", ["terraform", "tofu"])
def test_terraform_and_the_command_agree_on_each_value(tmp_path, program):
    assert list(VALUES) == list(OPTIONS)
    root, declared = Configuration(tmp_path, program), write_texts(tmp_path / "guard") / "variables.tf"
    declared.rename(tmp_path / "variables.tf")

    def plan(settings, status):
        (tmp_path / "terraform.tfvars.json").write_text(json.dumps(settings))
        return root.run("plan", "-json", status=status)

    right = {name: values[0] for name, values in VALUES.items()}
    read_options(right)
    plan(right, 0)
    plan(dict.fromkeys(VALUES) | {"bucket": "state"}, 0)
    for number in range(1, max(map(len, VALUES.values()))):
        wrong = {name: values[number] for name, values in VALUES.items() if values[number:]}
        for name, value in wrong.items():
            with pytest.raises(SettingError, match=name):
                read_options(right | {name: value})
        # A wrong type ends the run before any validation.
        for some in ({n: v for n, v in wrong.items() if (n == "hold") == typed} for typed in (True, False)):
            if some:
                assert set(re.findall(r'var(?:\.|iable \\")(\w+)', plan(right | some, 1))) == set(some)


@pytest.mark.release
def test_settings_past_a_limit_are_refused_at_the_plan(tmp_path):
    root = Configuration(tmp_path)
    write_texts(tmp_path / "guard")
    sizes = {"exclude": [f"team-{n}/*" for n in range(400)], "keys": many_keys(3000)}
    root.write(module={n: {"source": "./guard", "bucket": "state", n: value} for n, value in sizes.items()})
    root.run("init")
    refusal = root.says("plan", status=1)
    assert ("and 2800 fit" in refusal, "and 300000 fit" in refusal) == (True, True)


@pytest.mark.parametrize("program", ["terraform", pytest.param("tofu", marks=pytest.mark.release)])
def test_the_module_is_formatted_and_valid(tmp_path, program):
    root = Configuration(tmp_path, program)
    write_texts(tmp_path / "guard")
    root.run("fmt", "-check", "-recursive", "guard")
    example = {"source": "./guard/examples/basic", "bucket": "state"}
    probe = {"source": "./guard/modules/probe-role", "guard_accounts": ["111122223333"]}
    root.write(module={"example": example, "probe": probe})
    root.run("init")
    assert json.loads(root.run("validate", "-json"))["diagnostics"] == []
