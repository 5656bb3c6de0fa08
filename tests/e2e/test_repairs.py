"""Each accident reaches a clean plan by the alert's commands alone."""

import json
import re
import shlex

import pytest

from tests.support.cli import explicit

pytestmark = [pytest.mark.e2e, pytest.mark.release]

PASSWORD = """
resource "random_password" "db" {
  length = 24
}

output "password" {
  value     = random_password.db.result
  sensitive = true
}
"""
GROUP = 'resource "aws_iam_group" "{0}" {{\n  name = "${{var.name}}-{0}"\n}}\n'
BUCKET = """
resource "aws_s3_bucket" "logs" {{
  bucket = "{}"
  lifecycle {{ create_before_destroy = true }}
}}
"""


@pytest.fixture
def project(new_project):
    return new_project()


def follow(guard, alert):
    """The recommended command, as printed."""
    program, *words = shlex.split(explicit(alert)[0])
    assert program == "tfstate-guard"
    return guard.cli(*words, "--yes")


def head(aws, guard, project):
    return aws("s3").get_object(Bucket=guard.bucket, Key=project.key)["Body"].read()


def vpcs(aws):
    return {vpc["VpcId"] for vpc in aws("ec2").describe_vpcs()["Vpcs"]}


def test_racing_applies(guard, project):
    """The second apply starts, and waits inside a provisioner until the first has come and gone."""
    project.run("apply", "-auto-approve")
    (project.folder / "groups.tf").write_text(GROUP.format("a") + GROUP.format("b"))
    first = f"{project.program} apply -auto-approve -lock=false -target=aws_iam_group.a"
    (project.folder / "race.tf").write_text(
        f'resource "terraform_data" "wait" {{\n provisioner "local-exec" {{ command = "{first}" }}\n}}\n'
    )
    project.run(
        "apply", "-auto-approve", "-lock=false", "-target=terraform_data.wait", "-target=aws_iam_group.b"
    )

    (alert,) = guard.finish_pending()
    assert (alert["rule"], alert["action"], alert["held"]) == ("race", "repaired", True)
    assert "Two runs wrote the state at the same time" in alert["reason"]
    follow(guard, alert)
    assert project.plans_no_changes()
    assert guard.finish_pending() == []


@pytest.mark.parametrize(("choice", "aside"), [(0, "duplicates"), (2, "originals")])
def test_a_deleted_state_that_an_apply_rebuilt(aws, guard, project, choice, aside):
    network, before = project.folder / "network.tf", vpcs(aws)
    network.write_text(network.read_text().replace("name = var.name", 'name_prefix = "app"') + PASSWORD)
    project.run("init")
    project.run("apply", "-auto-approve")
    assert guard.finish_pending() == []
    originals, password = vpcs(aws) - before, project.run("output", "-raw", "password")
    with guard.losing_events():
        aws("s3").delete_object(Bucket=guard.bucket, Key=project.key)
        project.run("apply", "-auto-approve")
    duplicates = vpcs(aws) - before - originals
    (project.folder / "later.tf").write_text(GROUP.format("later"))
    project.run("apply", "-auto-approve")

    alert = guard.finish_pending()[0]
    pairs = {finding["id"]: finding.get("duplicate_id") for finding in alert["findings"]}
    assert {pairs[vpc] for vpc in originals} == duplicates
    told = follow(guard, {"next": explicit(alert)[choice:]})
    assert project.plans_no_changes()
    assert (project.run("output", "-raw", "password") == password) == (aside == "duplicates")

    [command] = re.findall(r"3\. Run: (.*)", told)
    folder = guard.folder / aside
    (folder / "providers.tf").write_text('provider "aws" {\n  skip_metadata_api_check = true\n}\n')
    for step in command.split(" && "):
        _, verb, *flags = shlex.split(step)
        project.run(f"-chdir={folder}", verb, *flags, *["-auto-approve"] * (verb == "destroy"))
    assert vpcs(aws) - before == (originals if aside == "duplicates" else duplicates)
    assert project.plans_no_changes()
    assert guard.finish_pending() == []


