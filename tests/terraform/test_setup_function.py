"""The function that makes the module's ledger, and checks its bucket."""

import msgspec
import pytest

from tests.cdk.switch import OTHERS, notifications
from tests.support.cli import data, deny, redeploy
from tests.support.handler import Invoker, event
from tests.support.world import FOREIGN, state, unprobeable
from tests.terraform.setting_up import set_up
from tfstate_guard import handler
from tfstate_guard.ledger.lease import is_indexed
from tfstate_guard_cli.sandbox.cloud import REGION
from tfstate_guard_cli.sandbox.mapping import Context
from tfstate_guard_deploy import resources
from tfstate_guard_deploy.eventbridge_switch import FLAG
from tfstate_guard_terraform import setup_function as function  # pytest would call it by its own name.
from tfstate_guard_terraform.setup_function import Refused


def test_it_makes_the_ledger_and_then_keeps_it_in_line(world, monkeypatch):
    dynamodb, named = world.aws("dynamodb"), {"TableName": "new"}
    monkeypatch.setattr(function, "_PAUSE_SECONDS", 0)
    deny(monkeypatch, "UpdateContinuousBackups", "ContinuousBackupsUnavailableException", once=True)

    def tags():
        arn = dynamodb.describe_table(**named)["Table"]["TableArn"]
        return {tag["Key"]: tag["Value"] for tag in dynamodb.list_tags_of_resource(ResourceArn=arn)["Tags"]}

    first = set_up(world, name="new", tags={"a": "1", "b": "2"})

    backups = dynamodb.describe_continuous_backups(**named)["ContinuousBackupsDescription"]
    assert backups["PointInTimeRecoveryDescription"]["PointInTimeRecoveryStatus"] == "ENABLED"
    expiry = dynamodb.describe_time_to_live(**named)["TimeToLiveDescription"]
    assert (expiry, tags()) == (
        {"TimeToLiveStatus": "ENABLED", "AttributeName": "expires"},
        {"a": "1", "b": "2"},
    )

    world.later(600)
    later = resources.table("pk", "sk", **resources.LEDGER_INDEXES, newer="other")
    assert set_up(world, name="new", tags={"b": "3"}, table=later)["deployed_at"] == first["deployed_at"]
    indexes = dynamodb.describe_table(**named)["Table"]["GlobalSecondaryIndexes"]
    assert ([index["IndexName"] for index in indexes], tags()) == (["heads", "newer"], {"b": "3"})


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({"bucket": "absent"}, "doesn't exist"),
        ({"region": "eu-west-1"}, f"is in {REGION}. Give the module a provider of that region"),
        ({"bucket": "unversioned"}, "put-bucket-versioning --bucket unversioned"),
    ],
)
def test_a_bucket_that_cannot_be_guarded_is_refused_and_gets_no_table_or_events(world, changes, advice):
    world.aws("s3").create_bucket(Bucket="unversioned")
    for task in ("events", None):
        with pytest.raises(Refused, match=advice):
            set_up(world, name="new", task=task, **changes)
    assert notifications(world.aws("s3"), "unversioned") == {}
    assert "new" not in world.aws("dynamodb").list_tables()["TableNames"]


@pytest.mark.parametrize(
    ("operation", "code"),
    [
        ("HeadBucket", "403"),
        ("CreateTable", "AccessDeniedException"),
        ("TagResource", "LimitExceededException"),
    ],
)
def test_it_outwaits_a_new_policy_and_a_busy_table(world, monkeypatch, operation, code):
    monkeypatch.setattr(function, "_PAUSE_SECONDS", 0)
    deny(monkeypatch, operation, code, once=True)

    set_up(world, name="new", tags={"old": "1"})
    set_up(world, name="new", tags={"new": "1"})

    arn = world.aws("dynamodb").describe_table(TableName="new")["Table"]["TableArn"]
    assert world.aws("dynamodb").list_tags_of_resource(ResourceArn=arn)["Tags"] == [
        {"Key": "new", "Value": "1"}
    ]


def test_a_bucket_that_keeps_refusing_is_named(world, monkeypatch):
    monkeypatch.setattr(function, "_PAUSE_SECONDS", 0)
    deny(monkeypatch, "HeadBucket", "403")
    with pytest.raises(Refused, match="must be in the account"):
        set_up(world)


