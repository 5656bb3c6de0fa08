"""An apply that dies reaches a clean plan from the alert alone."""

import json
import re
import signal

import pytest

from tests.run.configuration import AWS, gate
from tests.support.cli import explicit, run
from tests.support.world import SECRET

pytestmark = [pytest.mark.e2e, pytest.mark.release]

NETWORK = """
resource "aws_vpc" "main" { cidr_block = "10.7.0.0/16" }

resource "aws_subnet" "private" {
  for_each   = { "a b" = 1, c = 2 }
  vpc_id     = aws_vpc.main.id
  cidr_block = cidrsubnet(aws_vpc.main.cidr_block, 8, each.value)
}
"""
SECRETS = f"""
resource "random_password" "p" {{
  length  = 20
  special = false
}}

resource "random_string" "s" {{ length = 20 }}
resource "aws_iam_group" "known" {{ name = sensitive("{SECRET}") }}
resource "aws_iam_group" "unknown" {{ name = "x-${{random_password.p.result}}" }}

resource "aws_ssm_parameter" "plain" {{
  name  = "plain"
  type  = "SecureString"
  value = random_password.p.result
}}

resource "aws_iam_group_policy" "follows" {{
  name   = "follows"
  group  = aws_iam_group.unknown.id
  policy = jsonencode({{
    Version   = "2012-10-17"
    Statement = [{{ Effect = "Allow", Action = "s3:*", Resource = "*" }}]
  }})
}}
"""


def networks(world):
    ec2, ours = world.aws("ec2"), [{"Name": "cidr", "Values": ["10.7.0.0/16"]}]
    return [vpc["VpcId"] for vpc in ec2.describe_vpcs(Filters=ours)["Vpcs"]]


@pytest.mark.parametrize(("program", "lock"), [("terraform", "file"), ("tofu", "table")])
def test_a_killed_apply_is_imported_with_no_duplicate(world, new_configuration, program, lock):
    backend = {"dynamodb_table": world.lock_table} if lock == "table" else {}
    configuration = new_configuration(AWS + NETWORK + gate("aws_subnet.private"), program, **backend)
    with configuration.at_the_gate("apply", "-auto-approve"):
        assert configuration.private_files() == []
    (original,) = networks(world)
    assert world.serve(20) == []

    configuration.force_unlock()
    refusal = configuration.run("apply", "-auto-approve", status=1).stderr
    assert "aws_vpc.main" in refusal
    assert "--accept-duplicates" in refusal
    (alert,) = world.serve(59)

    assert (alert["rule"], alert["severity"], alert["open"]) == ("unsaved", "critical", True)
    assert {each["address"]: each["status"] for each in alert["departed"]} == {
        "aws_vpc.main": "alive",
        'aws_subnet.private["a b"]': "alive",
        'aws_subnet.private["c"]': "alive",
        "terraform_data.gate": "unknown",
    }
    assert alert["id"] in configuration.run("apply", "-auto-approve", status=1).stderr
    configuration.follow(explicit(alert)[0])
    assert "3 imported, 1 added, 0 changed" in configuration.run("apply", "-auto-approve").stdout
    assert configuration.plans_no_changes()
    assert networks(world) == [original]
    assert world.serve(20) == []
    assert [ending["id"] for ending in world.endings()] == [alert["id"]]


def test_a_killed_replacement_and_the_flag_that_goes_on(world, new_configuration):
    vpc = 'resource "aws_vpc" "main" {{ cidr_block = "10.{}.0.0/16" }}\n'
    configuration = new_configuration(AWS + vpc.format(6))
    configuration.plain("apply", "-auto-approve")
    configuration.write(AWS + vpc.format(7) + gate("aws_vpc.main"))
    with configuration.at_the_gate("apply", "-auto-approve"):
        pass
    configuration.force_unlock()
    (alert,) = world.serve(59)

    (first,) = (found[1] for note in alert["notes"] if (found := re.search("so first run: (.*)", note)))
    configuration.follow(f"{first} -auto-approve")
    configuration.follow(explicit(alert)[0])
    assert "1 to import" in configuration.plain("plan").stdout

    next(configuration.folder.glob("imports-*.tf")).unlink()
    configuration.run("apply", "-auto-approve", flags=["--accept-duplicates"])
    assert len(networks(world)) == 2
    world.serve(20)
    assert alert["id"] in run("status", f"s3://{world.bucket}", "--check", status=1).stdout


def test_killed_between_the_create_and_the_destroy_of_a_replacement(world, new_configuration):
    gateway = 'resource "aws_internet_gateway" "main" {\n  lifecycle { create_before_destroy = true }\n}\n'
    configuration, gateways = new_configuration(AWS + gateway), world.aws("ec2").describe_internet_gateways
    configuration.plain("apply", "-auto-approve")
    before = gateways()["InternetGateways"]
    configuration.write(AWS + gateway + gate("aws_internet_gateway.main"))
    with configuration.at_the_gate("apply", "-auto-approve", "-replace=aws_internet_gateway.main"):
        assert len(gateways()["InternetGateways"]) == len(before) + 1
    configuration.force_unlock()
    (alert,) = world.serve(59)

    said = configuration.follow(explicit(alert)[0]).stdout
    configuration.follow(re.search("run `(terraform plan .*?)`", said)[1])
    configuration.run("apply", "-auto-approve")
    world.serve(20)
    assert [ending["id"] for ending in world.endings()] == [alert["id"]]
    for file in (*configuration.folder.glob("imports-*.tf"), configuration.folder / "orphans.tf"):
        file.unlink()
    configuration.plain("apply", "-auto-approve")

    assert gateways()["InternetGateways"] == before
    assert configuration.plans_no_changes()


def test_no_secret_reaches_the_journal(world, new_configuration):
    everything = (
        "random_string.s",
        "aws_iam_group.known",
        "aws_ssm_parameter.plain",
        "aws_iam_group_policy.follows",
    )
    configuration = new_configuration(AWS + SECRETS + gate(*everything))

    with configuration.at_the_gate("apply", "-auto-approve"):
        steps = configuration.journalled()

    password = world.aws("ssm").get_parameter(Name="plain", WithDecryption=True)["Parameter"]["Value"]
    assert not re.search(f"{password}|{SECRET}", json.dumps(world.ledger()), re.IGNORECASE)
    assert len(steps) == 7
    assert {s.address: (s.id, s.import_id) for s in steps.values() if s.id or s.import_id} == {
        "aws_ssm_parameter.plain": ("plain", "plain")
    }


def test_terraform_alone_is_killed(world, new_configuration):
    """As when it runs out of memory. The command lives to tell, so the guard waits for no lock."""
    kill = 'resource "terraform_data" "a" {\n provisioner "local-exec" { command = "kill -9 $PPID" }\n}\n'
    configuration = new_configuration(kill)

    configuration.run("apply", "-auto-approve", status=128 + signal.SIGKILL)

    (alert,) = world.serve()
    assert (alert["severity"], alert["counts"]["unknown"]) == ("warning", 1)
    (lock,) = configuration.key.locks().values()
    assert f"terraform force-unlock {lock['ID']}" in alert["notes"][0]
    assert "terraform_data.a" in configuration.follow(explicit(alert)[0]).stdout
