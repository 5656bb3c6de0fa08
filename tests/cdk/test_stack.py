import inspect
import json
import re
from bisect import bisect_left
from pathlib import Path
from random import Random

import cfnlint.api
import msgspec
import pytest
from aws_cdk import CfnParameter, Stack
from aws_cdk import aws_iam as iam
from aws_cdk import aws_s3 as s3
from aws_cdk import aws_secretsmanager as secretsmanager

from tests.cdk.synthesized import Synthesized, flat, listed, unbundled_app
from tests.support.options import EVERYTHING, KEY_ID, many_keys
from tfstate_guard import settings
from tfstate_guard.probes.policy import iam_statements
from tfstate_guard_cdk.__main__ import GuardStack
from tfstate_guard_cdk._guard import StateGuard
from tfstate_guard_cdk._probe_role import ProbeRole
from tfstate_guard_deploy.options import (
    OPTIONS,
    SETTINGS_METADATA,
    Options,
    options_from_context,
)
from tfstate_guard_deploy.permissions import within_policy_size
from tfstate_guard_deploy.probe_template import probe_template
from tfstate_guard_deploy.stored_settings import parameters

LEDGER, TEXT, JSON, ALARMS = (
    "GuardLedger26E0C130",
    "GuardTopicsText36F6B235",
    "GuardTopicsJsonEECADF82",
    "GuardTopicsAlarms048E8FF4",
)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return Synthesized(GuardStack(unbundled_app(tmp_path_factory.mktemp("plain")), Options(bucket="state")))


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    return Synthesized(
        GuardStack(unbundled_app(tmp_path_factory.mktemp("full")), options_from_context(EVERYTHING))
    )


@pytest.fixture(params=["plain", "full"])
def either(request):
    return request.getfixturevalue(request.param)


def test_cdk_nag_passes(either):
    assert either.nag_findings() == []


def test_cfn_lint_passes(either):
    assert cfnlint.api.lint(json.dumps(either.template)) == []


def test_the_stateful_resources_keep_their_released_logical_ids(either):
    """A new id would replace one, and lose the history, the subscribers, the key or the waiting events."""
    kinds = ("::DynamoDB::Table", "::SNS::Topic", "::KMS::Key", "::SQS::Queue", "::SSM::Parameter")
    stateful = {name for name, r in either.resources.items() if r["Type"].endswith(kinds)}
    assert stateful == {
        LEDGER,
        TEXT,
        JSON,
        ALARMS,
        "GuardEventsDeadLetters53FBB1B1",
        "GuardEventsQueue4880BCFF",
        "GuardTopicsKeyAF543F58",
        "GuardSettingsDA841E60",
    }


def test_only_the_ledger_outlives_the_stack(plain):
    assert [name for name, r in plain.resources.items() if r.get("DeletionPolicy") == "Retain"] == [LEDGER]
    ledger = plain.one("AWS::DynamoDB::Table")
    assert "TableName" not in ledger
    assert ledger["TimeToLiveSpecification"] == {"AttributeName": "expires", "Enabled": True}


def test_only_the_parameter_has_a_fixed_name_so_an_account_can_hold_many_guards(full):
    names = {"Name", "QueueName", "TopicName", "RoleName", "ManagedPolicyName", "AlarmName", "LogGroupName"}
    named = [r["Type"] for r in full.resources.values() if names & r["Properties"].keys()]
    assert named == ["AWS::SSM::Parameter"]
    assert full.one("AWS::SSM::Parameter")["Name"] == settings.parameter_name("acme.state")


def test_the_function_and_the_cli_get_the_same_settings(full):
    function = full.one("AWS::Lambda::Function", "Handler")
    given = function["Environment"]["Variables"][settings.SETTINGS_VARIABLE]
    assert given == full.one("AWS::SSM::Parameter")["Value"]
    assert msgspec.json.decode(given, type=settings.Settings) == settings.Settings(
        bucket="acme.state",
        account="AWS::AccountId",
        ledger_table=LEDGER,
        events_queue_url=full.one("AWS::Lambda::EventSourceMapping")["EventSourceArn"],
        text_topic_arn=TEXT,
        json_topic_arn=JSON,
        lock_tables=("locks", "old-locks"),
        exclude=('tmp/"é"\\*',),
        mode="alert",
        hold=False,
        large_wipe=20,
        alarms_topic_arn=ALARMS,
        partial_loss="hold",
        accounts=tuple(EVERYTHING["accounts"]),
        organization="o-a1b2c3d4e5",
        probe_role="probe",
        keys=(settings.KeyOverrides(pattern="prod/*", mode="restore"),),
    )
    assert function["Architectures"] == ["x86_64"]


