"""Prompts, progress, outputs, exit codes and Ctrl-C."""

import json
import os
import re
import signal
import socket

import pytest

from tests.run.configuration import execute, gate, until
from tests.support.cli import redeploy, remove_guard

pytestmark = pytest.mark.e2e
release = pytest.mark.release

TWO = """
variable "text" { default = "é" }

resource "terraform_data" "a" {
  input = var.text
  provisioner "local-exec" { command = "echo hello" }
}

resource "terraform_data" "b" { depends_on = [terraform_data.a] }

output "map" { value = { text = var.text, list = [1, 2] } }

output "all" {
  value = [
    tolist(["a\\"b", "c\\nEOT\\n"]), toset([1.50, 12345678901234567890.25]), tomap({ "k y" = [] }), {}, true,
    null, tostring(null), true ? null : tolist([["x"]]), true ? null : { a = 1 },
    true ? null : toset([tolist([1])]),
  ]
}

output "lines" { value = "one\\ntwo" }

output "hidden" {
  value     = "not for the screen"
  sensitive = true
}
"""
FAILING = """
resource "terraform_data" "a" {
  provisioner "local-exec" { command = "exit 3" }
}
"""


def comparable(text):
    return [re.sub(r"[0-9a-f-]{36}|\d+s", "", line) for line in text.splitlines() if line.strip()]


def test_it_prints_what_the_program_prints(new_configuration, program):
    configuration = new_configuration(TWO, program)
    commands = [("apply", "-auto-approve", "-var", "text=ü"), ("destroy", "-auto-approve")]

    plain = [configuration.plain(*words) for words in commands]
    configuration.world.serve()
    wrapped = [configuration.run(*words) for words in commands]

    for ours, theirs in zip(wrapped, plain, strict=True):
        assert comparable(ours.stdout) == comparable(theirs.stdout)
        assert ours.stderr == ""
    assert configuration.world.serve(5) == []


@release
def test_it_asks_and_takes_only_yes(new_configuration):
    configuration = new_configuration(TWO)

    assert "Apply cancelled." in configuration.run("apply", typing="y\n", status=1).stdout
    assert "approval: EOF" in configuration.run("apply", status=1).stderr
    assert configuration.key.head() is None
    assert configuration.world.ledger() == []

    asked = configuration.run("apply", typing="yes\r\n").stdout
    assert asked.index("Plan: 2 to add") < asked.index("Enter a value") < asked.index("Apply complete!")
    assert "Enter a value" not in configuration.run("apply").stdout
    assert "really want to destroy" in configuration.run("destroy", typing="no\n", status=1).stdout


@release
def test_errors_go_to_stderr_with_their_place(new_configuration, program):
    configuration = new_configuration(FAILING, program)

    ours = configuration.run("apply", "-auto-approve", status=1)
    assert configuration.world.serve(60) == []
    theirs = configuration.plain("apply", "-auto-approve", status=1)

    assert comparable(ours.stderr) == comparable(theirs.stderr)
    configuration.write("resource {")
    assert "main.tf line 1" in configuration.run("apply", "-auto-approve", status=1).stderr


@release
def test_json_stays_json(new_configuration):
    configuration = new_configuration(TWO)

    def kinds(done):
        messages = [json.loads(line) for line in done.stdout.splitlines()]
        return sorted((m["type"], m.get("changes", {}).get("operation", "")) for m in messages)

    commands = [("apply", "-auto-approve", "-json"), ("destroy", "-auto-approve", "-json")]
    plain = [kinds(configuration.plain(*words)) for words in commands]

    assert [kinds(configuration.run(*words)) for words in commands] == plain


@release
def test_other_subcommands_and_backends_pass_through(new_configuration):
    configuration = new_configuration(TWO)
    configuration.run("plan", "-detailed-exitcode", status=2)
    assert "-auto-approve" in configuration.run("apply", "-help").stdout
    assert "missing" in configuration.run("apply", "missing", status=1).stderr
    assert "not defined" in configuration.run("apply", "-mistyped", status=1).stderr

    configuration.write('{"terraform": {"backend": {"local": {}}}}', "backend.tf.json")
    configuration.run("init", "-reconfigure")
    assert configuration.run("apply", "-auto-approve", flags=["--strict"]).stderr == ""
    assert configuration.world.ledger() == []


@release
def test_variables_a_folder_and_flags_from_the_environment(new_configuration, program):
    configuration = new_configuration(TWO + 'variable "token" {\n  ephemeral = true\n}\n', program)
    folder, environment = configuration.folder, configuration.environment
    environment |= {"TF_CLI_ARGS_apply": "-auto-approve -var 'text=a b'", "TF_CLI_ARGS_plan": "-destroy"}

    command = [f"tfstate-guard-{program}", f"-chdir={folder}", "apply", "--var=token=x"]
    done = execute(command, folder / "tmp", environment | {"TFSTATE_GUARD_STRICT": "1"})

    assert '"text" = "a b"' in done.stdout
    assert "journal" in json.dumps(configuration.world.ledger())


