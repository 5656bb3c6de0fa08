"""A Terraform team adopts the guard. Most of the time goes on the provider's waits for SQS."""

import json
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.cdk.switch import notifications, request
from tests.e2e import two_versions
from tests.e2e.backends import restores_under_every_backend
from tests.e2e.guard import Inbox
from tests.e2e.installed import SECOND_RELEASE, git_url, install, wheel
from tests.e2e.module import ModuleGuard, run_functions_without_docker
from tests.e2e.programs import run
from tests.e2e.terraform import Project
from tests.e2e.two_versions import install_commit
from tests.support.options import many_keys
from tests.support.sandbox import eventually, running, sandbox, workers_of
from tests.support.world import state, unprobeable
from tests.terraform.configuration import Configuration, write_texts
from tfstate_guard.aws import Clients
from tfstate_guard.settings import parameter_name
from tfstate_guard_cli.common.subscriptions import dead_letters_arn, queue_attributes
from tfstate_guard_cli.sandbox.triggers import WORKERS
from tfstate_guard_deploy.eventbridge_switch import FLAG

pytestmark = [pytest.mark.e2e, pytest.mark.release]

APPLY, EVENTS_OFF = ("apply", "-auto-approve"), "the line `eventbridge = true`"


@pytest.fixture
def new_module_guard(aws, new_bucket, monkeypatch, tmp_path):
    run_functions_without_docker(aws, monkeypatch)

    def new(bucket, source, program):
        guard, programs = ModuleGuard(aws, tmp_path, bucket), install(tmp_path / "installed", source)
        assert not list(programs.parent.glob("lib/*/site-packages/aws_cdk"))
        guard.write_module(programs, program)
        return guard

    return new


def everything(aws):
    """The names of all that a guard consists of, but for its ledger."""
    listings = {
        "cloudwatch describe_alarms": "MetricAlarms[].AlarmName",
        "cloudwatch list_dashboards": "DashboardEntries[].DashboardName",
        "events list_rules": "Rules[].Name",
        "iam list_policies": "Policies[].PolicyName",
        "iam list_roles": "Roles[].RoleName",
        "lambda list_functions": "Functions[].FunctionName",
        "logs describe_log_groups": "logGroups[].logGroupName",
        "sns list_topics": "Topics[].TopicArn",
        "sqs list_queues": "QueueUrls",
        "ssm describe_parameters": "Parameters[].Name",
    }
    found = set()
    for listing, names in listings.items():
        service, operation = listing.split()
        found |= set(aws(service).get_paginator(operation).paginate().search(names))
    return {name for name in found if name and "tfstate-guard" in name}


def lose(aws, guard, key):
    """Returns its alert."""
    aws("s3").put_object(Bucket=guard.bucket, Key=key, Body=state(unprobeable(2, key), 1))
    assert guard.finish_pending() == []
    aws("s3").delete_object(Bucket=guard.bucket, Key=key)
    (alert,) = guard.finish_pending()
    return alert


def changes(said):
    """How the module's resources change, by address without an index."""
    found = re.findall(r"# module\.\w+\.(\S+) (?:will|must) be (?!read)(\w+)", said)
    by_address = {(re.sub(r"\[.*?]", "", name), how) for name, how in found}
    assert len(dict(by_address)) == len(by_address), found
    return dict(by_address)


def assert_wired(aws, outputs):
    """What a plan can't show, since it knows no ARN yet, and what moto would not refuse."""
    iam, role = aws("iam"), {"RoleName": outputs["FunctionName"]}
    attached = {each["PolicyName"] for each in iam.list_attached_role_policies(**role)["AttachedPolicies"]}
    made = {name for name in everything(aws) if re.fullmatch(rf"{role['RoleName']}-\d", name)}
    assert (attached, len(made) > 1) == (made, True)
    key = aws("sns").get_topic_attributes(TopicArn=outputs["JsonTopicArn"])["Attributes"]["KmsMasterKeyId"]
    inline = [
        iam.get_role_policy(**role, PolicyName=n) for n in iam.list_role_policies(**role)["PolicyNames"]
    ]
    assert (key[:4], key in str(inline)) == ("arn:", True)
    events, dead = (
        queue_attributes(aws("sqs"), outputs[url]) for url in ("EventsQueueUrl", "DeadLettersUrl")
    )
    assert (dead_letters_arn(events), dead_letters_arn(dead)) == (dead["QueueArn"], None)
    for queue in (events, dead):
        assert {each["Resource"] for each in json.loads(queue["Policy"])["Statement"]} == {queue["QueueArn"]}