def test_the_defaults_are_the_runtimes_own_on_arm(plain):
    given = json.loads(plain.one("AWS::SSM::Parameter")["Value"])
    defaults = msgspec.structs.fields(settings.Policy)
    assert {f.name: given[f.name] for f in defaults} == json.loads(
        json.dumps({f.name: f.default for f in defaults})
    )
    assert plain.one("AWS::Lambda::Function", "Handler")["Architectures"] == ["arm64"]


def test_the_queue_lets_the_handler_wait(plain):
    queue, mapping = plain.one("AWS::SQS::Queue", "EventsQueue"), plain.one("AWS::Lambda::EventSourceMapping")
    function = plain.one("AWS::Lambda::Function", "Handler")
    assert function["Timeout"] < settings.LEASE_SECONDS < queue["VisibilityTimeout"]
    assert queue["RedrivePolicy"]["maxReceiveCount"] == settings.MAX_RECEIVES
    assert mapping["FunctionResponseTypes"] == ["ReportBatchItemFailures"]
    assert [s["Resource"] for s in plain.granting("sqs:ChangeMessageVisibility")] == [
        mapping["EventSourceArn"]
    ]
    assert "ReservedConcurrentExecutions" not in function


def test_the_guard_can_delete_only_lock_files_and_never_a_version(full):
    assert [s["Resource"] for s in full.granting("s3:DeleteObject")] == ["arn:aws:s3:::acme.state/*.tflock"]
    actions = [action for statement in full.statements(named="") for action in listed(statement["Action"])]
    assert [action for action in actions if "*" in action] == []
    changes = {action for action in actions if action.startswith(("s3:Put", "s3:Delete"))}
    assert changes == {"s3:PutObject", "s3:PutObjectTagging", "s3:DeleteObject", "s3:PutBucketNotification"}
    assert full.granting("s3:PutBucketNotification") == []


def test_lock_tables_are_open_only_for_this_bucket(full, plain):
    outbox, statement = full.granting("dynamodb:DeleteItem")
    assert outbox["Condition"] == {
        "ForAllValues:StringEquals": {"dynamodb:LeadingKeys": ["outbox", "open", "journals"]}
    }
    [batches] = full.granting("dynamodb:BatchWriteItem")
    assert batches["Condition"] == {"ForAllValues:StringLike": {"dynamodb:LeadingKeys": ["index#*"]}}
    assert [arn.split("/")[1] for arn in statement["Resource"]] == ["locks", "old-locks"]
    assert statement["Condition"] == {
        "ForAllValues:StringLike": {"dynamodb:LeadingKeys": ["acme.state/*"]},
        "ForAllValues:StringEquals": {"dynamodb:Attributes": ["LockID", "Info", "Digest"]},
        "Null": {"dynamodb:LeadingKeys": "false"},
    }
    _, anywhere = plain.granting("dynamodb:DeleteItem")
    assert anywhere["Resource"].endswith(":table/*")
    assert anywhere["Condition"].keys() == statement["Condition"].keys()


def test_the_guard_can_use_the_topics_key_and_the_given_ones(full):
    topics_key = {topic["KmsMasterKeyId"] for topic in full.all("AWS::SNS::Topic")}
    for action in ("kms:Decrypt", "kms:GenerateDataKey"):
        keys = {statement["Resource"] for statement in full.granting(action)}
        assert keys == topics_key | {f"arn:aws:kms:AWS::Region:AWS::AccountId:key/{KEY_ID}"}


def test_every_probe_is_allowed(plain):
    assert grants(iam_statements("aws")) <= grants(plain.statements())
    managed = [name for name, r in plain.resources.items() if r["Type"] == "AWS::IAM::ManagedPolicy"]
    assert plain.one("AWS::IAM::Role", "Handler")["ManagedPolicyArns"] == [
        name for name in managed if "Pipeline" not in name
    ]


def grants(statements):
    return {(a, r) for s in statements for a in listed(s["Action"]) for r in listed(s["Resource"])}


def test_policies_stay_within_iams_limits(full):
    assert len(full.one("AWS::IAM::Role", "Handler")["ManagedPolicyArns"]) <= 10
    assert all(size(p["PolicyDocument"]) <= 6144 for p in full.all("AWS::IAM::ManagedPolicy"))
    assert sum(size(p["PolicyDocument"]) for p in full.all("AWS::IAM::Policy", "Handler")) <= 10240


