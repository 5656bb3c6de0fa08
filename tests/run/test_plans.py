"""What is declared, and which plans are stopped."""

import json

import pytest

from tests.run.configuration import AWS, ENCRYPTION, execute
from tests.support.cli import explicit
from tests.support.world import state

pytestmark = [pytest.mark.e2e, pytest.mark.release]

OTHER_ACCOUNT = "-var=account=222222222222"
GROUPS = """
resource "aws_iam_group" "team" {
  count = 3
  name  = "team-${count.index}"
}
"""
TAINTED = """
variable "command" { default = "true" }

resource "terraform_data" "a" {
  triggers_replace = var.command
  provisioner "local-exec" { command = var.command }
  lifecycle { create_before_destroy = true }
}
"""
# As Terraform 1.0.8 has done: a destroy empties the state, and deletes nothing.
DROPPING = """#!/bin/sh
[ "$1" = apply ] || exec terraform "$@"
echo '{"type": "planned_change"}'
exec python -c 'import json, boto3; s3, where, lock = boto3.client("s3"), json.loads(WHERE), json.loads(LOCK)
s3.put_object(**lock, Body=json.dumps({"ID": "1", "Operation": "OperationTypeApply"}))
state = json.load(s3.get_object(**where)["Body"])
emptied = state | {"resources": [], "serial": state["serial"] + 1}
s3.put_object(**where, Body=json.dumps(emptied), ContentType="application/json")
s3.delete_object(**lock)'
"""


def test_the_wrong_account_stops_and_a_real_destroy_is_quiet(world, new_configuration, program):
    configuration = new_configuration(AWS + GROUPS, program)
    configuration.run("apply", "-auto-approve")
    applied = configuration.key.head()

    for words in (["apply"], ["destroy"])[: 2 if program == "terraform" else 1]:
        refusal = configuration.run(*words, "-auto-approve", OTHER_ACCOUNT, status=1).stderr
        assert "3 of 3 remote objects deleted, but AWS still has aws_iam_group.team[0]" in refusal
        assert "--accept-deleted" in refusal
    assert configuration.key.head() == applied

    assert configuration.run("destroy", "-auto-approve").stderr == ""
    assert json.loads(configuration.key.head())["resources"] == []
    assert world.serve(20) == []


def test_what_is_really_deleted_is_made_again(world, new_configuration):
    configuration = new_configuration(AWS + GROUPS)
    configuration.plain("apply", "-auto-approve")
    for number in range(3):
        world.aws("iam").delete_group(GroupName=f"team-{number}")

    done = configuration.run("apply", "-auto-approve")

    assert (done.stderr, "3 added" in done.stdout) == ("", True)
    assert world.serve(20) == []
    assert (
        "3 added"
        in configuration.run("apply", "-auto-approve", OTHER_ACCOUNT, flags=["--accept-deleted"]).stdout
    )


def test_an_encrypted_state_in_the_wrong_account(new_configuration):
    configuration = new_configuration("", "tofu")
    passphrase = "-var=passphrase=correct horse battery"
    configuration.write(AWS + GROUPS + ENCRYPTION + 'output "one" { value = 1 }')
    configuration.plain("init", passphrase)
    done = configuration.run("apply", "-auto-approve", passphrase, flags=["--strict"])
    assert "one = 1" in done.stdout
    assert b"encrypted_data" in configuration.key.head()

    refusal = configuration.run("apply", "-auto-approve", passphrase, OTHER_ACCOUNT, status=1).stderr

    assert "AWS still has" in refusal


@pytest.fixture
def tainted(world, new_configuration, program):
    configuration = new_configuration(TAINTED, program)
    configuration.plain("apply", "-auto-approve")
    configuration.plain("apply", "-auto-approve", "-var=command=false", status=1)
    assert world.serve() == []
    assert len(json.loads(configuration.key.head())["resources"][0]["instances"]) == 2
    return configuration


def test_a_destroy_of_tainted_and_deposed_objects_is_quiet(world, tainted):
    tainted.run("destroy", "-auto-approve", "-refresh=false")

    assert world.serve(5) == []
    assert json.loads(tainted.key.head())["resources"] == []


@pytest.mark.parametrize("program", ["terraform"])
def test_a_destroy_that_drops_them_is_repaired(world, tainted):
    ids, key = tainted.key.ids(), tainted.key
    script = tainted.folder / "dropping"
    places = {"WHERE": key.where, "LOCK": key.lock_file}
    text = DROPPING
    for name, place in places.items():
        text = text.replace(name, json.dumps(json.dumps(place)))
    script.write_text(text)
    script.chmod(0o755)

    execute(["tfstate-guard", "run", script, "destroy", "-auto-approve"], tainted.folder, tainted.environment)

    (alert,) = world.serve(5)
    assert (alert["rule"], alert["held"], key.ids()) == ("undeclared", True, ids)
    tainted.follow(explicit(alert)[0])
    assert "2 destroyed" in tainted.run("destroy", "-auto-approve").stdout


def test_a_removed_block_passes_and_a_stale_plan_declares_nothing(world, new_configuration):
    two = 'resource "terraform_data" "a" {}\nresource "terraform_data" "b" {}\n'
    removed = "removed {{\n from = terraform_data.{}\n lifecycle {{ destroy = false }}\n}}\n"
    configuration = new_configuration(two)
    configuration.run("apply", "-auto-approve")
    configuration.plain("plan", "-destroy", "-out=stale")

    configuration.write(two.split("\n")[0] + "\n" + removed.format("b"))
    configuration.plain("plan", "-out=tfplan")
    assert configuration.run("apply", "tfplan").stderr == ""
    assert world.serve(5) == []
    assert (configuration.folder / "tfplan").exists()

    refused = configuration.run("apply", "stale", status=1).stderr
    assert "The plan is not declared" in refused
    assert "Saved plan is stale" in refused


def test_a_run_that_never_got_the_lock_binds_no_other(world, new_configuration):
    configuration = new_configuration('resource "terraform_data" "a" {}\n')
    configuration.plain("apply", "-auto-approve")
    configuration.plain("plan", "-replace=terraform_data.a", "-out=tfplan")
    before = json.loads(configuration.key.head())
    assert world.serve() == []

    with configuration.key.locked():
        configuration.run("apply", "tfplan", status=1)
        configuration.key.save(state([], before["serial"] + 1, before["lineage"]))

    assert [alert["action"] for alert in world.serve(5)] == ["none"]


def test_expect_finds_the_key_of_a_workspace(world, new_configuration):
    configuration = new_configuration('resource "terraform_data" "a" {}\n', workspace_key_prefix="stages")
    configuration.plain("workspace", "new", "blue")
    configuration.run("apply", "-auto-approve", flags=["--strict"])
    configuration.plain("plan", "-destroy", "-out=tfplan")

    said = configuration.follow("terraform show -json tfplan | tfstate-guard expect - --json").stdout

    assert json.loads(said)["key"] == f"stages/blue/{configuration.key.name}"
    assert json.loads(said)["counts"]["delete"] == 1
