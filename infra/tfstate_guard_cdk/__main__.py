"""The app: `cdk deploy --app "python -m tfstate_guard_cdk" -c bucket=NAME`."""

import sys

from aws_cdk import App, CfnOutput, Stack
from constructs import Construct

from tfstate_guard_cdk._guard import StateGuard
from tfstate_guard_deploy.bundle import BundlingError
from tfstate_guard_deploy.options import (
    SETTINGS_METADATA,
    Options,
    SettingError,
    compact_json,
    options_from_context,
    stack_name,
)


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
            "PipelinePolicyArn": guard.pipeline_policy.managed_policy_arn,
        }
        for name, value in outputs.items():
            CfnOutput(self, name, value=value)


def main() -> None:
    app = App()
    try:
        GuardStack(app, options_from_context(app.node.get_all_context()))
    except (SettingError, BundlingError) as error:
        sys.exit(f"error: {error}")
    app.synth()


if __name__ == "__main__":
    main()
