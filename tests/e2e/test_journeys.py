import json

import pytest

from tests.e2e.backends import restores_under_every_backend
from tests.e2e.guard import SECOND_ACCOUNT
from tfstate_guard_deploy.bundle import PYTHON_VERSION

pytestmark = pytest.mark.e2e

WRONG_ACCOUNT = "999999999999"
OBJECTS = 4


@pytest.mark.parametrize(
    ("program", "lock"),
    [
        ("terraform", "file"),
        pytest.param("tofu", "file", marks=pytest.mark.release),
        pytest.param("terraform", "table", marks=pytest.mark.release),
    ],
)
def test_a_lost_state_comes_back_and_a_real_destroy_stands(aws, guard, new_project, program, lock):
    project = new_project(program, lock)
    assert f"{OBJECTS} added" in project.run("apply", "-auto-approve")
    assert guard.finish_pending() == []

    aws("s3").delete_object(Bucket=guard.bucket, Key=project.key)
    (alert,) = guard.finish_pending()
    assert (alert["key"], alert["verdict"], alert["action"], alert["held"]) == (
        project.key,
        "lost",
        "restored",
        True,
    )
    assert len(guard.mail()) == 1
    assert "aws_vpc.main" in guard.cli("release", project.address, "--yes")
    assert project.plans_no_changes()

    project.run("apply", "-refresh-only", "-auto-approve", account=WRONG_ACCOUNT)
    (alert,) = guard.finish_pending()
    assert (alert["verdict"], alert["action"], alert["held"]) == ("lost", "restored", True)
    assert alert["counts"]["departed"] == alert["counts"]["alive"] == OBJECTS
    (mail,) = guard.mail()
    assert f"tfstate-guard release {project.address}" in mail["Message"]

    refusal = " ".join(project.run("plan", status=1).split())
    assert alert["reason"] in refusal
    assert f"tfstate-guard release {project.address}" in refusal
    assert f"tfstate-guard undo {project.address}" in refusal
    guard.cli("release", project.address, "--yes")
    assert project.plans_no_changes()
    assert guard.finish_pending() == []

    assert f"{OBJECTS} destroyed" in project.run("destroy", "-auto-approve")
    (alert,) = guard.finish_pending()
    assert (alert["verdict"], alert["action"], alert["severity"]) == ("destroyed", "none", "info")
    assert json.load(aws("s3").get_object(Bucket=guard.bucket, Key=project.key)["Body"])["resources"] == []
    assert guard.mail() == []


@pytest.mark.release
def test_the_buckets_name_is_all_that_it_needs(aws, guard, tmp_path):
    restores_under_every_backend(aws, guard, tmp_path)


@pytest.mark.release
def test_objects_in_a_second_account_are_checked_there(guard, new_project):
    project = new_project()
    project.run("apply", "-auto-approve", account=SECOND_ACCOUNT)
    assert guard.finish_pending() == []

    # In the guard's own account, where none of them is.
    project.run("apply", "-refresh-only", "-auto-approve")
    (alert,) = guard.finish_pending()
    assert (alert["verdict"], alert["action"], alert["counts"]["alive"]) == ("lost", "restored", OBJECTS)
    guard.cli("release", project.address, "--yes")
    assert project.plans_no_changes(account=SECOND_ACCOUNT)

    assert f"{OBJECTS} destroyed" in project.run("destroy", "-auto-approve", account=SECOND_ACCOUNT)
    (alert,) = guard.finish_pending()
    assert (alert["verdict"], alert["action"], alert["counts"]["gone"]) == ("destroyed", "none", OBJECTS)
    assert project.run("state", "list") == ""


@pytest.mark.release
def test_the_schedules_sweep_catches_a_lost_event_and_emits_what_its_alarm_watches(aws, guard, new_project):
    project = new_project()
    project.run("apply", "-auto-approve")
    assert guard.finish_pending() == []
    with guard.losing_events():
        aws("s3").delete_object(Bucket=guard.bucket, Key=project.key)
    assert guard.finish_pending() == []

    rules = guard.stack.properties("AWS::Events::Rule").values()
    ((target,),) = [rule["Targets"] for rule in rules if "ScheduleExpression" in rule]
    assert guard.function.invoke(json.loads(target["Input"])) == {"queued": 1}
    assert [(alert["key"], alert["action"]) for alert in guard.finish_pending()] == [
        (project.key, "restored")
    ]

    alarms = guard.stack.properties("AWS::CloudWatch::Alarm")
    ((_, sweeps),) = [alarm["Metrics"] for name, alarm in alarms.items() if "NoSweeps" in name]
    watched = sweeps["MetricStat"]["Metric"]
    (emitted,) = [record for record in guard.function.records() if watched["MetricName"] in record]
    (metrics,) = emitted["_aws"]["CloudWatchMetrics"]
    assert metrics["Namespace"] == watched["Namespace"]
    assert [{name: emitted[name] for name in names} for names in metrics["Dimensions"]] == [
        {dimension["Name"]: dimension["Value"] for dimension in watched["Dimensions"]}
    ]


def test_the_failures_alarm_watches_what_the_function_emits(aws, guard):
    aws("s3").put_object(Bucket=guard.bucket, Key="notes.txt", Body=b"No state.")
    assert guard.finish_pending() == []
    emitted = [record for record in guard.function.records() if "_aws" in record][-1]
    (metrics,) = emitted["_aws"]["CloudWatchMetrics"]
    (dimensions,) = metrics["Dimensions"]
    alarms = aws("cloudwatch").describe_alarms()["MetricAlarms"]
    watched = [
        {d["Name"]: d["Value"] for d in a["Dimensions"]}
        for a in alarms
        if a.get("Namespace") == metrics["Namespace"]
    ]
    assert {name: emitted[name] for name in dimensions} in watched


def test_the_deployed_bytecode_does_not_depend_on_file_times(guard):
    unchecked_hash = 1
    tag = f"cpython-{PYTHON_VERSION.replace('.', '')}"
    for module in ("tfstate_guard/__pycache__/handler", "boto3/__pycache__/session"):
        assert (guard.function.code / f"{module}.{tag}.pyc").read_bytes()[4] == unchecked_hash


@pytest.mark.release
def test_a_second_guard_comes_and_goes_and_leaves_its_bucket_as_it_was(aws, guard, new_guard):
    s3, second = aws("s3"), new_guard("second-state")
    queue = aws("sqs").create_queue(QueueName="audit")["QueueUrl"]
    arn = aws("sqs").get_queue_attributes(QueueUrl=queue, AttributeNames=["QueueArn"])["Attributes"][
        "QueueArn"
    ]
    theirs = {"QueueConfigurations": [{"Id": "audit", "QueueArn": arn, "Events": ["s3:ObjectCreated:*"]}]}
    s3.put_bucket_notification_configuration(Bucket=second.bucket, NotificationConfiguration=theirs)
    written = s3.put_object(Bucket=second.bucket, Key="prod.tfstate", Body=b"{}")["VersionId"]

    def notifications(bucket):
        found = s3.get_bucket_notification_configuration(Bucket=bucket)
        return {name: value for name, value in found.items() if name != "ResponseMetadata"}

    second.deploy()
    assert notifications(second.bucket) == theirs | {"EventBridgeConfiguration": {}}
    second.destroy()
    assert notifications(second.bucket) == theirs
    assert [v["VersionId"] for v in s3.list_object_versions(Bucket=second.bucket)["Versions"]] == [written]
    assert second.stack.outputs["LedgerTable"] in aws("dynamodb").list_tables()["TableNames"]
    assert notifications(guard.bucket) == {"EventBridgeConfiguration": {}}