def test_a_much_larger_catalogue_is_split_and_loses_nothing():
    actions = [f"service:DescribeSomethingRatherLong{n}" for n in range(600)]
    statements = [*iam_statements("aws"), {"Effect": "Allow", "Action": actions, "Resource": ["*"]}]
    policies = within_policy_size(statements)
    assert len(policies) <= 10
    assert all(size({"Version": "2012-10-17", "Statement": policy}) <= 6144 for policy in policies)
    assert grants(s for policy in policies for s in policy) == grants(statements)


def size(document):
    return len(json.dumps(document, separators=(",", ":")))


def test_emails_and_chats_get_serious_alerts_and_every_alarm(full):
    for named in ("ops", "Slack", "Teams"):
        filters = {s["TopicArn"]: s.get("FilterPolicy") for s in full.all("AWS::SNS::Subscription", named)}
        assert filters == {TEXT: {"severity": ["warning", "critical"]}, ALARMS: None}
    for named in ("Errors", "Failures", "DeadLetters", "FailedDeliveries", "NoSweeps", "Slack", "Teams"):
        assert full.one("AWS::CloudWatch::Alarm", named)["AlarmActions"] == [ALARMS]


def test_each_chat_reads_only_its_own_secret_and_its_errors_alarm(full, plain):
    secrets = {
        "Slack": "arn:aws:secretsmanager:AWS::Region:AWS::AccountId:secret:chat/slack-??????",
        "Teams": EVERYTHING["teams_secret"],
    }
    for service, arn in secrets.items():
        granted = grants(full.statements(service))
        assert {resource for action, resource in granted if action.startswith("secrets")} == {arn}
        (watched,) = full.one("AWS::CloudWatch::Alarm", service)["Dimensions"]
        assert full.resources[watched["Value"]]["Properties"] == full.one("AWS::Lambda::Function", service)
        assert plain.all("AWS::Lambda::Function", service) == []


def test_a_secret_given_with_tokens_can_be_read_whatever_its_random_ending(tmp_path):
    stack = Stack(unbundled_app(tmp_path), "Theirs")
    imported = secretsmanager.Secret.from_secret_name_v2(stack, "Hook", "teams")
    stage = CfnParameter(stack, "Stage").value_as_string
    StateGuard(
        stack, "Guard", bucket="state", teams_secret=imported.secret_arn, slack_secret=f"{stage}/slack"
    )
    made, start = Synthesized(stack), "arn:aws:secretsmanager:AWS::Region:AWS::AccountId:secret:"
    for service, names in {"Teams": {"teams", "teams-??????"}, "Slack": {"Stage/slack-??????"}}.items():
        granted = {arn for action, arn in grants(made.statements(service)) if action.startswith("secrets")}
        assert granted == {start + name for name in names}


def test_sweeps_are_scheduled_and_missed_only_after_the_deployment(plain):
    rule = plain.one("AWS::Events::Rule", "Sweep")
    (target,) = rule["Targets"]
    assert rule["ScheduleExpression"] == f"rate({settings.SWEEP_MINUTES} minutes)"
    assert json.loads(target["Input"]) == {"task": "sweep"}
    assert target["Arn"] == plain.one("AWS::Lambda::Permission", "Sweep")["FunctionName"]

    alarm, failures = (plain.one("AWS::CloudWatch::Alarm", named) for named in ("NoSweeps", "Failures"))
    formula, sweeps = alarm["Metrics"]
    assert formula["Expression"].startswith("IF(EPOCH(sweeps) < GuardEventsDeliverySwitch")
    assert sweeps["MetricStat"]["Metric"] == {
        "MetricName": settings.SWEEPS_METRIC,
        "Namespace": failures["Namespace"],
        "Dimensions": failures["Dimensions"],
    }
    assert (alarm["ComparisonOperator"], alarm["TreatMissingData"]) == ("LessThanThreshold", "breaching")


def test_the_dashboard_shows_every_alarm_and_every_metric_that_the_runtime_counts(full):
    widgets = [
        w["properties"]
        for w in json.loads(full.one("AWS::CloudWatch::Dashboard")["DashboardBody"])["widgets"]
    ]
    alarms = {name for name, r in full.resources.items() if r["Type"] == "AWS::CloudWatch::Alarm"}
    assert {alarm for widget in widgets for alarm in widget.get("alarms", [])} == alarms
    source = "".join(path.read_text() for path in Path(settings.__file__).parent.rglob("*.py"))
    counted = {*re.findall(r'\bcount\("(\w+)"\)', source), settings.FAILURES_METRIC, settings.SWEEPS_METRIC}
    counted.add(settings.OPEN_METRIC)
    metrics = [metric for widget in widgets for metric in widget.get("metrics", [])]
    assert {metric[1] for metric in metrics if metric[0] == settings.METRICS_NAMESPACE} == counted


