"""From the bucket to the queue."""

from pathlib import Path

from aws_cdk import CustomResource, Duration
from aws_cdk import aws_events as events
from aws_cdk import aws_events_targets as targets
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_sqs as sqs
from constructs import Construct

from tfstate_guard.settings import MAX_RECEIVES
from tfstate_guard_cdk._functions import HERE, python_function
from tfstate_guard_cdk._nag import acknowledge_wildcards
from tfstate_guard_deploy import eventbridge_switch
from tfstate_guard_deploy.permissions import switch_statements
from tfstate_guard_deploy.resources import DESCRIPTIONS, QUEUE_SECONDS, Function, event_pattern

_SWITCH_SOURCE = Path(eventbridge_switch.__file__)
_SWITCH = Function(
    "Turns a state bucket's EventBridge delivery on, and back off, for tfstate-guard.",
    "index.handler",
    256,
    120,
)


class BucketEvents(Construct):
    def __init__(self, scope: Construct, id: str, *, bucket: str) -> None:
        super().__init__(scope, id)
        self.dead_letters = self._queue("DeadLetters")
        self.queue = self._queue(
            "Queue", sqs.DeadLetterQueue(queue=self.dead_letters, max_receive_count=MAX_RECEIVES)
        )
        pattern = {name.replace("-", "_"): value for name, value in event_pattern(bucket).items()}
        self.rule = events.Rule(
            self,
            "Rule",
            description=DESCRIPTIONS["rule"],
            event_pattern=events.EventPattern(**pattern),
            targets=[targets.SqsQueue(self.queue, dead_letter_queue=self.dead_letters)],
        )
        self.delivery = self._turn_on_delivery(bucket)
        self.deployed_at = self.delivery.get_att_string("Time")
        self.names = {  # As alarms and metrics refer to them.
            "bucket": bucket,
            "rule": self.rule.rule_name,
            "queue": self.queue.queue_name,
            "queue_url": self.queue.queue_url,
            "dead_letters": self.dead_letters.queue_name,
            "dead_letters_url": self.dead_letters.queue_url,
        }

    def _queue(self, id: str, dead_letters: sqs.DeadLetterQueue | None = None) -> sqs.Queue:
        return sqs.Queue(
            self,
            id,
            visibility_timeout=Duration.seconds(QUEUE_SECONDS["VisibilityTimeout"]),
            retention_period=Duration.seconds(QUEUE_SECONDS["MessageRetentionPeriod"]),
            encryption=sqs.QueueEncryption.SQS_MANAGED,
            enforce_ssl=True,
            dead_letter_queue=dead_letters,
        )

    def _turn_on_delivery(self, bucket: str) -> CustomResource:
        scope = Construct(self, "Delivery")
        function = python_function(
            scope,
            _SWITCH,
            code=lambda_.Code.from_inline(_SWITCH_SOURCE.read_text(encoding="utf-8")),
            statements=switch_statements(HERE, bucket),
        )
        acknowledge_wildcards(scope, ["*"], "events:ListRules takes no resource.")
        return CustomResource(
            scope,
            "Switch",
            resource_type="Custom::EventBridgeDelivery",
            service_token=function.function_arn,
            service_timeout=Duration.minutes(10),
            properties={"Bucket": bucket, "Rule": self.rule.rule_name},
        )
