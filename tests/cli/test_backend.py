"""Finding the state, the credentials and the guard as a pipeline does."""

import json

import boto3
import pytest

from tests.support.cli import deny, refusal, remove_guard, run, watching
from tests.support.plans import expect, plan_for
from tests.support.world import state, unprobeable
from tfstate_guard_cli.common.backend import initialised_backend
from tfstate_guard_cli.common.credentials import access_for
from tfstate_guard_cli.sandbox.cloud import ACCOUNT

OTHER = "222222222222"


def initialise(folder, kind="s3", **config):
    folder.mkdir(exist_ok=True)
    (folder / "terraform.tfstate").write_text(json.dumps({"backend": {"type": kind, "config": config}}))


@pytest.mark.parametrize(
    ("prefix", "selected", "variable", "key"),
    [
        (None, None, "", "a/b"),
        (None, "default\n", "", "a/b"),
        (None, "blue\r\n", "", "env:/blue/a/b"),
        ("stages", "blue", "green", "stages/green/a/b"),
        ("", "blue", "", "blue/a/b"),
    ],
)
def test_the_key_of_a_workspace(tmp_path, monkeypatch, prefix, selected, variable, key):
    initialise(tmp_path / "data", bucket="acme", key="a/b", workspace_key_prefix=prefix)
    monkeypatch.setenv("TF_DATA_DIR", "data")
    monkeypatch.setenv("TF_WORKSPACE", variable)
    if selected:
        (tmp_path / "data/environment").write_text(selected)

    assert str(initialised_backend(tmp_path).address) == f"s3://acme/{key}"


def arn_of(aws):
    return aws("sts").get_caller_identity()["Arn"]


def role(name, account=OTHER):
    return f"arn:aws:iam::{account}:role/{name}"


@pytest.mark.parametrize(
    "settings",
    [
        {
            "assume_role": {
                "role_arn": role("state"),
                "session_name": "ci",
                "duration": "1h30m",
                "external_id": "xy",
            }
        },
        {
            "role_arn": role("state"),
            "session_name": "ci",
            "external_id": "xy",
            "access_key": "a",
            "secret_key": "b",
        },
        {
            "assume_role_with_web_identity": {
                "role_arn": role("state"),
                "session_name": "ci",
                "web_identity_token": "token",
            }
        },
    ],
)
def test_the_backends_role_reads_the_state_and_another_reaches_the_guard(aws, settings):
    with watching() as calls:
        access = access_for(settings, role("pipeline", ACCOUNT))

        assert arn_of(access.state) == f"arn:aws:sts::{OTHER}:assumed-role/state/ci"
        assert arn_of(access.guard) == f"arn:aws:sts::{ACCOUNT}:assumed-role/pipeline/tfstate-guard"
    asked = next(params for operation, params in calls if operation.startswith("AssumeRole"))
    assert asked.get("ExternalId") == (None if "WebIdentityToken" in asked else "xy")
    assert asked.get("DurationSeconds") == (5400 if "assume_role" in settings else None)


def test_keys_a_profile_and_endpoints(tmp_path, endpoint):
    (tmp_path / "credentials").write_text(
        "[state]\naws_access_key_id = FROMFILE\naws_secret_access_key = x\n"
    )
    settings = {
        "profile": "state",
        "shared_credentials_files": [str(tmp_path / "credentials")],
        "region": "eu-west-1",
    }

    def key_of(settings):
        return access_for(settings, None).state.session.get_credentials().access_key

    assert key_of(settings) == "FROMFILE"
    assert key_of(settings | {"access_key": "GIVEN", "secret_key": "x"}) == "GIVEN"
    s3 = access_for(settings | {"endpoints": {"s3": f"{endpoint}/own"}}, None).state("s3")
    assert (s3.meta.endpoint_url, s3.meta.region_name) == (f"{endpoint}/own", "eu-west-1")


def test_expect_reaches_a_guard_in_another_account(world, tmp_path, monkeypatch):
    key = world.tracking(things := unprobeable(3))
    initialise(tmp_path / ".terraform", bucket=world.bucket, key=key.name)
    monkeypatch.chdir(tmp_path)
    given = boto3.client("sts").assume_role(RoleArn=role("ci"), RoleSessionName="ci")["Credentials"]
    plan = json.dumps(plan_for(things))

    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("AWS_ACCESS_KEY_ID", given["AccessKeyId"])
        assert "--role-arn" in run("expect", "-", typing=plan, status=2).stderr
        assert (
            "assumed-role/guard/"
            in run("expect", "-", "--role-arn", role("guard", ACCOUNT), typing=plan).stdout
        )

    key.run(state(things[1:], 6))
    assert [alert["action"] for alert in key.look()] == ["repaired"]


def test_expect_needs_a_key_or_a_backend(world, tmp_path, monkeypatch):
    initialise(tmp_path / ".terraform", kind="gcs")
    monkeypatch.chdir(tmp_path)

    assert "no S3 backend" in refusal("expect", "plan.json")
    assert "Give one plan" in refusal("expect", "s3://acme/key")


@pytest.mark.parametrize("fault", ["missing", "denied"])
def test_expect_is_strict_unless_told_otherwise(world, monkeypatch, fault):
    key = world.tracking(things := unprobeable(3))
    assert "another state" in expect(key.address, plan_for(things[1:]), "--no-strict", status=2).stderr
    remove_guard(world) if fault == "missing" else deny(monkeypatch, "PutItem")

    expect(key.address, plan_for(things), status=2)
    said = expect(key.address, plan_for(things), "--no-strict", "--json")

    assert json.loads(said.stdout)["recorded"] is False
    assert "warning: The plan is not declared" in said.stderr
