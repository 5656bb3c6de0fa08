"""From the bucket to the queue."""

from pathlib import Path

from aws_cdk import Aws, CustomResource, Duration
from aws_cdk import aws_events as events
from aws_cdk import aws_events_targets as targets
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_sqs as sqs
from constructs import Construct

from tfstate_guard.settings import MAX_RECEIVES, VISIBILITY_SECONDS
from tfstate_guard_cdk._functions import python_function
from tfstate_guard_cdk._nag import acknowledge_wildcards
from tfstate_guard_deploy import eventbridge_switch

_SWITCH_SOURCE = Path(eventbridge_switch.__file__)


class BucketEvents(Construct):
    def __init__(self, scope: Construct, id: str, *, bucket: str) -> None:
        super().__init__(scope, id)
        self.dead_letters = self._queue("DeadLetters")
        self.queue = self._queue(
            "Queue", sqs.DeadLetterQueue(queue=self.dead_letters, max_receive_count=MAX_RECEIVES)
        )
        self.rule = events.Rule(
            self,
            "Rule",
            description="Sends a state bucket's writes and deletes to tfstate-guard.",
            event_pattern=events.EventPattern(
                source=["aws.s3"],
                detail_type=["Object Created", "Object Deleted"],
                detail={"bucket": {"name": [bucket]}},
            ),
            targets=[targets.SqsQueue(self.queue, dead_letter_queue=self.dead_letters)],
        )
        self.delivery = self._turn_on_delivery(bucket)
        self.deployed_at = self.delivery.get_att_string("Time")

    def _queue(self, id: str, dead_letters: sqs.DeadLetterQueue | None = None) -> sqs.Queue:
        return sqs.Queue(
            self,
            id,
            visibility_timeout=Duration.seconds(VISIBILITY_SECONDS),
            retention_period=Duration.days(14),
            encryption=sqs.QueueEncryption.SQS_MANAGED,
            enforce_ssl=True,
            dead_letter_queue=dead_letters,
        )

    def _turn_on_delivery(self, bucket: str) -> CustomResource:
        scope = Construct(self, "Delivery")
        function = python_function(
            scope,
            description="Turns a state bucket's EventBridge delivery on, and back off, for tfstate-guard.",
            code=lambda_.Code.from_inline(_SWITCH_SOURCE.read_text(encoding="utf-8")),
            handler="index.handler",
            memory_size=256,
            timeout=Duration.minutes(2),
            statements=[
                iam.PolicyStatement(
                    actions=[
                        "s3:GetBucketLocation",
                        "s3:GetBucketNotification",
                        "s3:GetBucketVersioning",
                        "s3:PutBucketNotification",
                    ],
                    resources=[f"arn:{Aws.PARTITION}:s3:::{bucket}"],
                ),
                iam.PolicyStatement(actions=["events:ListRules"], resources=["*"]),
            ],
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