def test_only_the_probe_role_can_be_assumed_in_listed_accounts_or_the_organisation(full, plain):
    *by_id, by_organisation = full.granting("sts:AssumeRole")
    assert {arn for _, arn in grants(by_id)} == {
        f"arn:aws:iam::{a}:role/probe" for a in EVERYTHING["accounts"]
    }
    assert by_organisation["Resource"] == "arn:aws:iam::*:role/probe"
    assert by_organisation["Condition"] == {"StringEquals": {"aws:ResourceOrgID": "o-a1b2c3d4e5"}}
    assert plain.granting("sts:AssumeRole") == []


def test_the_probe_role_trusts_the_guards_path_and_no_other(tmp_path):
    stack = Stack(unbundled_app(tmp_path), "Workload")
    ProbeRole(stack, "Probe", guard_accounts=["111122223333"])
    made, printed = Synthesized(stack), probe_template(["111122223333"], "tfstate-guard-probe")
    assert made.nag_findings() == []
    assert cfnlint.api.lint(json.dumps(made.template)) == cfnlint.api.lint(json.dumps(printed)) == []
    role = made.one("AWS::IAM::Role")
    assert role == flat(printed["Resources"]["ProbeRole"]["Properties"])
    assert grants(role["Policies"][0]["PolicyDocument"]["Statement"]) == grants(iam_statements("aws"))

    (trust,) = role["AssumeRolePolicyDocument"]["Statement"]
    (admitted,) = trust["Condition"]["ArnLike"]["aws:PrincipalArn"]
    assert trust["Principal"] == {"AWS": ["arn:aws:iam::111122223333:root"]}
    assert admitted == "arn:aws:iam::111122223333:role/tfstate-guard/*"


def test_every_role_is_under_the_path_and_only_the_handler_may_assume_another(full):
    assert [role["Path"] for role in full.all("AWS::IAM::Role")] == ["/tfstate-guard/"] * 4
    for named in ("Delivery", "Slack", "Teams"):
        assert not [action for action, _ in grants(full.statements(named)) if action.startswith("sts:")]


def test_replacing_a_role_leaves_the_switch_alone(plain):
    """A new id or token would delete the released one, which turns the bucket's events off."""
    ((name, switch),) = ((n, r) for n, r in plain.resources.items() if r["Type"].startswith("Custom::"))
    assert (name, switch["Properties"]["ServiceToken"]) == (
        "GuardEventsDeliverySwitchDEF7E0C5",
        "GuardEventsDeliveryFunction7C3A771B",
    )
    assert switch["Properties"].keys() == {"ServiceToken", "ServiceTimeout", "Bucket", "Rule"}


def test_the_template_remembers_its_settings(full):
    remembered = json.loads(full.template["Metadata"][SETTINGS_METADATA])
    assert options_from_context(remembered) == options_from_context(EVERYTHING)


def most_that_is_accepted(setting, of_size, below=4096):
    def refused(size):
        try:
            options_from_context({"bucket": "state", setting: of_size(size)})
        except ValueError:
            return True
        return False

    size = bisect_left(range(1, below), True, key=refused)
    return options_from_context({"bucket": "state", setting: of_size(size)})


@pytest.mark.parametrize(
    ("setting", "of_size"),
    [
        ("exclude", lambda size: "x" * size),
        ("exclude", lambda size: [f"{n}/*" for n in range(size)]),
        ("accounts", lambda size: [f"{n:012}" for n in range(size)]),
    ],
)
@pytest.mark.parametrize("keys", [0, 1000])
def test_the_largest_settings_fit_lambdas_environment_beside_the_longest_names(setting, of_size, keys):
    name, region, account = "n" * 128 + "-GuardTopicsAlarms048E8FF4-" + "R" * 13, "ap-southeast-7", "1" * 12
    topic = f"arn:aws-us-gov:sns:{region}:{account}:{name}"
    most = most_that_is_accepted(setting, of_size).plain() | {"bucket": "b" * 63, "keys": many_keys()[:keys]}
    *_, largest = parameters(
        options_from_context(most),
        account=account,
        ledger_table=name,
        events_queue_url=f"https://sqs.{region}.amazonaws.com.cn/{account}/{'q' * 80}",
        **dict.fromkeys(["text_topic_arn", "json_topic_arn", "alarms_topic_arn"], topic),
    ).values()
    assert 3900 < len(json.dumps({settings.SETTINGS_VARIABLE: largest})) <= 4096


