"""What a deployment makes, and the bucket and lock table that it attaches to, made by API calls."""

import json
from dataclasses import dataclass

from tfstate_guard.aws import Clients
from tfstate_guard.json_data import json_text
from tfstate_guard.settings import MAX_RECEIVES, Mode, Settings, parameter_name
from tfstate_guard_cli.common.subscriptions import queue_attributes
from tfstate_guard_cli.sandbox.cloud import ACCOUNT
from tfstate_guard_deploy import resources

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
    dead_letters_url, dead_letters_arn = _queue(aws, "dead-letters", **resources.QUEUE_SECONDS)
    redrive = {"deadLetterTargetArn": dead_letters_arn, "maxReceiveCount": MAX_RECEIVES}
    events_url, events_arn = _queue(
        aws, "events", **resources.QUEUE_SECONDS, RedrivePolicy=json.dumps(redrive)
    )
    settings = Settings(
        bucket=BUCKET,
        account=ACCOUNT,
        ledger_table=f"{_PREFIX}-ledger",
        events_queue_url=events_url,
        text_topic_arn=aws("sns").create_topic(Name=f"{_PREFIX}-text")["TopicArn"],
        json_topic_arn=aws("sns").create_topic(Name=f"{_PREFIX}-json")["TopicArn"],
        alarms_topic_arn=aws("sns").create_topic(Name=f"{_PREFIX}-alarms")["TopicArn"],
        mode=mode,
    )
    aws("dynamodb").create_table(TableName=settings.ledger_table, **resources.ledger_table())
    aws("dynamodb").create_table(TableName=LOCK_TABLE, **resources.table("LockID"))
    _bucket_with_events(aws, events_arn)
    aws("ssm").put_parameter(Name=parameter_name(BUCKET), Type="String", Value=json_text(settings))
    alerts_queue_url = subscribe_queue(aws, "alerts", settings.json_topic_arn, raw=True)
    return Provisioned(settings, LOCK_TABLE, dead_letters_url, alerts_queue_url)


def subscribe_queue(aws: Clients, name: str, topic_arn: str, *, raw: bool) -> str:
    """A new queue that gets all of a topic. Only a delivery that is not raw carries the subject."""
    url, arn = _queue(aws, name)
    attributes = {"RawMessageDelivery": json.dumps(raw)}
    aws("sns").subscribe(TopicArn=topic_arn, Protocol="sqs", Endpoint=arn, Attributes=attributes)
    return url


def _bucket_with_events(aws: Clients, queue_arn: str) -> None:
    s3, events = aws("s3"), aws("events")
    s3.create_bucket(Bucket=BUCKET)
    s3.put_bucket_versioning(Bucket=BUCKET, VersioningConfiguration={"Status": "Enabled"})
    s3.put_bucket_notification_configuration(
        Bucket=BUCKET, NotificationConfiguration={"EventBridgeConfiguration": {}}
    )
    events.put_rule(Name=f"{_PREFIX}-writes", EventPattern=json.dumps(resources.event_pattern(BUCKET)))
    events.put_targets(Rule=f"{_PREFIX}-writes", Targets=[{"Id": "events", "Arn": queue_arn}])


def _queue(aws: Clients, name: str, **attributes: object) -> tuple[str, str]:
    """Its URL and its ARN."""
    as_text = {attribute: str(value) for attribute, value in attributes.items()}
    url = aws("sqs").create_queue(QueueName=f"{_PREFIX}-{name}", Attributes=as_text)["QueueUrl"]
    return url, queue_attributes(aws("sqs"), url)["QueueArn"]
