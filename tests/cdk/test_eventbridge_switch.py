import json

import pytest

from tests.cdk.custom_resource import show_eventbridge_flag
from tests.cdk.switch import BUCKET, OTHERS, notifications, request
from tfstate_guard.settings import parameter_name
from tfstate_guard_deploy.eventbridge_switch import FLAG


@pytest.fixture(autouse=True)
def s3(aws, monkeypatch):
    show_eventbridge_flag(monkeypatch)
    aws("sqs").create_queue(QueueName="audit")
    make_bucket(aws("s3"), BUCKET)
    aws("events").put_rule(Name="own", EventPattern=json.dumps({"source": ["aws.s3"]}))
    return aws("s3")


def make_bucket(s3, name, **options):
    s3.create_bucket(Bucket=name, **options)
    s3.put_bucket_versioning(Bucket=name, VersioningConfiguration={"Status": "Enabled"})
    s3.put_bucket_notification_configuration(Bucket=name, NotificationConfiguration=OTHERS)


def test_other_notifications_survive_create_update_and_delete(s3):
    created = request("Create")
    assert notifications(s3) == OTHERS | {FLAG: {}}
    updated = request("Update", created)
    assert updated["PhysicalResourceId"] == created["PhysicalResourceId"]
    assert notifications(s3) == OTHERS | {FLAG: {}}
    request("Delete", updated)
    assert notifications(s3) == OTHERS


def test_a_second_guard_is_refused_before_it_changes_anything_and_an_update_is_not(aws, s3):
    aws("ssm").put_parameter(Name=parameter_name(f"{BUCKET}-2"), Type="String", Value="{}")
    created = request("Create")
    aws("ssm").put_parameter(Name=parameter_name(BUCKET), Type="String", Value="{}")
    request("Update", created)
    s3.put_bucket_notification_configuration(Bucket=BUCKET, NotificationConfiguration=OTHERS)
    assert "has a guard already" in request("Create", expect="FAILED")["Reason"]
    assert notifications(s3) == OTHERS


def test_a_bucket_without_notifications_is_left_without(s3):
    s3.put_bucket_notification_configuration(Bucket=BUCKET, NotificationConfiguration={})
    created = request("Create")
    assert notifications(s3) == {FLAG: {}}
    request("Delete", created)
    assert notifications(s3) == {}


def test_delivery_that_was_already_on_stays_on(s3):
    s3.put_bucket_notification_configuration(Bucket=BUCKET, NotificationConfiguration=OTHERS | {FLAG: {}})
    request("Delete", request("Create"))
    assert notifications(s3) == OTHERS | {FLAG: {}}


@pytest.mark.parametrize(
    ("pattern", "stays_on"),
    [
        ({"source": ["aws.s3"]}, True),
        ({"detail": {"bucket": {"name": [BUCKET]}}}, True),
        ({"source": ["aws.s3"], "detail": {"bucket": {"name": [{"prefix": "acme-"}]}}}, True),
        ({"source": ["aws.s3"], "detail": {"bucket": {"name": ["another"]}}}, False),
        ({"source": ["aws.s3"], "detail-type": ["AWS API Call via CloudTrail"]}, False),
        ({"source": ["aws.ec2"]}, False),
    ],
)
def test_delivery_stays_on_for_a_rule_that_may_need_it(s3, aws, pattern, stays_on):
    created = request("Create")
    aws("events").put_rule(Name="theirs", EventPattern=json.dumps(pattern))
    aws("events").put_rule(Name="nightly", ScheduleExpression="rate(1 day)")
    request("Delete", created)
    assert (FLAG in notifications(s3)) == stays_on


def test_a_move_to_another_bucket_is_refused_and_rolls_back(s3):
    make_bucket(s3, "second")
    created = request("Create")
    refused = request("Update", created, bucket="second", expect="FAILED")
    assert "new id" in refused["Reason"]
    assert notifications(s3, "second") == OTHERS

    rolled_back = request("Update", refused, before="second")
    assert rolled_back["PhysicalResourceId"] == created["PhysicalResourceId"]
    assert FLAG in notifications(s3)
    request("Delete", rolled_back)
    assert notifications(s3) == OTHERS


def test_the_stack_can_be_removed_after_its_bucket(s3):
    created = request("Create")
    s3.delete_bucket(Bucket=BUCKET)
    request("Delete", created)


def test_a_bucket_without_versioning_is_refused_with_the_fix(s3):
    s3.put_bucket_versioning(Bucket=BUCKET, VersioningConfiguration={"Status": "Suspended"})
    refused = request("Create", expect="FAILED")
    assert f"put-bucket-versioning --bucket {BUCKET}" in refused["Reason"]
    request("Delete", refused)
    assert notifications(s3) == OTHERS


def test_a_bucket_in_another_region_is_refused_with_the_fix(s3):
    s3.create_bucket(Bucket="far", CreateBucketConfiguration={"LocationConstraint": "eu-west-2"})
    assert "AWS_REGION=eu-west-2" in request("Create", bucket="far", expect="FAILED")["Reason"]


def test_a_missing_bucket_is_named_and_the_rollback_succeeds():
    refused = request("Create", bucket="misspelt", expect="FAILED")
    assert "misspelt" in refused["Reason"]
    assert "does not exist" in refused["Reason"]
    request("Delete", refused, bucket="misspelt")