def test_the_most_keys_fit_a_template_however_badly_they_compress(tmp_path):
    letters = [chr(code) for code in range(35, 123) if chr(code) not in "\\/"]
    tables = [{"pattern": "".join(Random(n).choices(letters, k=1000))} for n in range(400)]
    options = most_that_is_accepted("keys", lambda size: tables[:size], len(tables))
    made = Synthesized(GuardStack(unbundled_app(tmp_path), options))

    (template,) = tmp_path.glob("*.template.json")
    assert (template.stat().st_size <= 1_000_000, len(made.resources) <= 500) == (True, True)
    stored = {each["Name"]: {"Parameter": each} for each in made.all("AWS::SSM::Parameter")}
    assert max(len(each["Parameter"]["Value"]) for each in stored.values()) <= 4096
    given = made.one("AWS::Lambda::Function", "Handler")["Environment"]["Variables"]
    read = msgspec.json.decode(given[settings.SETTINGS_VARIABLE], type=settings.Settings)
    assert read.with_stored_keys(lambda Name: stored[Name]).keys == options.keys
    assert made.nag_findings() == []

    # The function starts only when all that it reads is there.
    (waiting,), earlier = (n for n in made.resources if re.fullmatch(r"GuardHandlerFunction\w{8}", n)), []
    while found := [n for n in made.resources[waiting].get("DependsOn", []) if re.search("Keys|Settings", n)]:
        (waiting,) = found
        earlier.append(waiting)
    assert len(earlier) == len(stored)


def test_a_token_can_be_in_a_pattern_only_while_the_keys_are_few(tmp_path):
    stack = Stack(unbundled_app(tmp_path), "Theirs")
    table = {"pattern": f"{CfnParameter(stack, 'Stage').value_as_string}/*", "mode": "alert"}
    StateGuard(stack, "Few", bucket="state", keys=[table])
    assert '"pattern":"Stage/*"' in Synthesized(stack).one("AWS::SSM::Parameter")["Value"]
    with pytest.raises(ValueError, match="no pattern can hold a token"):
        StateGuard(Stack(unbundled_app(tmp_path)), "Many", bucket="state", keys=[table, *many_keys()])


def test_cloudwatch_may_publish_through_the_encrypted_topic(plain):
    statements = [
        *plain.one("AWS::SNS::TopicPolicy", "Alarms")["PolicyDocument"]["Statement"],
        *plain.one("AWS::KMS::Key")["KeyPolicy"]["Statement"],
    ]
    allowed = [s for s in statements if s["Principal"] == {"Service": "cloudwatch.amazonaws.com"}]
    assert grants(allowed) == {("sns:Publish", ALARMS), ("kms:Decrypt", "*"), ("kms:GenerateDataKey*", "*")}


def test_the_construct_takes_every_setting_by_the_same_name():
    keywords = list(inspect.signature(StateGuard.__init__).parameters)[3:]
    assert keywords == [*OPTIONS, "config"] == [*EVERYTHING, "config"]


def test_the_construct_names_a_wrong_setting(tmp_path):
    with pytest.raises(ValueError, match="Setting 'mode'"):
        StateGuard(Stack(unbundled_app(tmp_path)), "Guard", bucket="state", mode="alerts")


def test_guards_fit_in_another_app_and_hide_none_of_its_findings(tmp_path):
    stack = Stack(unbundled_app(tmp_path), "Platform")
    bucket = s3.Bucket(stack, "State", versioned=True, enforce_ssl=True, server_access_logs_prefix="logs/")
    guard = StateGuard(stack, "First", bucket=bucket.bucket_name, lock_tables=["locks"])
    StateGuard(stack, "Second", bucket="another")
    guard.function.add_to_role_policy(iam.PolicyStatement(actions=["s3:GetObject"], resources=["*"]))
    made = Synthesized(stack)
    assert made.nag_findings() == ["AwsSolutions-IAM5[Resource::*]"]
    assert [p["Name"] for p in made.all("AWS::SSM::Parameter")] == [
        f"/tfstate-guard/{flat(stack.resolve(bucket.bucket_name))}",
        "/tfstate-guard/another",
    ]
