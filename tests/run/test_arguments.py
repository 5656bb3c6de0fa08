import os
from pathlib import Path

import pytest

from tfstate_guard_cli.common.program import environment_for_steps
from tfstate_guard_cli.run.arguments import read_arguments


def read(line):
    return read_arguments(["terraform", *line.split()])


@pytest.mark.parametrize(
    "line",
    [
        "",
        "plan",
        "state rm apply",
        "-chdir=x init",
        "-help apply",
        "apply -help",
        "apply -json",
        "apply -var",
    ],
)
def test_what_is_left_to_the_program(line):
    assert read(line) is None


def test_each_flag_goes_to_its_step():
    given = read("apply -target a.b --var=x=1 -auto-approve -lock-timeout 5s -backup=b -json -refresh=false")

    assert " ".join(given.for_plan) == "-target a.b --var=x=1 -lock-timeout 5s -json -refresh=false"
    assert " ".join(given.for_apply(with_variables=False)) == "-lock-timeout 5s -backup=b"
    assert "--var=x=1" in given.for_apply(with_variables=True)
    assert (given.is_on("auto-approve"), given.is_on("refresh", True), given.is_on("lock", True)) == (
        True,
        False,
        True,
    )


def test_a_value_is_never_taken_for_a_flag_or_a_plan():
    given = read("destroy -var -auto-approve -auto-approve=true -auto-approve=false")

    assert (given.is_on("auto-approve"), given.plan_file, given.for_plan[-1]) == (False, None, "-destroy")


def test_a_plan_is_looked_for_in_the_folder(tmp_path):
    (tmp_path / "tfplan").touch()

    given = read(f"-chdir={tmp_path} apply -destroy -input=false tfplan -no-color")

    assert (given.plan_file, given.folder) == (tmp_path / "tfplan", tmp_path)
    assert given.for_apply(with_variables=False) == ["-destroy", "-input=false", "-no-color"]
    for refused in ("apply other", "apply .", "destroy tfplan", "apply tfplan -auto-approve"):
        assert read(f"-chdir={tmp_path} {refused}") is None


def test_the_environment_comes_before_the_command_line(monkeypatch):
    monkeypatch.setenv("TF_CLI_ARGS", "-var 'a=b c'")
    monkeypatch.setenv("TF_CLI_ARGS_apply", "-auto-approve -var=first=1")
    monkeypatch.setenv("TF_CLI_ARGS_plan", "-destroy")

    given = read("apply -auto-approve=false")

    assert (given.for_plan, given.is_on("auto-approve")) == (["-var=first=1", "-var", "a=b c"], False)
    assert given.folder == Path()
    assert not [name for name in environment_for_steps(os.environ) if "TF_CLI_ARGS" in name]
    assert read("apply -from-the-future=1").unknown_flag == "-from-the-future"