@release
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_an_interrupt_reaches_terraform_once_and_it_saves(new_configuration, send, number):
    configuration = new_configuration(TWO + gate("terraform_data.b"))

    with configuration.at_the_gate("apply", "-auto-approve") as process:
        send(process.pid, number)
        assert process.wait(60) == 1

    assert "Interrupt received" in configuration.output()
    assert "Two interrupts" not in configuration.output()
    assert len(json.loads(configuration.key.head())["resources"]) == 3
    assert configuration.key.locks() == {}
    assert configuration.world.serve(60) == []


@release
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_ctrl_c_or_a_closed_terminal_at_the_question_leaves_no_plan_file(new_configuration, number):
    configuration = new_configuration(TWO)

    with configuration.start("apply") as process:
        until(lambda: "Enter a value" in configuration.output())
        (private,) = configuration.private_files()
        assert private.stat().st_mode & 0o077 == 0
        os.killpg(process.pid, number)
        assert process.wait(60) == 1

    assert (configuration.private_files(), configuration.key.head()) == ([], None)


@release
def test_terraform_outlives_the_command(new_configuration):
    configuration = new_configuration(TWO + gate("terraform_data.b"))

    with configuration.at_the_gate("apply", "-auto-approve") as process:
        process.kill()
        assert configuration.world.serve(60) == []
        configuration.open_the_gate()
        until(lambda: not configuration.key.locks())

    assert configuration.plans_no_changes()
    assert configuration.world.serve(60) == []
    assert configuration.journal() is None


@release
def test_a_run_that_comes_between_the_plan_and_the_apply(new_configuration, program):
    configuration = new_configuration(TWO, program)

    with configuration.start("apply") as process:
        until(lambda: "Enter a value" in configuration.output())
        configuration.plain("apply", "-auto-approve", "-target=terraform_data.a")
        process.communicate(b"yes\nyes\n", timeout=60)

    assert (process.returncode, configuration.output().count("Enter a value")) == (0, 2)
    assert "1 added" in configuration.output()
    assert "stale" not in configuration.output()


@release
def test_a_variable_file_that_is_a_pipe(new_configuration, program):
    configuration = new_configuration(TWO + 'variable "token" {\n  ephemeral = true\n}\n', program)
    configuration.write('text = "from the file"', "terraform.tfvars")
    pipe = """<(echo 'text="piped"'; echo token=1)"""
    line = f"tfstate-guard run {program} apply -auto-approve -var-file={pipe}"

    done = execute(["bash", "-c", line], configuration.folder, configuration.environment)

    assert ('"text" = "piped"' in done.stdout, configuration.private_files()) == (True, [])


def unreachable(configuration):
    """Nothing listens on a port that has just been given back."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    configuration.environment["AWS_ENDPOINT_URL_DYNAMODB"] = f"http://127.0.0.1:{port}"


FAULTS = {
    "has no guard": lambda configuration: remove_guard(configuration.world),
    "Upgrade tfstate-guard here": lambda configuration: redeploy(configuration.world, format=3),
    "ResourceNotFound": lambda configuration: redeploy(configuration.world, ledger_table="deleted"),
    "Could not connect": unreachable,
}


@release
@pytest.mark.parametrize("cause", FAULTS)
def test_its_own_failure_blocks_only_a_strict_run(new_configuration, cause):
    configuration = new_configuration(TWO)
    table = configuration.world.settings.ledger_table
    FAULTS[cause](configuration)
    configuration.world.configure(ledger_table=table)

    assert cause in configuration.run("apply", "-auto-approve", flags=["--strict"], status=1).stderr
    assert configuration.key.head() is None

    warnings = configuration.run("apply", "-auto-approve").stderr
    assert cause in warnings
    assert all(line.startswith("warning: ") for line in warnings.splitlines())
    assert configuration.plans_no_changes()


LONG_ERROR = """
resource "terraform_data" "a" {
  input = "x"
  lifecycle {
    postcondition {
      condition     = length(self.output) > 5
      error_message = "${join(" ", [for n in range(40) : "word-${n}"])}.\\n\\n  A quote that ${join("", [
        for n in range(12) : "goes on "
      ])}and on."
    }
  }
}
"""


@pytest.mark.parametrize("flags", [pytest.param("-no-color", marks=release), ""])
def test_an_error_keeps_the_programs_frame_and_wrapping(new_configuration, program, flags):
    configuration = new_configuration(LONG_ERROR, program)
    configuration.environment["TF_CLI_ARGS"] = flags
    errors = []
    for way in (configuration.plain, configuration.run):
        errors.append(re.sub(r"\x1b\[[\d;]*m", "", way("apply", "-auto-approve", status=1).stderr))
        configuration.plain("state", "rm", "terraform_data.a")
    assert (errors[1], "│ word-0" in errors[0]) == (errors[0], not flags)