def a_second_module_is_refused(aws, bucket, folder):
    before, second = everything(aws), Configuration(folder)
    stored = aws("ssm").get_parameter(Name=parameter_name(bucket))["Parameter"]
    write_texts(folder / "guard")
    given = {"mode": "alert", "emails": ["a@example.com"], "slack_secret": "hook"}
    second.write(module={"guard": {"source": "./guard", "bucket": bucket, **given}})
    second.run("init")
    assert "has a guard already" in second.says(*APPLY, status=1)
    # As when a plan can't look, for the block's depends_on.
    (folder / "guard/blind_override.tf").write_text("locals {\n  other_guards = []\n}\n")
    refusal = second.says(*APPLY, status=1)
    assert ("ParameterAlreadyExists" in refusal, "one_guard_per_bucket" in refusal) == (True, True)
    made = [line for line in second.run("state", "list").split() if ".data." not in line]
    assert made == ["module.guard.terraform_data.deployment"]
    assert everything(aws) == before
    assert aws("ssm").get_parameter(Name=parameter_name(bucket))["Parameter"] == stored


def test_terraform_from_a_wheel_with_its_own_state_in_the_bucket(aws, new_module_guard, tmp_path):
    before, guard = everything(aws), new_module_guard("module.state", wheel, "terraform")
    root, s3, address, own = guard.root, aws("s3"), "s3://module.state", "guard/terraform.tfstate"
    backend = {"bucket": guard.bucket, "key": own, "use_lockfile": True, "use_path_style": True}
    queue = {"id": "audit", "queue_arn": Inbox(aws, "audit").arn, "events": ["s3:ObjectCreated:*"]}

    def configure(*, eventbridge=True, **variables):
        theirs = {"bucket": guard.bucket, "queue": [queue], "eventbridge": eventbridge}
        root.write(
            terraform={"backend": {"s3": backend | {"skip_metadata_api_check": True}}},
            resource={"aws_s3_bucket_notification": {"state": theirs}},
            module={"guard": guard.call(emails=["a@example.com"], **variables)},
            output={"guard": {"value": "${module.guard}"}},
        )

    configure(eventbridge=False)
    root.run("init")
    root.run(*APPLY, "-target=aws_s3_bucket_notification.state")
    theirs = notifications(s3, guard.bucket)
    assert EVENTS_OFF in root.says(*APPLY)
    assert notifications(s3, guard.bucket) == theirs | {FLAG: {}}

    # Their resource turns events off again, and wins, also when the setup function next runs.
    assert changes(root.says(*APPLY)) == {}
    assert "Warning" not in root.says("plan", "-detailed-exitcode")
    assert EVENTS_OFF in root.says(*APPLY, "-replace=module.guard.aws_lambda_invocation.ledger")
    assert notifications(s3, guard.bucket) == theirs
    root.run("plan", "-detailed-exitcode")
    assert EVENTS_OFF in guard.cli("doctor", address, status=1)

    configure(keys=many_keys())
    assert "Warning" not in root.says(*APPLY)
    assert "Warning" not in root.says("plan", "-detailed-exitcode")
    guard.attach()
    with guard.running():
        assert guard.finish_pending() == []
        restores_under_every_backend(aws, guard, tmp_path)
        assert lose(aws, guard, "trial/a")["action"] == "none"
        checks = json.loads(guard.cli("doctor", address, "--drill", "--yes", "--json").splitlines()[-1])[
            "checks"
        ]
        assert {each["check"] for each in checks if each["status"] != "ok"} == {"mode"}
        guard.finish_pending()

        s3.delete_object(Bucket=guard.bucket, Key=own)
        (incident,) = guard.finish_pending()
        assert (incident["key"], incident["action"]) == (own, "restored")
        guard.cli("release", f"{address}/{own}", "--yes")

        configure(keys=many_keys(last="restore"))
        assert changes(root.says(*APPLY)) == {
            "aws_ssm_parameter.keys": "replaced",
            "aws_ssm_parameter.one_guard_per_bucket": "updated",
            "module.guard.aws_lambda_function.this": "updated",
        }
        assert [alert for alert in guard.finish_pending() if alert["severity"] != "info"] == []

    guard.attach()
    with guard.running():
        assert lose(aws, guard, "trial/b")["action"] == "restored"
        for verb in ("deploy", "remove"):
            assert "Terraform owns" in guard.cli(verb, address, "--yes", status=2)
        assert "has a guard already" in request("Create", bucket=guard.bucket, expect="FAILED")["Reason"]
        a_second_module_is_refused(aws, guard.bucket, tmp_path / "second")
        (tmp_path / "earlier").mkdir()
        earlier = install_commit(tmp_path / "earlier", SECOND_RELEASE) / "tfstate-guard"
        refusal = run(earlier, "remove", address, "--yes", cwd=tmp_path, env={"PYTHONPATH": ""}, status=2)
        assert "upgrade" in refusal.lower()

    settings, states = (
        notifications(s3, guard.bucket),
        s3.list_object_versions(Bucket=guard.bucket)["Versions"],
    )
    root.run("destroy", "-auto-approve", "-target=module.guard")
    assert everything(aws) == before
    assert notifications(s3, guard.bucket) == settings
    left = s3.list_object_versions(Bucket=guard.bucket)["Versions"]
    assert {each["VersionId"] for each in states} <= {each["VersionId"] for each in left}

    # What is done while there is no guard stands.
    s3.delete_object(Bucket=guard.bucket, Key="trial/b")
    configure()
    root.run(*APPLY)
    guard.attach()
    with guard.running():
        assert guard.function.invoke({"task": "sweep"})["queued"]
        assert [alert for alert in guard.finish_pending() if alert["severity"] != "info"] == []
    assert not s3.list_objects_v2(Bucket=guard.bucket, Prefix="trial/b")["KeyCount"]
    assert "The guard restored the previous version" in guard.cli("show", incident["id"])


