"""What `deploy` does before it starts CDK. tests/e2e/test_operator.py deploys."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

from tests.support.cli import cli, data, deny, redeploy, refusal
from tfstate_guard_cli.deploy.cdk import CDK_CLI
from tfstate_guard_deploy.options import SETTINGS_METADATA, stack_name

BUCKET, ADDRESS, REGION = "far-state", "s3://far-state", "eu-west-1"
GIVEN_KEY = f"mrk-{0:032}"


@pytest.fixture
def bucket(aws):
    aws("s3", REGION).create_bucket(Bucket=BUCKET, CreateBucketConfiguration={"LocationConstraint": REGION})
    aws("s3").put_bucket_versioning(Bucket=BUCKET, VersioningConfiguration={"Status": "Enabled"})


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """A PATH with only the programs named. Each prints how it was run, and fails."""

    def offer(*names):
        for name in names:
            (tmp_path / name).write_text(
                f'#!/bin/sh\necho {name} "$@" $AWS_REGION $CDK_DISABLE_CLI_TELEMETRY\nexit 1'
            )
            (tmp_path / name).chmod(0o755)
        monkeypatch.setenv("PATH", os.fspath(tmp_path))

    return offer


def encrypt(aws, key):
    rule = {"ApplyServerSideEncryptionByDefault": {"SSEAlgorithm": "aws:kms", "KMSMasterKeyID": key}}
    aws("s3").put_bucket_encryption(Bucket=BUCKET, ServerSideEncryptionConfiguration={"Rules": [rule]})


def test_the_plan_has_the_buckets_region_and_key_and_flags_override_the_file(aws, bucket, tmp_path):
    key = aws("kms", REGION).create_key()["KeyMetadata"]
    aws("kms", REGION).create_alias(AliasName="alias/state", TargetKeyId=key["KeyId"])
    encrypt(aws, "alias/state")
    (config := tmp_path / "guard.toml").write_text('mode = "alert"\nhold = true\nexclude = ["tmp/*"]')
    flags = ["--no-hold", "--email", "a@example.com,b@example.com", "--exclude", ""]

    plan = data("deploy", ADDRESS, "--config", str(config), *flags, "--dry-run")

    assert (plan["region"], plan["bootstrap"], plan["deployed"]) == (REGION, True, False)
    chosen = [plan["settings"][name] for name in ("kms_keys", "mode", "hold", "emails", "exclude")]
    assert chosen == [[], "alert", False, ["a@example.com", "b@example.com"], []]
    assert aws("cloudformation", REGION).list_stacks()["StackSummaries"] == []
    narrowed = data("deploy", ADDRESS, "--kms-key", GIVEN_KEY, "--dry-run")["settings"]["kms_keys"]
    assert narrowed == [GIVEN_KEY, key["Arn"]]


def test_a_key_that_may_not_be_described_does_not_block_a_deployment(aws, bucket, monkeypatch):
    arn = aws("kms", REGION).create_key()["KeyMetadata"]["Arn"]
    deny(monkeypatch, "DescribeKey", "AccessDeniedException")
    encrypt(aws, arn)
    assert data("deploy", ADDRESS, "--kms-key", GIVEN_KEY, "--dry-run")["settings"]["kms_keys"] == [
        GIVEN_KEY,
        arn,
    ]
    encrypt(aws, "alias/state")
    assert data("deploy", ADDRESS, "--dry-run")["settings"]["kms_keys"] == []
    assert data("deploy", ADDRESS, "--kms-key", arn, "--dry-run")["settings"]["kms_keys"] == [arn]


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["s3://absent"], "doesn't exist"),
        ([f"{ADDRESS}/prod.tfstate"], "names a key"),
        ([ADDRESS, "--mode", "alerts"], "Did you mean 'alert'?"),
        ([ADDRESS, "--lock-table", "typo"], "no lock table typo in eu-west-1"),
        ([ADDRESS, "--slack-secret", "typo"], "no secret typo"),
        ([ADDRESS, "--config", "absent.toml"], "No such file"),
    ],
)
def test_bad_input_is_refused(bucket, words, advice):
    assert advice in refusal("deploy", *words, "--dry-run")


def test_an_unversioned_bucket_is_refused_with_the_fix(aws):
    aws("s3").create_bucket(Bucket=BUCKET)
    assert f"put-bucket-versioning --bucket {BUCKET}" in refusal("deploy", ADDRESS, "--dry-run")


def test_a_missing_node_or_extra_is_named(bucket, programs, monkeypatch):
    programs()
    assert "needs Node" in refusal("deploy", ADDRESS)
    monkeypatch.setitem(sys.modules, "aws_cdk", None)
    assert "[cdk] extra" in refusal("deploy", ADDRESS)


@pytest.mark.parametrize(("offered", "run"), [(["npx"], f"npx --yes {CDK_CLI}"), (["npx", "cdk"], "cdk")])
def test_cdk_runs_quietly_in_the_buckets_region_and_its_failure_is_shown(bucket, programs, offered, run):
    programs("node", *offered)
    answer = cli("deploy", ADDRESS, "--yes", "--json")
    *_, printed, error = answer.stderr.splitlines()
    assert (answer.exit_code, answer.stdout) == (2, "")
    assert printed.startswith(f"{run} bootstrap aws://123456789012/{REGION} --no-notices")
    assert printed.endswith(f"{REGION} true")
    assert error.startswith("error: cdk bootstrap failed")


def test_of_a_successful_cdks_output_only_the_stacks_warnings_stay(bucket, programs, tmp_path):
    programs("node", "cdk")
    warning = "WARNING Python 3.13 was not found. (Construct Annotations)"
    (tmp_path / "cdk").write_text(f"#!/bin/sh\necho '(node:1) Warning: Node is old'\necho '{warning}'")
    shown = cli("deploy", ADDRESS, "--yes").stderr
    assert (warning in shown, "Node is old" in shown) == (True, False)


def test_the_pinned_cdk_is_the_one_that_is_tested():
    assert CDK_CLI in (Path(__file__).parents[2] / "Makefile").read_text()


@pytest.mark.parametrize("verb", ["deploy", "remove"])
def test_a_guard_in_someones_own_app_is_left_alone(world, verb):
    assert "part of another stack" in refusal(verb, f"s3://{world.bucket}", "--dry-run")


@pytest.mark.parametrize("verb", ["deploy", "remove"])
def test_a_guard_from_the_module_is_left_to_terraform_also_where_node_is_missing(world, programs, verb):
    programs()
    redeploy(world, terraform=True)
    assert "Terraform owns the guard" in refusal(verb, f"s3://{world.bucket}", "--yes")


def test_of_many_keys_the_plan_shows_those_that_change(aws, bucket, tmp_path):
    before = {"bucket": BUCKET, "keys": [{"pattern": f"{n}/*", "mode": "alert"} for n in range(1000)]}
    template = {"Metadata": {SETTINGS_METADATA: json.dumps(before)}}
    template["Resources"] = {"Topic": {"Type": "AWS::SNS::Topic"}}
    aws("cloudformation", REGION).create_stack(
        StackName=stack_name(BUCKET), TemplateBody=json.dumps(template)
    )
    tables = (f'[[keys]]\npattern = "{n}/*"\nmode = "alert"\n' for n in range(1, 1002))
    (config := tmp_path / "guard.toml").write_text("".join(tables))

    assert "  keys          1000 tables\n" in cli("deploy", ADDRESS, "--dry-run").stderr
    shown = cli("deploy", ADDRESS, "--config", config, "--dry-run").stderr
    assert "~ keys          1001 tables  (was 1000)\n" in shown
    assert re.findall(r'([-+,]) {"pattern": "(\d+)', shown) == [("+", "1000"), (",", "1001"), ("-", "0")]


def test_the_probe_role_fits_the_guard(world):
    redeploy(world, probe_role="probe")
    (role,) = data("probe-role", f"s3://{world.bucket}", "--guard-account", "111122223333")[
        "Resources"
    ].values()
    trust = json.dumps(role["Properties"]["AssumeRolePolicyDocument"])
    assert role["Properties"]["RoleName"] == "probe"
    assert all(f"{account}:root" in trust for account in (world.settings.account, "111122223333"))
    assert "--guard-account" in refusal("probe-role")
    assert "12 digits" in refusal("probe-role", "--guard-account", "*")
