"""The construct, which wires the parts together.

The ids in this package become logical ids. A new one replaces the resource, and with it the ledger's
history or a topic's subscribers.
"""

from collections.abc import Mapping, Sequence
from os import PathLike

import msgspec
from aws_cdk import Annotations, Aws, Duration, RemovalPolicy, Stack
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_events as eventbridge
from aws_cdk import aws_events_targets as targets
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_sns as sns
from aws_cdk import aws_sqs as sqs
from aws_cdk import aws_ssm as ssm
from constructs import Construct

from tfstate_guard.settings import (
    BATCH_SIZE,
    FUNCTION_MEMORY_MB,
    FUNCTION_TIMEOUT_SECONDS,
    HEAD_ATTRIBUTE,
    HEADS_INDEX,
    SETTINGS_VARIABLE,
    SWEEP_MINUTES,
    Settings,
    parameter_name,
)
from tfstate_guard_cdk._alarms import add_alarms
from tfstate_guard_cdk._chat import add_chats
from tfstate_guard_cdk._dashboard import add_dashboard
from tfstate_guard_cdk._events import BucketEvents
from tfstate_guard_cdk._functions import python_function
from tfstate_guard_cdk._permissions import grant_guard
from tfstate_guard_cdk._topics import Topics
from tfstate_guard_deploy.bundle import PYTHON_VERSION, SOURCE, bundle
from tfstate_guard_deploy.options import Architecture, Options, compact_json, read_options
from tfstate_guard_deploy.probe_template import GUARD_ROLE_PATH

# Set on the mapping, because reserved concurrency fails to deploy in a new account.
_MAX_CONCURRENCY = 10