def test_the_first_modules_guard_upgrades_in_place_with_its_incidents(aws, new_module_guard, tmp_path):
    guard, s3 = new_module_guard("upgraded-state", wheel, "terraform"), aws("s3")
    root, current, address = guard.root, guard.command.parent, "s3://upgraded-state"
    site = SimpleNamespace(settings=SimpleNamespace(bucket=guard.bucket), lock_table=guard.lock_table)
    team = two_versions.Team(aws, site, tmp_path)
    (tmp_path / "first").mkdir()
    guard.rewrite_module(install_commit(tmp_path / "first", SECOND_RELEASE))
    root.write(
        module={"guard": guard.call(lock_tables=[guard.lock_table], slack_secret="hook")},
        output={"guard": {"value": "${module.guard}"}},
    )
    root.run("init")
    root.run(*APPLY)
    guard.attach()
    s3.put_bucket_notification_configuration(Bucket=guard.bucket, NotificationConfiguration={FLAG: {}})
    with guard.running():
        incident = lose(aws, guard, "before")
        s3.put_object(Bucket=guard.bucket, Key="during", Body=state(unprobeable(2, "during"), 1))
        wiped = two_versions.Project(team, "wiped")
        assert guard.finish_pending() == []
        wiped.run("")
        (held,) = guard.finish_pending()
    s3.delete_object(Bucket=guard.bucket, Key="during")
    s3.put_bucket_notification_configuration(Bucket=guard.bucket, NotificationConfiguration={})

    guard.rewrite_module(current)
    root.run("init")
    changed = changes(said := root.says(*APPLY))
    assert {name: how for name, how in changed.items() if how not in ("created", "updated")} == {}, said
    assert "Warning" not in said + root.says("plan", "-detailed-exitcode")
    assert notifications(s3, guard.bucket) == {FLAG: {}}

    guard.attach()
    with guard.running():
        restored = [alert["key"] for alert in guard.finish_pending() if alert["action"] == "restored"]
        assert restored == ["during"]
        assert (held["id"] in guard.cli("status", address), wiped.locked()) == (True, True)
        for each in (incident, held):
            assert "The guard restored the previous version" in guard.cli("show", address, each["id"])
        guard.cli("release", wiped.address, "--yes")
        assert (wiped.tracks(), wiped.locked()) == ("ab", False)
        guard.finish_pending()
        assert lose(aws, guard, "after")["action"] == "restored"


