"""What `fix` reads from a folder, and what it leaves alone. These objects live only in the state."""

import json
import signal
import subprocess

import pytest

from tests.fix.incidents import assert_it_is_over, edited
from tests.fix.servers import free_port
from tests.run.configuration import environment_in, execute, until
from tests.support.cli import erase_guard
from tests.support.commands import tracked
from tests.support.world import SECRET

pytestmark = pytest.mark.e2e
SLOW = pytest.mark.release
RANDOM = """
terraform {
  required_providers {
    random = { source = "registry.terraform.io/hashicorp/random" }
  }
}

resource "random_password" "db" { length = 20 }
"""


def things(*names):
    return "".join(
        f'resource "terraform_data" "{name}" {{ input = sensitive("{SECRET}") }}\n' for name in names
    )


def drop(configuration, *names):
    def without(state):
        state["resources"] = [each for each in state["resources"] if each["name"] not in names]

    configuration.key.run(edited(configuration, without))


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_with_no_guard_it_follows_moved_changes_no_file_and_can_be_undone(world, applied):
    configuration = applied(things("a", "b", "c"))
    erase_guard(world)
    drop(configuration, "a", "b")
    configuration.write(things("z", "c") + "moved {\n  from = terraform_data.a\n  to = terraform_data.z\n}\n")
    lost, files = configuration.key.head(), files_in(configuration.folder)

    planned = json.loads(configuration.fix("--dry-run", "--json").stdout)
    assert {each["address"]: each["fate"] for each in planned["objects"]} == {
        "terraform_data.a": "put-back",
        "terraform_data.b": "forgotten",
    }
    configuration.fix(typing="n\n", status=1)
    assert configuration.key.head() == lost
    assert "UNTRACKED:\n    - terraform_data.b" in configuration.fix(typing="y\n").stderr

    assert tracked(configuration.key) == ["terraform_data.a", "terraform_data.c"]
    assert files_in(configuration.folder) == files
    configuration.follow("tfstate-guard undo")
    assert tracked(configuration.key) == ["terraform_data.c"]


@SLOW
def test_a_checkout_that_fits_the_state_badly_changes_nothing(applied):
    configuration = applied(things(*"abcde"))
    drop(configuration, "a")
    configuration.write(things("a", "other"))
    lost = configuration.key.head()

    assert "fits" in configuration.fix("--yes", status=2).stderr
    assert configuration.key.head() == lost

    configuration.write(things(*"abcd"))  # One pending removal is no misfit.
    assert "1 to destroy" in configuration.fix("--yes").stdout


@SLOW
def test_it_fails_if_the_plan_would_replace_what_came_back(applied):
    configuration = applied(things("a", "b"))
    drop(configuration, "a")
    configuration.write(things("b") + 'resource "terraform_data" "a" { triggers_replace = 1 }')

    done = configuration.fix("--yes", status=1)

    assert "REPLACES" in done.stderr
    assert "DON'T APPLY: it destroys terraform_data.a" in done.stdout


@SLOW
@pytest.mark.parametrize("program", ["terraform", "tofu"])
def test_a_workspace_with_a_module_above_it_a_variable_file_and_its_own_data_folder(world, applied, program):
    configuration = applied("", program=program, TF_DATA_DIR="data")
    (module := configuration.folder.parent / "module").mkdir()
    (module / "main.tf").write_text(
        'variable "name" {}\n'
        'resource "terraform_data" "a" { for_each = toset([var.name, terraform.workspace]) }'
    )
    configuration.write('variable "name" {}\nmodule "m" {\n  source = "../module"\n  name = var.name\n}\n')
    configuration.write('name = "blue"', "blue.tfvars")
    for words in (
        ["init"],
        ["workspace", "new", "staging"],
        ["apply", "-auto-approve", "-var-file=blue.tfvars"],
    ):
        configuration.plain(*words)
    configuration.key = world.key(f"env:/staging/{configuration.key.name}")
    before = tracked(configuration.key)
    drop(configuration, "a")

    assert "No value for required variable" in configuration.fix("--yes", status=2).stderr
    assert "The plan is clean." in configuration.fix("--yes", "--var-file=blue.tfvars").stdout

    assert tracked(configuration.key) == before


@SLOW
def test_a_provider_that_is_no_longer_configured(applied):
    aliased = 'provider "random" { alias = "old" }\nresource "random_pet" "old" { provider = random.old }\n'
    configuration = applied(RANDOM + aliased + things("a"))
    drop(configuration, "a", "old")
    configuration.write(RANDOM + things("a"))

    configuration.fix("--yes")

    assert tracked(configuration.key) == ["random_password.db", "terraform_data.a"]


