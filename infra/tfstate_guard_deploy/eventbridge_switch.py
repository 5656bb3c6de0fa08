"""A custom resource that turns on a bucket's EventBridge delivery, and puts it back on removal.

CDK's own resource never turns delivery off, and on an update blanks the ids of the bucket's other
notifications. This file is inlined in the template, so it imports only what Lambda's runtime brings. The
Terraform module's setup function shares `set_delivery`.
"""

import json
import time
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import boto3
from botocore.exceptions import ClientError

FLAG = "EventBridgeConfiguration"
_ADMIT = "it must be in this account, and its policy must admit every role under /tfstate-guard/. "


def handler(event: dict[str, Any], _context: object) -> None:
    answer = {name: event[name] for name in ("StackId", "RequestId", "LogicalResourceId")}
    answer["PhysicalResourceId"] = event.get("PhysicalResourceId", "not-created")
    try:
        answer |= {"Status": "SUCCESS", "PhysicalResourceId": _apply(event)}
        answer["Data"] = {"Time": str(int(time.time()))}  # A template has no clock of its own.
    except Exception as error:  # Without an answer, CloudFormation waits until it times out.
        fix = _ADMIT if "(AccessDenied)" in str(error) else ""
        answer |= {
            "Status": "FAILED",
            "Reason": f"Bucket {event['ResourceProperties']['Bucket']}: {fix}{error}"[:1000],
        }
    body = json.dumps(answer).encode()
    request = urllib.request.Request(event["ResponseURL"], body, {"Content-Type": ""}, method="PUT")  # noqa: S310
    urllib.request.urlopen(request, timeout=20).close()  # noqa: S310 - CloudFormation gives the address.


def _apply(event: dict[str, Any]) -> str:
    """Return the resource's id, which remembers whether delivery was on before."""
    bucket = event["ResourceProperties"]["Bucket"]
    region, account = event["StackId"].split(":")[3:5]
    target = {"Bucket": bucket, "ExpectedBucketOwner": account}
    s3 = boto3.client("s3")
    turned_on, found_on = f"{bucket}:turned-on", f"{bucket}:found-on"
    known_as: str = event.get("PhysicalResourceId", "")

    if event["RequestType"] == "Delete":
        if known_as == turned_on and not _others_listen(bucket, event["ResourceProperties"]["Rule"]):
            try:
                set_delivery(s3, target, on=False)
            except ClientError as error:
                # Events that nothing hears do no harm. A stack that can't be deleted does.
                if error.response["Error"]["Code"] not in ("NoSuchBucket", "AccessDenied"):
                    raise
        return known_as

    if event["RequestType"] == "Update":
        if known_as not in (turned_on, found_on):
            raise ValueError(
                "a guard can't move to another bucket, since its ledger describes the first. "
                "Give the StateGuard a new id, which makes a new guard."
            )
        if event["OldResourceProperties"]["Bucket"] != bucket:
            return known_as  # The rollback of that refusal, which changed nothing.

    if event["RequestType"] == "Create":
        _refuse_second_guard(bucket)
    _check_bucket(s3, target, region)
    changed = set_delivery(s3, target, on=True)
    # With a new id, CloudFormation would go on to delete the old one.
    return known_as or (turned_on if changed else found_on)


def _refuse_second_guard(bucket: str) -> None:
    """The parameter's fixed name would too, but only after the ledger is made, which a rollback keeps."""
    ssm, name = boto3.client("ssm"), f"/tfstate-guard/{bucket}"
    with suppress(ssm.exceptions.ParameterNotFound):
        ssm.get_parameter(Name=name)
        raise ValueError(f"it has a guard already, whose settings are in the SSM parameter {name}.")


def _check_bucket(s3: Any, target: dict[str, str], region: str) -> None:
    """In either case the stack would deploy and guard nothing."""
    location = s3.get_bucket_location(**target)["LocationConstraint"]
    location = {None: "us-east-1", "EU": "eu-west-1"}.get(location, location)
    if location != region:
        raise ValueError(
            f"it is in {location}, and its events stay there. Deploy with AWS_REGION={location}."
        )
    if s3.get_bucket_versioning(**target).get("Status") != "Enabled":
        raise ValueError(
            "versioning is off, so there would be nothing to restore. Run: aws s3api put-bucket-versioning "
            f"--bucket {target['Bucket']} --versioning-configuration Status=Enabled"
        )


def set_delivery(s3: Any, target: dict[str, str], *, on: bool) -> bool:
    """Return whether that changed anything."""
    current = s3.get_bucket_notification_configuration(**target)
    if (FLAG in current) == on:
        return False
    others = {name: value for name, value in current.items() if name not in (FLAG, "ResponseMetadata")}
    s3.put_bucket_notification_configuration(
        **target,
        NotificationConfiguration=others | ({FLAG: {}} if on else {}),
        SkipDestinationValidation=True,  # Or S3 sends the others test events, and fails if one is broken.
    )
    return True


def _others_listen(bucket: str, own_rule: str) -> bool:
    """Whether another rule may have come to depend on the bucket's events. In doubt, it has."""
    for page in boto3.client("events").get_paginator("list_rules").paginate():
        for rule in page["Rules"]:
            if rule["Name"] == own_rule or not rule.get("EventPattern"):
                continue
            pattern = json.loads(rule["EventPattern"])
            if (
                _admits(pattern, ["source"], lambda source: source == "aws.s3")
                and _admits(pattern, ["detail-type"], lambda kind: kind.startswith("Object "))
                and _admits(pattern, ["detail", "bucket", "name"], lambda name: name == bucket)
            ):
                return True
    return False


def _admits(pattern: Any, path: list[str], fits: Callable[[str], bool]) -> bool:
    for name in path:
        if not isinstance(pattern, dict) or name not in pattern:
            return True
        pattern = pattern[name]
    return any(not isinstance(value, str) or fits(value) for value in pattern)