def test_a_team_rehearses_in_the_sandbox(tmp_path, monkeypatch):
    """With only the command, terraform, and what the sandbox serves."""
    with sandbox("--json") as process:
        monkeypatch.setenv("AWS_ENDPOINT_URL", json.loads(process.stdout.readline())["endpoint"])
        aws, root, bucket = Clients(), Configuration(tmp_path), "rehearsal"
        s3, iam = aws("s3"), aws("iam")
        s3.create_bucket(Bucket=bucket)
        s3.put_bucket_versioning(Bucket=bucket, VersioningConfiguration={"Status": "Enabled"})

        def command(*words):
            return run(Path(sys.executable).with_name("tfstate-guard"), *words, cwd=tmp_path)

        def configure(name, moved=(), **variables):
            root.write(module={name: {"source": "./guard", "bucket": bucket, **variables}}, moved=moved)
            root.run("init")

        def assert_restores(key):
            s3.put_object(Bucket=bucket, Key=key, Body=state(unprobeable(2, key), 1))
            s3.delete_object(Bucket=bucket, Key=key)
            eventually(lambda: key in str(s3.list_objects_v2(Bucket=bucket).get("Contents")))

        command("module", "guard")
        configure("old", mode="alert", slack_secret="hook")
        assert "Warning" not in root.says(*APPLY)
        s3.put_object(Bucket=bucket, Key="trial", Body=state(unprobeable(2), 1))
        s3.delete_object(Bucket=bucket, Key="trial")
        assert "would post to a chat" in process.stderr.readline()
        assert not s3.list_objects_v2(Bucket=bucket)["KeyCount"]
        configure("old", emails=["a@example.com"])
        root.run(*APPLY)
        assert_restores("first")
        checks = json.loads(
            command("doctor", f"s3://{bucket}", "--drill", "--yes", "--json").splitlines()[-1]
        )
        assert [each for each in checks["checks"] if each["status"] == "problem"] == []

        whole = everything(aws)
        configure("new", emails=["a@example.com"])
        assert "add a block `moved`" in root.says(*APPLY, status=1)
        assert everything(aws) == whole
        assert_restores("refused")
        configure("new", [{"from": "module.old", "to": "module.new"}], emails=["a@example.com"])
        assert "0 added, 0 changed, 0 destroyed" in root.says(*APPLY)
        root.run("plan", "-detailed-exitcode")

        (mapping,) = aws("lambda").list_event_source_mappings()["EventSourceMappings"]
        role = {"RoleName": mapping["FunctionArn"].rpartition(":")[2]}
        for policy in iam.list_attached_role_policies(**role)["AttachedPolicies"]:
            iam.detach_role_policy(**role, PolicyArn=policy["PolicyArn"])
        for name in iam.list_role_policies(**role)["PolicyNames"]:
            iam.delete_role_policy(**role, PolicyName=name)
        iam.delete_role(**role)
        changed = changes(root.says(*APPLY))
        hanging_on = ("aws_lambda_event_source_mapping.events", "aws_lambda_permission.sweep")
        assert {changed[each] for each in ("module.guard.aws_lambda_function.this", *hanging_on)} == {
            "replaced"
        }
        assert "events.amazonaws.com" in aws("lambda").get_policy(FunctionName=role["RoleName"])["Policy"]
        root.run("plan", "-detailed-exitcode")
        assert_restores("replaced")

        root.run("destroy", "-auto-approve")
        assert notifications(s3, bucket) == {FLAG: {}}
        eventually(lambda: len(running(workers_of(process))) == WORKERS)
        process.terminate()
        problems = [json.loads(line) for line in process.stderr]
        assert ([each for each in problems if each["level"] != "WARNING"], process.wait()) == ([], 0)


