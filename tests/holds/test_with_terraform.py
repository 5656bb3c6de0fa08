"""Real terraform and tofu: however an object is forgotten, it ends alive and the plan ends clean."""

import json
import re

import pytest

from tests.run.configuration import AWS, Configuration, execute
from tests.support.cli import data

pytestmark = [pytest.mark.e2e]
SLOW = pytest.mark.release

VPC = 'resource "aws_vpc" "main" { cidr_block = "10.7.0.0/16" }\n'
OTHER = 'resource "terraform_data" "other" {}\n'
ENTRY = "terraform_data.held_by_tfstate_guard"
BOTH = ["terraform", "tofu"]


@pytest.fixture
def with_a_vpc(world, tmp_path):
    def applied(program, text=VPC, **backend):
        configuration = Configuration(world, tmp_path, AWS + text, program, backend)
        configuration.plain("apply", "-auto-approve")
        world.later(2)
        assert configuration.key.look() == []
        configuration.vpc = next(id for id in configuration.key.ids() if id.startswith("vpc-"))
        return configuration

    return applied


def refused(configuration, *words):
    """Terraform's error, without its frame and line breaks."""
    return " ".join(configuration.plain(*words, status=1).stderr.split())


def offered(output, way):
    """The command under the line that starts so."""
    return re.search(rf"# If (?:it|the change) was {way}.*\n\s*(.+)", output)[1]


def assert_ends_well(world, configuration):
    configuration.plain("apply", "-auto-approve")
    assert configuration.plans_no_changes()
    assert world.aws("ec2").describe_vpcs(Filters=[{"Name": "vpc-id", "Values": [configuration.vpc]}])["Vpcs"]
    world.later(2)
    assert configuration.key.look() == []
    assert (configuration.key.holds(), data("status", f"s3://{world.bucket}")["open"]) == ([], [])


@pytest.mark.parametrize("program", [pytest.param("terraform", marks=SLOW), "tofu"])
def test_a_state_rm_of_the_only_object_with_no_lock(world, with_a_vpc, program):
    configuration = with_a_vpc(program, use_lockfile=False)
    configuration.write(AWS)
    configuration.plain("state", "rm", "aws_vpc.main")
    (alert,) = configuration.key.look()
    assert (alert["action"], alert["held"]) == ("restored", True)

    # A stranger has only Terraform's error to go by.
    error = refused(configuration, "apply", "-auto-approve")
    shown = configuration.follow(re.search(r'\["Run: (.+?)"\]', error)[1]).stdout
    configuration.follow(offered(shown, "meant"))

    assert_ends_well(world, configuration)


@SLOW
@pytest.mark.parametrize("program", BOTH)
def test_a_delete_to_start_over_under_a_lock_file(world, with_a_vpc, program):
    configuration = with_a_vpc(program)
    configuration.key.delete()
    configuration.write(AWS + OTHER)
    (alert,) = configuration.key.look()
    assert (alert["action"], alert["held"], alert["open"]) == ("restored", True, True)

    error = refused(configuration, "apply", "-auto-approve")
    configuration.follow(re.search(r"If the change was meant.*?run: (tfstate-guard \S+ \S+)", error)[1])

    assert_ends_well(world, configuration)


@SLOW
@pytest.mark.parametrize("program", BOTH)
def test_a_state_rm_of_everything_under_a_lock_table(world, with_a_vpc, program):
    configuration = with_a_vpc(program, dynamodb_table=world.lock_table)
    configuration.plain("state", "rm", "aws_vpc.main")
    configuration.write(AWS)
    assert configuration.key.look()[0]["held"]
    status = configuration.follow(f"tfstate-guard status s3://{world.bucket}").stdout

    for typed, code in (("", 2), ("\n", 1)):
        command = ["sh", "-c", offered(status, "an accident")]
        asked = execute(command, configuration.folder, configuration.environment, code, typed).stderr
        assert re.search(r"DESTROYS.*\n\s*aws_vpc.main\n", asked)
    assert "tfstate-guard" in refused(configuration, "apply", "-auto-approve")
    configuration.follow(offered(status, "meant"))

    assert_ends_well(world, configuration)


@SLOW
@pytest.mark.parametrize("program", BOTH)
@pytest.mark.parametrize("way_out", ["release", "state rm"])
def test_after_an_accident_with_no_lock_nothing_runs_until_the_entry_is_gone(
    world, with_a_vpc, program, way_out
):
    configuration = with_a_vpc(program, use_lockfile=False)
    configuration.plain("apply", "-refresh-only", "-auto-approve", "-var=account=999999999999")
    (alert,) = configuration.key.look()

    for flag in ("-lock=false", "-refresh=false", "-refresh-only", "-target=aws_vpc.main", "-destroy"):
        assert ENTRY in refused(configuration, "apply", "-auto-approve", flag)
    assert ENTRY in configuration.run("apply", "-auto-approve", status=1).stderr
    if way_out == "release":
        configuration.follow(alert["ways"]["accident"]["command"])
    else:
        configuration.plain("state", "rm", ENTRY)

    assert configuration.plans_no_changes()
    assert_ends_well(world, configuration)


@SLOW
@pytest.mark.parametrize("program", BOTH)
def test_workspace_delete_force(world, tmp_path, program):
    configuration = Configuration(world, tmp_path, AWS + VPC, program, {"use_lockfile": False})
    configuration.plain("workspace", "new", "trial")
    configuration.plain("apply", "-auto-approve")
    configuration.key = key = world.key(f"env:/trial/{configuration.key.name}", "none")
    (configuration.vpc,) = key.ids()
    world.later(2)
    assert key.look() == []
    configuration.plain("workspace", "select", "default")
    configuration.plain("workspace", "delete", "-force", "trial")
    configuration.write(AWS + OTHER)
    (alert,) = key.look()

    configuration.plain("workspace", "select", "-or-create", "trial")
    assert ENTRY in refused(configuration, "apply", "-auto-approve")
    configuration.plain("workspace", "select", "default")
    configuration.follow(alert["ways"]["meant"]["command"])
    configuration.plain("workspace", "select", "-or-create", "trial")

    assert_ends_well(world, configuration)


@SLOW
@pytest.mark.parametrize(("text", "way_out"), [("", "fix"), (VPC, "fix"), (VPC, "release")])
def test_what_a_run_writes_back_after_an_undo(world, with_a_vpc, text, way_out):
    configuration = with_a_vpc("terraform")
    configuration.key.delete()
    (restore,) = configuration.key.look()
    read = json.loads(configuration.key.head())
    configuration.follow(restore["ways"]["meant"]["command"])
    configuration.write(AWS + text)
    world.later(2)
    configuration.key.save(json.dumps(read | {"serial": read["serial"] + 1}, indent=2).encode())
    (alert,) = configuration.key.look()
    assert "wrote back 1 object" in refused(configuration, "apply", "-auto-approve")

    configuration.follow(next(command for command in alert["next"] if way_out in command.split()))

    assert (configuration.vpc in configuration.key.ids()) == bool(text)
    assert_ends_well(world, configuration)
