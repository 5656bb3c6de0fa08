import json
from contextlib import contextmanager

import pytest

from tests.run.configuration import AWS, ENCRYPTION
from tests.support.cli import data, explicit, policy, refusal
from tfstate_guard.settings import ERRORED_SUFFIX

pytestmark = [pytest.mark.e2e, pytest.mark.release]

DATA = 'resource "terraform_data" "{}" {{}}\n'
VPC = 'resource "aws_vpc" "main" { cidr_block = "10.7.0.0/16" }\n'


@contextmanager
def refusing(world, *keys):
    resources = [f"arn:aws:s3:::{world.bucket}/{key}" for key in keys]
    everyone = {"Principal": "*", "Action": "s3:*", "Resource": f"arn:aws:s3:::{world.bucket}/*"}
    denial = everyone | {"Effect": "Deny", "Action": "s3:PutObject", "Resource": resources}
    world.aws("s3").put_bucket_policy(
        Bucket=world.bucket, Policy=policy(everyone | {"Effect": "Allow"}, denial)
    )
    yield
    world.aws("s3").delete_bucket_policy(Bucket=world.bucket)


def failed_apply(configuration, *words):
    world = configuration.world
    with refusing(world, configuration.key.name):
        said = configuration.run("apply", "-auto-approve", *words, status=1).stderr
    assert "Failed to persist state" in said
    (configuration.folder / "errored.tfstate").unlink()  # With its runner.
    (alert,) = world.serve()
    assert (alert["rule"], alert["severity"]) == ("upload-failed", "critical")
    assert explicit(alert)[0] in said
    return alert


def assert_ended(world, alert):
    assert world.serve(20) == []
    assert [ending["id"] for ending in world.endings()] == [alert["id"]]


@pytest.mark.parametrize("first", [True, False], ids=["first apply", "later apply"])
def test_the_alert_puts_the_state_in_place(world, new_configuration, program, first):
    arn = world.aws("kms").create_key()["KeyMetadata"]["Arn"]
    backend = {"encrypt": True, "kms_key_id": arn} | ({} if first else {"dynamodb_table": world.lock_table})
    configuration = new_configuration(DATA.format("a"), program, **backend)
    if not first:
        configuration.run("apply", "-auto-approve")
    configuration.write(DATA.format("b"))

    alert = failed_apply(configuration)

    key = configuration.key
    assert [each["address"] for each in alert["departed"]] == ["terraform_data.b"]
    assert [each["key"] for each in data("status", f"s3://{world.bucket}")["states"]] == [key.name]
    configuration.follow(explicit(alert)[0])
    for name in (key.name, key.name + ERRORED_SUFFIX):
        assert world.aws("s3").head_object(Bucket=world.bucket, Key=name)["SSEKMSKeyId"] == arn
    assert configuration.plans_no_changes()
    assert_ended(world, alert)

    configuration.write(DATA.format("c"))
    configuration.run("apply", "-auto-approve")
    assert "has been written since" in refusal("restore", key.address, "--errored")


def test_later_work_is_kept(world, new_configuration):
    configuration = new_configuration(AWS + VPC)
    alert = failed_apply(configuration)
    configuration.write(DATA.format("later"), "later.tf")
    assert alert["id"] in configuration.run("apply", "-auto-approve", status=1).stderr
    configuration.run("apply", "-auto-approve", "-target=terraform_data.later")
    assert world.serve(20) == []

    configuration.follow(explicit(data("show", alert["id"])["alert"])[0])

    assert configuration.plans_no_changes()
    assert_ended(world, alert)


def test_an_encrypted_state(world, new_configuration):
    configuration = new_configuration("", "tofu")
    configuration.environment["TF_VAR_passphrase"] = "correct horse battery"
    configuration.write(ENCRYPTION + DATA.format("a"))
    configuration.run("apply", "-auto-approve")
    configuration.write(ENCRYPTION + DATA.format("a") + DATA.format("b"))

    alert = failed_apply(configuration)
    configuration.follow(explicit(alert)[0])

    assert "encrypted_data" in json.loads(configuration.key.head())
    assert configuration.plans_no_changes()
    assert_ended(world, alert)


def test_the_copy_is_refused_too(world, new_configuration):
    configuration = new_configuration(DATA.format("a"))
    name = configuration.key.name

    with refusing(world, name, name + ERRORED_SUFFIX):
        said = configuration.run("apply", "-auto-approve", status=1).stderr

    assert "could not be kept in the bucket either" in said
    (alert,) = world.serve()
    configuration.follow(alert["notes"][0].rpartition(": ")[2])
    assert configuration.plans_no_changes()
    assert_ended(world, alert)

    configuration.write(
        'resource "terraform_data" "b" {\n provisioner "local-exec" { command = "false" }\n}\n'
    )
    configuration.run("apply", "-auto-approve", status=1)  # The earlier run's file is still there.
    assert world.serve(20) == []


def test_a_saved_plan_of_another_backend_is_not_this_states(world, new_configuration):
    configuration = new_configuration(DATA.format("prod"))
    configuration.run("apply", "-auto-approve")
    configuration.write(DATA.format("a"))
    configuration.plain("init", "-reconfigure", "-backend-config=key=staging")
    configuration.plain("plan", "-out=tfplan")
    configuration.plain("init", "-reconfigure")

    with refusing(world, "staging"):
        said = configuration.run("apply", "tfplan", status=1).stderr

    assert "of another lineage" in said
    assert world.serve(20) == []
    assert "has no errored.tfstate" in refusal("restore", configuration.key.address, "--errored")
