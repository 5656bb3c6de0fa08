"""The command as a whole."""

import ast
import os
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from typer.main import get_command

import tfstate_guard_cli
from tests.support.cli import refusal, run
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


def started(entry, *words):
    """Its answer, and what it imported beyond a bare Python."""
    code = f"from tfstate_guard_cli.entry import {entry}; {entry}()"
    bare, done = (
        subprocess.run(
            [sys.executable, "-X", "importtime", "-c", each, *words], capture_output=True, text=True
        )
        for each in ("pass", code)
    )
    ours, usual = (set(re.findall(r"\| +([\w.]+)$", each.stderr, re.M)) for each in (done, bare))
    return done, {name.partition(".")[0] for name in ours - usual}


def test_the_overview_has_every_command_in_a_group_and_cuts_nothing():
    done, imported = started("main", "--help")
    assert (done.stdout, imported) == (run("--help").stdout, {"tfstate_guard_cli"})
    listed = dict(re.findall(r"^  (\S+) +(.*)", done.stdout, re.MULTILINE))
    assert sorted(listed) == sorted(get_command(app).commands)
    assert list(listed)[:2] == ["status", "fix"]
    assert [summary for summary in listed.values() if not re.search(r"\w\.$", summary)] == []
    assert max(map(len, done.stdout.splitlines())) <= 80


def test_a_command_that_is_only_passed_on_loads_nothing_whatever_flags_run_has(tmp_path, monkeypatch):
    (program := tmp_path / "terraform").write_text('#!/bin/sh\necho "$@"; yes | head -1; exit 2')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    options = [each for each in get_command(app).commands["run"].params if each.opts[0].startswith("--")]
    flags = [word for each in options for word in (each.opts[0], *["x"] * (not each.is_flag))]
    for words in (["as_terraform"], ["main", "run", "terraform"], ["main", "run", *flags, "--", "terraform"]):
        done, imported = started(*words, "plan", "-x")
        assert (done.returncode, done.stdout, "Broken pipe" in done.stderr) == (2, "plan -x\ny\n", False)
        assert imported & {"typer", "msgspec", "tfstate_guard"} == set()


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["run", "--strikt", "--", "sh"], "No such option"),
        (["run", "--", "no-such", "plan"], "no program no-such"),
        (["run", "--", "", "plan"], "no program"),
    ],
)
def test_a_mistake_under_run_is_still_explained(words, said):
    done, _ = started("main", *words)
    assert (done.returncode, said in done.stderr) == (2, True)