@SLOW
def test_a_password_that_was_emptied(world, applied):
    configuration = applied(RANDOM)
    attributes = json.loads(configuration.key.head())["resources"][0]["instances"][0]["attributes"]

    def empty(state):
        state["resources"][0]["instances"][0]["attributes"]["result"] = ""

    configuration.key.run(edited(configuration, empty))
    (alert,) = configuration.key.look()

    assert attributes["result"] not in configuration.follow(alert["next"][0]).stderr

    assert json.loads(configuration.key.head())["resources"][0]["instances"][0]["attributes"] == attributes
    assert_it_is_over(configuration)


@SLOW
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupt_removes_the_private_copy(applied, number):
    configuration = applied(things("a", "b"))
    drop(configuration, "a")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    command = ["env", "--default-signal", "tfstate-guard", "fix"]  # A background job would ignore Ctrl-C.
    with subprocess.Popen(
        command, cwd=configuration.folder, env=configuration.environment, **pipes
    ) as process:
        (private,) = until(configuration.private_files)
        until((private / "copy/states/default/terraform.tfstate").exists)
        assert private.stat().st_mode & 0o077 == 0
        process.send_signal(number)
        assert process.wait(60) != 0

    assert (configuration.private_files(), tracked(configuration.key)) == ([], ["terraform_data.b"])


@SLOW
def test_a_terragrunt_unit(world, tmp_path):
    (unit := tmp_path / "unit").mkdir()
    (source := tmp_path / "source").mkdir()
    key, environment = world.key(), environment_in(tmp_path) | {"TG_TF_PATH": "terraform"}
    backend = {
        "bucket": world.bucket,
        "key": key.name,
        "use_path_style": True,
        "skip_metadata_api_check": True,
    }
    (source / "backend.tf.json").write_text(json.dumps({"terraform": {"backend": {"s3": backend}}}))
    (source / "main.tf").write_text(
        'variable "a" {}\nvariable "b" {}\nresource "terraform_data" "x" { for_each = toset([var.a, var.b]) }'
    )
    (unit / "terragrunt.hcl").write_text("""
terraform {
  source = "../source"
  extra_arguments "b" {
    commands  = get_terraform_commands_that_need_vars()
    arguments = ["-var", "b=second"]
  }
}
inputs = { a = "first" }
""")
    execute(["terragrunt", "apply", "-auto-approve"], unit, environment)
    before = tracked(key)
    key.delete()

    assert "The plan is clean." in execute(["tfstate-guard", "fix", "--yes"], unit, environment).stdout

    assert tracked(key) == before
    assert (
        json.loads(execute(["tfstate-guard", "history", "--json"], unit, environment).stdout)["key"]
        == key.name
    )


@SLOW
def test_run_points_to_fix_on_a_held_state(world, applied, on_postgres):
    configuration = applied(on_postgres.text(), "none")
    configuration.key.delete()
    assert configuration.key.look()[0]["held"]

    assert "run here: tfstate-guard fix" in configuration.run("apply", "-auto-approve", status=1).stderr


@SLOW
def test_a_held_restore_of_what_was_forgotten_on_purpose_is_taken_out_again(world, applied, on_postgres):
    configuration = applied(on_postgres.text(2))
    living = on_postgres.living()
    configuration.key.delete()
    configuration.write(on_postgres.text(0))
    assert configuration.key.look()[0]["held"]

    configuration.fix("--yes")

    assert_it_is_over(configuration)
    assert (tracked(configuration.key), on_postgres.living()) == ([], living)


@SLOW
def test_what_a_run_writes_back_after_fix_is_held_and_taken_out_again(world, applied, on_postgres):
    configuration = applied(on_postgres.text(2))
    key, living = configuration.key, on_postgres.living()
    key.delete()
    configuration.write(on_postgres.text(1))
    assert key.look()[0]["held"]
    next_snapshot = edited(configuration, lambda _: None)
    configuration.fix("--yes")
    kept = tracked(key)
    world.later(2)

    key.save(next_snapshot)

    [alert] = key.look()
    assert ([each["kind"] for each in alert["findings"]], key.holds()) == (["written-back"], ["file"])
    configuration.fix("--yes")
    assert_it_is_over(configuration)
    assert (tracked(key), on_postgres.living()) == (kept, living)


@SLOW
@pytest.mark.parametrize("port", ["the wrong server's", "a closed one"])
def test_a_hold_stays_while_the_provider_cannot_tell(world, applied, on_postgres, port):
    configuration = applied(on_postgres.text(2))
    configuration.key.delete()
    configuration.key.look()
    wrong = on_postgres.wrong.removeprefix("-var=") if "wrong" in port else f"port={free_port()}"

    said = configuration.fix("--yes", "--var", wrong, status=1).stdout

    assert (wrong.partition("=")[2] in said, "The hold stays." in said) == (True, True)
    assert configuration.key.holds() == ["file"]
