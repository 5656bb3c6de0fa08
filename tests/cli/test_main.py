"""The command as a whole."""

import ast
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import tfstate_guard_cli
from tests.support.cli import refusal
from tfstate_guard_cli.main import app


def test_the_version_is_the_packages_and_loads_neither_boto3_nor_cdk():
    code = "from tfstate_guard_cli.main import app; app(['--version'])"
    done = subprocess.run([sys.executable, "-X", "importtime", "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, f"tfstate-guard {version('tfstate-guard')}\n")
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert imported & {"typer", "boto3", "botocore", "aws_cdk"} == {"typer"}


def test_restore_keeps_its_own_version_flag(aws):
    assert "doesn't exist" in refusal("restore", "s3://absent/prod.tfstate", "--version", "3HL4kqtJ")


def test_every_command_is_listed():
    modules = (Path(tfstate_guard_cli.__file__).parent / "commands").glob("*.py")
    nodes = [node for path in modules for node in ast.parse(path.read_text()).body]
    written = {node.name for node in nodes if isinstance(node, ast.FunctionDef) and node.name[0] != "_"}
    assert {command.callback.__name__ for command in app.registered_commands} == written
