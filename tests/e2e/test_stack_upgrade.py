"""A stack from an earlier release, deployed again by this one."""

import json

import pytest

from tests.e2e.installed import SECOND_RELEASE, add, git_url, install, wheel
from tests.e2e.programs import ROOT
from tests.e2e.terraform import Project
from tests.e2e.two_versions import install_commit

pytestmark = [pytest.mark.e2e, pytest.mark.release]


def test_it_upgrades_in_place_with_its_incidents(aws, new_guard, tmp_path):
    guard, address = new_guard("upgraded"), "s3://upgraded"
    for name in ("earlier", "file", "table"):
        (tmp_path / name).mkdir()
    earlier = install_commit(tmp_path / "earlier", SECOND_RELEASE)
    add(earlier, f"tfstate-guard[cdk] @ {git_url(ROOT)}@{SECOND_RELEASE}")
    guard.deploy_with(earlier)
    outputs = guard.stack.outputs
    by_file = Project(tmp_path / "file", "terraform", guard.bucket, use_lockfile="true")
    by_table = Project(tmp_path / "table", "terraform", guard.bucket, dynamodb_table=guard.lock_table)
    with guard.running():
        for project in (by_file, by_table):
            project.run("apply", "-auto-approve")
        assert guard.finish_pending() == []
        by_file.run("apply", "-refresh-only", "-auto-approve", account="999999999999")
        (incident,) = guard.finish_pending()
        assert (incident["action"], incident["held"]) == ("restored", True)

    guard.deploy_with(install(tmp_path / "installed", wheel, "cdk"))

    assert guard.stack.outputs == outputs
    with guard.running():
        guard.function.invoke({"task": "sweep"})
        assert guard.finish_pending() == []
        assert [a["id"] for a in json.loads(guard.cli("status", address, "--json"))["open"]] == [
            incident["id"]
        ]
        guard.cli("release", by_file.address, "--yes")
        assert by_file.plans_no_changes()

        # The earlier guard knew nothing of this table.
        aws("s3").delete_object(Bucket=guard.bucket, Key=by_table.key)
        assert [(alert["action"], alert["digest"]) for alert in guard.finish_pending()] == [
            ("restored", None)
        ]
        guard.cli("release", by_table.address, "--yes")
        assert by_table.plans_no_changes()
        assert incident["id"] in guard.ended
