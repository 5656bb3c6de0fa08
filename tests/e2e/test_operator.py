"""A new user's first day, with the installed wheel."""

import json
import os
import platform
import shlex

import pytest

from tests.e2e.guard import Inbox
from tests.e2e.installed import add, install, wheel
from tests.e2e.programs import TOOLS, cdk_environment, run
from tests.e2e.terraform import Project

pytestmark = [pytest.mark.e2e, pytest.mark.release]

BUCKET = "operator-state"
ADDRESS = f"s3://{BUCKET}"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """Without the sandbox extra, which an operator doesn't need."""
    return install(tmp_path_factory.mktemp("wheel"), wheel, "cdk")


def test_from_deploy_to_remove(aws, new_bucket, programs, tmp_path):
    work, code = tmp_path / "work", tmp_path / "operator"
    work.mkdir()
    code.mkdir()
    environment = cdk_environment(tmp_path, f"{programs}{os.pathsep}{TOOLS / 'bin'}")

    def shell(line, status=0):
        return run("sh", "-c", line, cwd=work, env=environment, status=status)

    def data(line):
        return json.loads(shell(f"{line} --json").splitlines()[-1])

    guard, pager = new_bucket(BUCKET), Inbox(aws, "pager")
    (tmp_path / "guard.toml").write_text('[[keys]]\npattern = "scratch/*"\nhold = false\n')
    flags = f"--lock-table {guard.lock_table} --email ops@example.com --architecture {platform.machine()}"
    first = data(f"tfstate-guard deploy {ADDRESS} {flags} --config ../guard.toml --yes")
    assert (first["deployed"], first["before"], list(work.iterdir())) == (True, None, [])
    guard.attach()

    again = data(f"tfstate-guard deploy {ADDRESS} --mode alert --dry-run")
    assert again["before"] == first["settings"]
    assert again["settings"] == first["settings"] | {"mode": "alert"}
    assert again["settings"]["keys"] == [{"pattern": "scratch/*", "hold": False}]
    assert "none  (was ops@example.com)" in shell(
        f"tfstate-guard deploy {ADDRESS} --config ../guard.toml --dry-run"
    )
    assert data(f"tfstate-guard deploy {ADDRESS} --yes")["outputs"] == first["outputs"]

    with guard.running():
        shell(f"tfstate-guard subscribe {ADDRESS} {pager.arn} --yes")
        assert "A lost state was back" in shell(f"tfstate-guard doctor {ADDRESS} --drill --yes")
        guard.finish_pending()
        assert pager.take() == []

        project = Project(code, "terraform", BUCKET, dynamodb_table=guard.lock_table)
        project.run("apply", "-auto-approve")
        guard.finish_pending()
        project.run("state", "rm", "aws_iam_role.app")
        (alert,) = guard.finish_pending()
        assert (alert["severity"], alert["action"], len(pager.take())) == ("warning", "none", 1)

        (command,) = [line for line in alert["next"] if line.startswith("tfstate-guard restore")]
        shell(f"echo y | {command}")
        assert project.plans_no_changes()
        assert guard.finish_pending() == []

        shell(f"tfstate-guard undo {project.address} --yes")
        assert "aws_iam_role.app" not in project.run("state", "list")
        assert guard.finish_pending() == []
        assert project.key in shell(f"tfstate-guard backtest {ADDRESS}")
        shell(f"tfstate-guard report {ADDRESS}")
        (report,) = work.iterdir()
        assert "aws_iam_role.app" in report.read_text(encoding="utf-8")

        project.run("apply", "-refresh-only", "-auto-approve", account="999999999999")
        assert [alert["held"] for alert in guard.finish_pending()] == [True]

    (release,) = [
        line for line in shell(f"tfstate-guard remove {ADDRESS} --yes").splitlines() if "release" in line
    ]
    assert shlex.split(release)[2] == project.address
    assert "has no guard" in shell(f"tfstate-guard remove {ADDRESS} --yes", status=2)
    assert "aws_vpc.main" in shell(f"echo y | {release}")
    assert "1 to add" in project.run("plan")


def test_with_the_sandbox_extra_the_wheel_runs_the_demo(programs, tmp_path):
    (built,) = programs.parents[1].glob("dist/*.whl")
    add(programs, f"tfstate-guard[sandbox] @ {built.as_uri()}")
    assert "restored" in run(programs / "tfstate-guard", "demo", cwd=tmp_path)