class StateGuard(Construct):
    """Guards the Terraform states in an existing, versioned bucket of the stack's account and region.

    docs/settings.md describes the settings. A wrong one raises a ValueError that names it.
    """

    text_topic: sns.ITopic
    json_topic: sns.ITopic
    alarm_topic: sns.ITopic
    events_queue: sqs.IQueue
    dead_letters: sqs.IQueue
    ledger: dynamodb.ITable
    function: lambda_.IFunction
    dashboard: cloudwatch.Dashboard

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        bucket: str | None = None,
        lock_tables: Sequence[str] | None = None,
        kms_keys: Sequence[str] | None = None,
        emails: Sequence[str] | None = None,
        exclude: Sequence[str] | None = None,
        hold: bool | None = None,
        mode: str | None = None,
        large_wipe: int | None = None,
        architecture: str | None = None,
        partial_loss: str | None = None,
        accounts: Sequence[str] | None = None,
        organization: str | None = None,
        probe_role: str | None = None,
        slack_secret: str | None = None,
        teams_secret: str | None = None,
        keys: Sequence[Mapping[str, object]] | None = None,
        config: str | PathLike[str] | None = None,
    ) -> None:
        options = read_options(
            {
                "bucket": bucket,
                "lock_tables": lock_tables,
                "kms_keys": kms_keys,
                "emails": emails,
                "exclude": exclude,
                "hold": hold,
                "mode": mode,
                "large_wipe": large_wipe,
                "architecture": architecture,
                "partial_loss": partial_loss,
                "accounts": accounts,
                "organization": organization,
                "probe_role": probe_role,
                "slack_secret": slack_secret,
                "teams_secret": teams_secret,
                "keys": keys,
                "config": config,
            }
        )
        super().__init__(scope, id)

        events = BucketEvents(self, "Events", bucket=options.bucket)
        topics = Topics(self, "Topics", emails=options.emails)
        self.events_queue, self.dead_letters = events.queue, events.dead_letters
        self.text_topic, self.json_topic, self.alarm_topic = topics.text, topics.json, topics.alarms
        self.ledger = self._ledger()
        # The bucket is checked first, so that a refused deployment leaves no retained table behind.
        self.ledger.node.add_dependency(events.delivery)

        settings = self._settings(options)
        ssm.CfnParameter(
            self,
            "Settings",
            name=parameter_name(options.bucket),
            description="Tells the tfstate-guard command where this bucket's guard is.",
            type="String",
            value=settings,
        )
        code = self._code(options.architecture)
        self.function = function = self._function(options, code, settings, topics)
        self._schedule_sweeps()
        alarms = add_alarms(
            Construct(self, "Alarms"),
            bucket=options.bucket,
            function=function,
            chats=add_chats(self, options, code=code, topics=topics),
            events=events,
            topic=topics.alarms,
        )
        self.dashboard = add_dashboard(
            self, bucket=options.bucket, function=function, events=events, alarms=alarms
        )

    def _ledger(self) -> dynamodb.Table:
        ledger = dynamodb.Table(
            self,
            "Ledger",
            partition_key=dynamodb.Attribute(name="pk", type=dynamodb.AttributeType.STRING),
            sort_key=dynamodb.Attribute(name="sk", type=dynamodb.AttributeType.STRING),
            time_to_live_attribute="expires",
            billing_mode=dynamodb.BillingMode.PAY_PER_REQUEST,
            point_in_time_recovery_specification=dynamodb.PointInTimeRecoverySpecification(
                point_in_time_recovery_enabled=True
            ),
            removal_policy=RemovalPolicy.RETAIN,
        )
        ledger.add_global_secondary_index(
            index_name=HEADS_INDEX,
            partition_key=dynamodb.Attribute(name=HEAD_ATTRIBUTE, type=dynamodb.AttributeType.STRING),
            projection_type=dynamodb.ProjectionType.KEYS_ONLY,
        )
        return ledger

    def _settings(self, options: Options) -> str:
        settings = Settings(
            bucket=options.bucket,
            account=Aws.ACCOUNT_ID,
            ledger_table=self.ledger.table_name,
            events_queue_url=self.events_queue.queue_url,
            text_topic_arn=self.text_topic.topic_arn,
            json_topic_arn=self.json_topic.topic_arn,
            alarms_topic_arn=self.alarm_topic.topic_arn,
            **msgspec.structs.asdict(options.policy()),
        )
        return compact_json(settings)

    def _function(
        self, options: Options, code: lambda_.Code, settings: str, topics: Topics
    ) -> lambda_.Function:
        function = python_function(
            Construct(self, "Handler"),
            description="tfstate-guard: judges each write to a state bucket, and restores a lost state.",
            code=code,
            role_path=GUARD_ROLE_PATH,
            handler="tfstate_guard.handler.handler",
            architecture=lambda_.Architecture.custom(options.architecture),
            memory_size=FUNCTION_MEMORY_MB,
            timeout=Duration.seconds(FUNCTION_TIMEOUT_SECONDS),
            environment={SETTINGS_VARIABLE: settings},
        )
        grant_guard(
            function,
            options,
            ledger_arn=self.ledger.table_arn,
            queue_arn=self.events_queue.queue_arn,
            topics=topics,
        )
        function.add_event_source_mapping(
            "Events",
            event_source_arn=self.events_queue.queue_arn,
            batch_size=BATCH_SIZE,
            max_concurrency=_MAX_CONCURRENCY,
            report_batch_item_failures=True,
        )
        return function

    def _schedule_sweeps(self) -> None:
        sweep = eventbridge.RuleTargetInput.from_object({"task": "sweep"})
        eventbridge.Rule(
            self,
            "Sweep",
            description="Has tfstate-guard look for writes whose events were lost, and for stuck locks.",
            schedule=eventbridge.Schedule.rate(Duration.minutes(SWEEP_MINUTES)),
            targets=[targets.LambdaFunction(self.function, event=sweep)],
        )

    def _code(self, architecture: Architecture) -> lambda_.Code:
        if not Stack.of(self).bundling_required:  # As for `cdk ls` and `cdk destroy`, which upload nothing.
            return lambda_.Code.from_asset(str(SOURCE))
        built = bundle(architecture)
        if not built.compiled:
            Annotations.of(self).add_warning_v2(
                "tfstate-guard:uncompiled",
                f"Python {PYTHON_VERSION} was not found, so the Lambda ships without bytecode and starts "
                f"more slowly. To fix that, run `uv python install {PYTHON_VERSION}` and deploy again.",
            )
        return lambda_.Code.from_asset(str(built.folder))