@pytest.mark.parametrize("how", ["pushed", "copied"])
def test_a_rolled_back_password(aws, guard, project, how):
    (project.folder / "password.tf").write_text(PASSWORD)
    project.run("init")
    project.run("apply", "-auto-approve")
    (old := project.folder / "old.tfstate").write_bytes(head(aws, guard, project))
    project.run("apply", "-auto-approve", "-replace=random_password.db")
    rotated = project.run("output", "-raw", "password")
    assert guard.finish_pending() == []
    if how == "pushed":
        project.run("state", "push", "-force", old)
    else:
        aws("s3").put_object(Bucket=guard.bucket, Key=project.key, Body=old.read_bytes())

    (alert,) = guard.finish_pending()
    assert (alert["rule"], alert["severity"], alert["action"]) == ("values-lost", "warning", "none")
    assert alert["versions"]["matches"] in alert["reason"]
    assert rotated not in json.dumps([alert, guard.mail()]) + follow(guard, alert)
    assert project.run("output", "-raw", "password") == rotated
    assert project.plans_no_changes()
    assert guard.finish_pending() == []


def test_a_dropped_deposed_object(aws, guard, project):
    s3, file = aws("s3"), project.folder / "bucket.tf"
    file.write_text(BUCKET.format("old-logs"))
    project.run("apply", "-auto-approve")
    s3.put_object(Bucket="old-logs", Key="log")
    file.write_text(BUCKET.format("new-logs"))
    assert "BucketNotEmpty" in project.run("apply", "-auto-approve", status=1)
    assert guard.finish_pending() == []
    s3.delete_object(Bucket="old-logs", Key="log")
    with guard.losing_events():  # To Terraform, and not to the guard, AWS says "not found".
        s3.delete_bucket(Bucket="old-logs")
        project.run("apply", "-auto-approve")
        s3.create_bucket(Bucket="old-logs")
    assert project.plans_no_changes()

    (alert,) = guard.finish_pending()
    assert (alert["rule"], alert["action"], alert["held"]) == ("deposed", "repaired", False)
    assert "deposed" in guard.cli(*shlex.split(explicit(alert)[0])[1:])
    assert "0 added, 0 changed, 1 destroyed" in project.run("apply", "-auto-approve")
    assert "old-logs" not in [bucket["Name"] for bucket in s3.list_buckets()["Buckets"]]
    assert project.plans_no_changes()
    assert guard.finish_pending() == []


def test_an_erased_version(aws, guard, project):
    project.run("apply", "-auto-approve")
    (project.folder / "groups.tf").write_text(GROUP.format("erased"))
    project.run("apply", "-auto-approve")
    assert guard.finish_pending() == []
    where = {"Bucket": guard.bucket, "Key": project.key}
    while b"aws_iam_group" in head(aws, guard, project):
        aws("s3").delete_object(**where, VersionId=aws("s3").head_object(**where)["VersionId"])

    alert = guard.finish_pending()[0]
    assert (alert["rule"], alert["severity"]) == ("erased", "critical")
    (project.folder / "imports.tf").write_text("\n".join(f["import_block"] for f in alert["findings"]))
    project.run("apply", "-auto-approve")
    assert project.plans_no_changes()
    assert (guard.finish_pending(), alert["id"] in guard.ended) == ([], True)


def test_a_job_that_keeps_deleting_states(aws, guard, project):
    project.run("apply", "-auto-approve")
    keys, things = (
        [project.key, *(f"{project.key}.{n}" for n in range(2))],
        json.loads(head(aws, guard, project)),
    )
    for key in keys[1:]:
        vm = {"mode": "managed", "type": "x_vm", "name": "a", "instances": [{"attributes": {"id": key}}]}
        body = json.dumps(things | {"lineage": key, "resources": [vm]})
        aws("s3").put_object(Bucket=guard.bucket, Key=key, Body=body)
    for _ in range(2):
        guard.finish_pending()
        for key in keys:
            aws("s3").delete_object(Bucket=guard.bucket, Key=key)

    alert = max(guard.finish_pending(), key=lambda each: bool(each["repeats"]))
    assert alert["severity"] == "critical"
    follow(guard, alert)
    assert project.plans_no_changes()
    assert (guard.finish_pending(), alert["id"] in guard.ended) == ([], True)