def test_the_report_works_out_what_happened_between_two_guards(world, tmp_path):
    redeploy(world, terraform=True)
    set_up(world)
    key = world.tracking(unprobeable(3))
    world.later(3600)
    key.delete()
    key.run(state(unprobeable(1, "other"), 1, FOREIGN))
    world.later(3600)
    set_up(world, deployment="second")
    world.configure()

    assert world.sweep() == []
    assert data("report", f"s3://{world.bucket}", "--output", tmp_path / "report.html")["incidents"] == 1


@pytest.mark.parametrize(
    ("before", "warns"), [({}, False), (OTHERS, True), ({FLAG: {}}, False), (OTHERS | {FLAG: {}}, False)]
)
def test_it_turns_events_on_keeps_the_rest_and_warns_if_their_owner_may_undo_that(world, before, warns):
    s3 = world.aws("s3")
    s3.put_bucket_notification_configuration(Bucket=world.bucket, NotificationConfiguration=before)
    warning = set_up(world, task="events")["warning"]
    assert notifications(s3, world.bucket) == before | {FLAG: {}}
    assert (bool(warning), "`eventbridge = true`" in warning) == (warns, warns)


@pytest.mark.parametrize(
    ("code", "once"), [("AccessDenied", True), ("OperationAborted", True), ("AccessDenied", False)]
)
def test_only_a_lasting_denial_leaves_events_off_and_it_stops_no_apply(world, monkeypatch, code, once):
    monkeypatch.setattr(function, "_PAUSE_SECONDS", 0)
    world.aws("s3").put_bucket_notification_configuration(Bucket=world.bucket, NotificationConfiguration={})
    deny(monkeypatch, "PutBucketNotificationConfiguration", code, once=once)
    warning = set_up(world, task="events")["warning"]
    assert (world.deployment.bucket.sends_events(), "s3:PutBucketNotification" in warning) == (once, not once)


def test_a_later_run_warns_if_events_are_off_and_leaves_them_off(world):
    assert set_up(world)["warning"] == ""
    world.aws("s3").put_bucket_notification_configuration(Bucket=world.bucket, NotificationConfiguration={})
    assert "Add the line `eventbridge = true`" in set_up(world)["warning"]
    assert not world.deployment.bucket.sends_events()


@pytest.mark.parametrize(("deployment", "judged"), [("first", True), ("second", False)])
def test_a_new_guard_keeps_the_incidents_and_judges_nothing_from_before_it(
    world, monkeypatch, deployment, judged
):
    """The same guard, which an apply has only changed, catches up."""
    invoke = Invoker(world, monkeypatch)
    redeploy(world, terraform=True)
    set_up(world)
    kept, retired = (world.tracking(unprobeable(2, name), name) for name in ("kept", "retired"))
    kept.delete()
    (incident,) = kept.look()
    kept.look()

    world.later(3600)
    (unseen := world.key("unseen")).run(state(unprobeable(2, "unseen"), 1))
    retired.delete()
    unseen.delete()
    world.later(3600)
    set_up(world, deployment=deployment)
    handler._wire.cache_clear()
    monkeypatch.setenv(handler.SETTINGS_VARIABLE, msgspec.json.encode(world.settings).decode())
    assert handler.handler({"task": "sweep"}, Context("arn"))["queued"]
    invoke(*(event(world.bucket, key.name) for key in (kept, retired, unseen)))

    assert [bool(key.head()) for key in (retired, unseen)] == [judged, judged]
    assert len(world.alerts()) == 2 * judged
    invoke(event(world.bucket, retired.name))
    assert data("show", f"s3://{world.bucket}", incident["id"])["recorded"]
    assert is_indexed(world.deployment.ledger.keys.judged(kept.name), world.deployment.bucket.head(kept.name))
    (match,) = data("find", f"s3://{world.bucket}", "retired-0")["matches"]
    assert match["tracked"] == judged
    kept.delete()
    invoke(event(world.bucket, kept.name))
    assert kept.head()
    handler._wire.cache_clear()
