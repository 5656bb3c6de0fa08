"""Requests to the resource that turns a bucket's events on."""

from tests.cdk.custom_resource import send
from tfstate_guard_deploy.eventbridge_switch import handler

BUCKET = "acme-state"
OTHERS = {
    "QueueConfigurations": [
        {
            "Id": "audit",
            "QueueArn": "arn:aws:sqs:us-east-1:123456789012:audit",
            "Events": ["s3:ObjectCreated:*"],
            "Filter": {"Key": {"FilterRules": [{"Name": "prefix", "Value": "prod/"}]}},
        }
    ]
}


def request(kind, previous=None, *, bucket=BUCKET, before=BUCKET, expect="SUCCESS"):
    event = {
        "RequestType": kind,
        "StackId": "arn:aws:cloudformation:us-east-1:123456789012:stack/guard/1",
        "RequestId": "1",
        "LogicalResourceId": "Switch",
        "ResourceProperties": {"Bucket": bucket, "Rule": "own"},
    }
    if previous:
        event["PhysicalResourceId"] = previous["PhysicalResourceId"]
    if kind == "Update":
        event["OldResourceProperties"] = {"Bucket": before, "Rule": "own"}
    answer = send(handler, event)
    assert answer["Status"] == expect, answer
    return answer


def notifications(s3, bucket=BUCKET):
    found = s3.get_bucket_notification_configuration(Bucket=bucket)
    return {name: value for name, value in found.items() if name != "ResponseMetadata"}
