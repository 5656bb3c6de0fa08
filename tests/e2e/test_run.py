"""The deployed function watches a journal through its real queue. tests/run has the other journeys."""

import json
import os
import shlex
import signal
import subprocess

import pytest

from tests.e2e.programs import run
from tests.run.configuration import gate, until
from tests.support.cli import explicit

pytestmark = [pytest.mark.e2e, pytest.mark.release]


def test_a_killed_apply_under_a_lock_table(aws, guard, new_project):
    project = new_project(lock="table")
    (project.folder / "gate.tf").write_text(gate("aws_subnet.private", "aws_iam_role.app"))
    (project.folder / "closed").touch()
    command = [guard.command, "run", "--strict", "--", project.program, "apply", "-auto-approve"]
    options = {"cwd": project.folder, "env": os.environ | project.environment(), "start_new_session": True}

    def is_journalled():
        items = aws("dynamodb").scan(TableName=guard.stack.outputs["LedgerTable"])["Items"]
        return any("terraform_data.gate" in item.get("steps", {}).get("S", "") for item in items)

    with subprocess.Popen(command, **options) as process:
        try:
            until(is_journalled, 120)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
    (project.folder / "closed").unlink()
    vpcs = aws("ec2").describe_vpcs()["Vpcs"]
    lock = aws("dynamodb").get_item(
        TableName=guard.lock_table, Key={"LockID": {"S": f"{guard.bucket}/{project.key}"}}
    )
    project.run("force-unlock", "-force", json.loads(lock["Item"]["Info"]["S"])["ID"])

    (alert,) = guard.finish_pending()

    assert (alert["rule"], alert["counts"]["alive"], alert["counts"]["unknown"]) == ("unsaved", 4, 1)
    assert "Created but not saved" in guard.mail()[0]["Subject"]
    run(guard.command, *shlex.split(explicit(alert)[0])[1:], cwd=project.folder)
    assert "4 imported, 1 added" in project.run("apply", "-auto-approve")
    assert project.plans_no_changes()
    assert len(aws("ec2").describe_vpcs()["Vpcs"]) == len(vpcs)
    assert (guard.finish_pending(), guard.ended[-1]) == ([], alert["id"])
