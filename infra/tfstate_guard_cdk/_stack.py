"""One bucket's stack."""

from aws_cdk import CfnOutput, Stack
from constructs import Construct

from tfstate_guard_cdk._guard import StateGuard
from tfstate_guard_deploy.options import SETTINGS_METADATA, Options, compact_json, stack_name


class GuardStack(Stack):
    def __init__(self, scope: Construct, options: Options) -> None:
        super().__init__(
            scope, stack_name(options.bucket), description=f"tfstate-guard for s3://{options.bucket}"
        )
        guard = StateGuard(self, "Guard", **options.plain())
        self.add_metadata(SETTINGS_METADATA, compact_json(options.plain()))
        outputs = {
            "TextTopicArn": guard.text_topic.topic_arn,
            "JsonTopicArn": guard.json_topic.topic_arn,
            "AlarmTopicArn": guard.alarm_topic.topic_arn,
            "EventsQueueUrl": guard.events_queue.queue_url,
            "DeadLettersUrl": guard.dead_letters.queue_url,
            "LedgerTable": guard.ledger.table_name,
            "DashboardName": guard.dashboard.dashboard_name,
            "FunctionName": guard.function.function_name,
        }
        for name, value in outputs.items():
            CfnOutput(self, name, value=value)