def test_tofu_from_a_git_url_with_a_bucket_of_the_same_configuration(aws, new_module_guard, tmp_path):
    before, guard = everything(aws), new_module_guard("tofu-state", git_url, "tofu")
    root, s3 = guard.root, aws("s3")

    def configure(**variables):
        """The first plan knows neither the bucket's name nor the key."""
        unknown = {
            "bucket": "${aws_s3_bucket_notification.state.id}",
            "kms_keys": ["${terraform_data.key.output}"],
        }
        root.write(
            resource={
                "aws_s3_bucket_notification": {"state": {"bucket": guard.bucket, "eventbridge": True}},
                "terraform_data": {"key": {"input": f"mrk-{0:032}"}},
            },
            module={
                "guard": guard.call(**unknown, slack_secret="hook", **variables),
                "probe": {"source": "./guard/modules/probe-role", "guard_accounts": ["111122223333"]},
            },
            output={"guard": {"value": "${module.guard}"}},
        )

    s3.put_bucket_versioning(Bucket=guard.bucket, VersioningConfiguration={"Status": "Suspended"})
    configure(mode="alert")
    root.run("init")
    assert "put-bucket-versioning --bucket tofu-state" in root.says(*APPLY, status=1)
    s3.put_bucket_versioning(Bucket=guard.bucket, VersioningConfiguration={"Status": "Enabled"})
    root.run(*APPLY)
    configure()
    assert (
        re.search("Resources: (.*?)\\.", said := root.run(*APPLY))[1] == "0 added, 2 changed, 0 destroyed"
    ), said
    assert "Warning" not in root.says("plan", "-detailed-exitcode")

    hanging_on = {
        "module.guard.aws_lambda_function.this": "aws_lambda_permission.sweep",
        "module.guard.aws_iam_role.this": "module.guard.aws_iam_role_policy_attachment.this[0]",
        'aws_sns_topic.this["text"]': 'aws_sns_topic_subscription.chat["Slack text"]',
        "aws_cloudwatch_event_rule.writes": "aws_cloudwatch_event_target.writes",
    }
    planned = root.says("plan", *(f"-replace=module.guard.{address}" for address in hanging_on))
    assert [
        each for each in hanging_on.values() if f"# module.guard.{each} will be replaced" not in planned
    ] == [], planned
    for role in ("setup", "guard", 'chat["Slack"]'):
        changed = changes(root.says(*APPLY, f"-replace=module.guard.module.{role}.aws_iam_role.this"))
        assert changed[f"module.{role.partition('[')[0]}.aws_lambda_function.this"] == "replaced"
    (chat,) = (name for name in everything(aws) - before if re.fullmatch(r"[\w-]+-slack", name))
    assert "sns.amazonaws.com" in aws("lambda").get_policy(FunctionName=chat)["Policy"]
    assert "Warning" not in root.says("plan", "-detailed-exitcode")

    guard.attach()
    assert_wired(aws, guard.stack.outputs)
    (tmp_path / "app").mkdir()
    with guard.running():
        project = Project(tmp_path / "app", "tofu", guard.bucket, use_lockfile="true")
        project.run(*APPLY)
        assert guard.finish_pending() == []
        s3.delete_object(Bucket=guard.bucket, Key=project.key)
        assert [alert["action"] for alert in guard.finish_pending()] == ["restored"]
        guard.cli("release", project.address, "--yes")
        assert project.plans_no_changes()

    root.run("destroy", "-auto-approve")
    assert (everything(aws), root.run("state", "list")) == (before, "")
    items = aws("dynamodb").scan(TableName=guard.stack.outputs["LedgerTable"])["Items"]
    assert any(item["sk"]["S"].startswith("incident#") for item in items)


def test_cdk_takes_many_keys_too_and_keeps_a_second_guard_out(aws, new_guard, tmp_path):
    guard, config = new_guard("large-state"), tmp_path / "guard.toml"
    lines = (f"{name} = {json.dumps(value)}" for table in many_keys(1500) for name, value in table.items())
    config.write_text("\n".join("[[keys]]\n" * line.startswith("pattern") + line for line in lines))
    assert config.stat().st_size > 128 * 1024  # More than one variable of an environment can hold.

    guard.deploy_with(install(tmp_path / "installed", wheel, "cdk"), "--config", config)

    with guard.running():
        assert [lose(aws, guard, key)["action"] for key in ("trial/a", "prod/a")] == ["none", "restored"]
    assert "only alerts on trial/*" in guard.cli("doctor", f"s3://{guard.bucket}")
    assert "has a guard already" in request("Create", bucket=guard.bucket, expect="FAILED")["Reason"]
    a_second_module_is_refused(aws, guard.bucket, tmp_path / "second")
