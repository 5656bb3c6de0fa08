"""What the CDK stack deploys, and the bucket and lock table that it attaches to, made by API calls."""

import json
from dataclasses import dataclass

import msgspec

from tfstate_guard.aws import Clients
from tfstate_guard.settings import (
    HEAD_ATTRIBUTE,
    HEADS_INDEX,
    MAX_RECEIVES,
    VISIBILITY_SECONDS,
    Mode,
    Settings,
    parameter_name,
)
from tfstate_guard_cli.sandbox.cloud import ACCOUNT

BUCKET = "tfstate-sandbox"
LOCK_TABLE = "tfstate-sandbox-locks"
_PREFIX = "tfstate-guard"


@dataclass(frozen=True)
class Provisioned:
    settings: Settings
    lock_table: str
    dead_letters_url: str
    alerts_queue_url: str


def provision(aws: Clients, mode: Mode = "restore") -> Provisioned:
    """Expects an empty account."""
    dead_letters_url = _queue(aws, "dead-letters")
    redrive = {"deadLetterTargetArn": _queue_arn(aws, dead_letters_url), "maxReceiveCount": MAX_RECEIVES}
    settings = Settings(
        bucket=BUCKET,
        account=ACCOUNT,
        ledger_table=_ledger(aws),
        events_queue_url=_queue(
            aws, "events", VisibilityTimeout=str(VISIBILITY_SECONDS), RedrivePolicy=json.dumps(redrive)
        ),
        text_topic_arn=aws("sns").create_topic(Name=f"{_PREFIX}-text")["TopicArn"],
        json_topic_arn=aws("sns").create_topic(Name=f"{_PREFIX}-json")["TopicArn"],
        alarms_topic_arn=aws("sns").create_topic(Name=f"{_PREFIX}-alarms")["TopicArn"],
        lock_tables=(_table(aws, LOCK_TABLE, HASH="LockID"),),
        mode=mode,
    )
    _bucket_with_events(aws, _queue_arn(aws, settings.events_queue_url))
    aws("ssm").put_parameter(
        Name=parameter_name(BUCKET), Type="String", Value=msgspec.json.encode(settings).decode()
    )
    alerts_queue_url = subscribe_queue(aws, "alerts", settings.json_topic_arn, raw=True)
    return Provisioned(settings, LOCK_TABLE, dead_letters_url, alerts_queue_url)


def subscribe_queue(aws: Clients, name: str, topic_arn: str, *, raw: bool) -> str:
    """A new queue that gets all of a topic. Only a delivery that is not raw carries the subject."""
    url = _queue(aws, name)
    aws("sns").subscribe(
        TopicArn=topic_arn,
        Protocol="sqs",
        Endpoint=_queue_arn(aws, url),
        Attributes={"RawMessageDelivery": json.dumps(raw)},
    )
    return url


def _bucket_with_events(aws: Clients, queue_arn: str) -> None:
    s3, events = aws("s3"), aws("events")
    s3.create_bucket(Bucket=BUCKET)
    s3.put_bucket_versioning(Bucket=BUCKET, VersioningConfiguration={"Status": "Enabled"})
    s3.put_bucket_notification_configuration(
        Bucket=BUCKET, NotificationConfiguration={"EventBridgeConfiguration": {}}
    )
    pattern = {
        "source": ["aws.s3"],
        "detail-type": ["Object Created", "Object Deleted"],
        "detail": {"bucket": {"name": [BUCKET]}},
    }
    events.put_rule(Name=f"{_PREFIX}-writes", EventPattern=json.dumps(pattern))
    events.put_targets(Rule=f"{_PREFIX}-writes", Targets=[{"Id": "events", "Arn": queue_arn}])


def _ledger(aws: Clients) -> str:
    name = _table(aws, f"{_PREFIX}-ledger", HASH="pk", RANGE="sk")
    index = {
        "IndexName": HEADS_INDEX,
        "KeySchema": [{"AttributeName": HEAD_ATTRIBUTE, "KeyType": "HASH"}],
        "Projection": {"ProjectionType": "KEYS_ONLY"},
    }
    aws("dynamodb").update_table(
        TableName=name,
        AttributeDefinitions=[
            {"AttributeName": a, "AttributeType": "S"} for a in ("pk", "sk", HEAD_ATTRIBUTE)
        ],
        GlobalSecondaryIndexUpdates=[{"Create": index}],
    )
    return name


def _table(aws: Clients, name: str, **keys: str) -> str:
    aws("dynamodb").create_table(
        TableName=name,
        KeySchema=[{"AttributeName": attribute, "KeyType": role} for role, attribute in keys.items()],
        AttributeDefinitions=[{"AttributeName": a, "AttributeType": "S"} for a in keys.values()],
        BillingMode="PAY_PER_REQUEST",
    )
    return name


def _queue(aws: Clients, name: str, **attributes: str) -> str:
    return str(aws("sqs").create_queue(QueueName=f"{_PREFIX}-{name}", Attributes=attributes)["QueueUrl"])


def _queue_arn(aws: Clients, url: str) -> str:
    found = aws("sqs").get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])
    return str(found["Attributes"]["QueueArn"])
