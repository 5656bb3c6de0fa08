import json
import shutil
from pathlib import Path

import pytest

pytestmark = [pytest.mark.e2e, pytest.mark.release]

LEGACY = ("aws_cloudwatch_log_group.legacy", "aws_route.legacy", "aws_internet_gateway.legacy")
# No probe can tell that this one still exists. Only the plan makes its loss certain.
TOKEN = 'resource "terraform_data" "token" {}\n'


def removed(*addresses):
    return "".join(f"removed {{\n from = {a}\n lifecycle {{ destroy = false }}\n}}\n" for a in addresses)


def declare_a_plan(guard, project):
    project.run("plan", "-out=tfplan")
    (project.folder / "plan.json").write_text(project.run("show", "-json", "tfplan"))
    return guard.cli("expect", project.address, project.folder / "plan.json")


def test_a_declared_plan_passes_any_other_loss_is_repaired_and_audit_finds_what_was_forgotten(
    guard, new_project
):
    project = new_project()
    legacy, token = project.folder / "legacy.tf", project.folder / "token.tf"
    shutil.copy(Path(__file__).with_name("legacy.tf"), legacy)
    token.write_text(TOKEN)
    project.run("apply", "-auto-approve")

    legacy.write_text(removed(*LEGACY))
    assert "removes 3 objects" in declare_a_plan(guard, project)
    project.run("apply", "tfplan")
    assert guard.finish_pending() == []
    assert "legacy" not in project.run("state", "list")
    assert "another serial" in guard.cli("expect", project.address, project.folder / "plan.json", status=2)

    assert "removes 0 objects" in declare_a_plan(guard, project)
    token.write_text(removed("terraform_data.token"))
    project.run("apply", "-auto-approve")
    (alert,) = guard.finish_pending()
    assert (alert["verdict"], alert["held"]) == ("lost", True)
    assert [departed["address"] for departed in alert["departed"]] == ["terraform_data.token"]
    token.write_text(TOKEN)
    assert "could now destroy" in project.run("plan", status=1)
    guard.cli("release", project.address, "--yes")
    assert project.plans_no_changes()

    assert "Wrote 3 import blocks" in guard.cli(
        "audit", project.address, "--out", project.folder / "imports.tf"
    )
    shutil.copy(Path(__file__).with_name("legacy.tf"), legacy)
    assert "3 imported, 0 added, 0 changed, 0 destroyed" in project.run("apply", "-auto-approve")
    assert json.loads(guard.cli("audit", project.address, "--json"))["departed"] == []
    assert guard.finish_pending() == []
