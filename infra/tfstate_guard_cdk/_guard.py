"""The construct, which wires the parts together.

The ids in this package become logical ids. A new one replaces the resource, and with it the ledger's
history or a topic's subscribers.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from os import PathLike
from typing import cast

from aws_cdk import Annotations, Duration, RemovalPolicy, Stack
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_events as eventbridge
from aws_cdk import aws_events_targets as targets
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_sns as sns
from aws_cdk import aws_sqs as sqs
from aws_cdk import aws_ssm as ssm
from constructs import Construct

from tfstate_guard.settings import (
    BATCH_SIZE,
    ERRORED_SUFFIX,
    SETTINGS_VARIABLE,
    SWEEP_MINUTES,
)
from tfstate_guard_cdk._events import BucketEvents
from tfstate_guard_cdk._functions import HERE, python_function
from tfstate_guard_cdk._monitoring import add_monitoring
from tfstate_guard_cdk._nag import acknowledge_probes, acknowledge_wildcards
from tfstate_guard_cdk._topics import Topics
from tfstate_guard_deploy import permissions, resources
from tfstate_guard_deploy.bundle import PYTHON_VERSION, SOURCE, bundle
from tfstate_guard_deploy.options import OPTIONS, Architecture, Options, read_options
from tfstate_guard_deploy.stored_settings import parameters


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
    pipeline_policy: iam.IManagedPolicy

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
        arguments = locals()
        options = read_options({name: arguments[name] for name in (*OPTIONS, "config")})
        super().__init__(scope, id)

        events = BucketEvents(self, "Events", bucket=options.bucket)
        topics = Topics(self, "Topics", emails=options.emails)
        self.events_queue, self.dead_letters = events.queue, events.dead_letters
        self.text_topic, self.json_topic, self.alarm_topic = topics.text, topics.json, topics.alarms
        self.ledger = self._ledger()
        # The bucket is checked first, so that a refused deployment leaves no retained table behind.
        self.ledger.node.add_dependency(events.delivery)

        parameter = self._store_settings(options)
        code = self._code(options.architecture)
        self.function = function = self._function(options, code, parameter.value, topics)
        # It needs the stored keys, and must not start beside another guard.
        cast("lambda_.CfnFunction", function.node.default_child).node.add_dependency(parameter)
        self._schedule_sweeps()
        self.pipeline_policy = self._pipeline_policy(options)
        chats = topics.add_chats(self, options, code)
        self.dashboard = add_monitoring(self, function, chats, events, topics.alarms)

    def _ledger(self) -> dynamodb.Table:
        ledger = dynamodb.Table(
            self,
            "Ledger",
            partition_key=_text(resources.LEDGER_PARTITION_KEY),
            sort_key=_text(resources.LEDGER_SORT_KEY),
            time_to_live_attribute=resources.LEDGER_EXPIRY,
            billing_mode=dynamodb.BillingMode.PAY_PER_REQUEST,
            point_in_time_recovery_specification=dynamodb.PointInTimeRecoverySpecification(
                point_in_time_recovery_enabled=True
            ),
            removal_policy=RemovalPolicy.RETAIN,
        )
        for index, key in resources.LEDGER_INDEXES.items():
            ledger.add_global_secondary_index(
                index_name=index, partition_key=_text(key), projection_type=dynamodb.ProjectionType.KEYS_ONLY
            )
        return ledger

    def _store_settings(self, options: Options) -> ssm.CfnParameter:
        *keys, settings = parameters(
            options,
            account=HERE.account,
            ledger_table=self.ledger.table_name,
            events_queue_url=self.events_queue.queue_url,
            text_topic_arn=self.text_topic.topic_arn,
            json_topic_arn=self.json_topic.topic_arn,
            alarms_topic_arn=self.alarm_topic.topic_arn,
        ).items()

        def parameter(id: str, kind: str, name: str, value: str) -> ssm.CfnParameter:
            about = resources.DESCRIPTIONS[kind]
            return ssm.CfnParameter(self, id, name=name, description=about, type="String", value=value)

        made = [parameter(f"Keys{number}", "keys", *part) for number, part in enumerate(keys)]
        made.append(parameter("Settings", "settings", *settings))
        # One at a time, as SSM takes few writes a second. The one that names the others comes last.
        for earlier, later in pairwise(made):
            later.node.add_dependency(earlier)
        return made[-1]

    def _function(
        self, options: Options, code: lambda_.Code, settings: str, topics: Topics
    ) -> lambda_.Function:
        statements = permissions.guard_statements(
            HERE,
            options,
            permissions.reach_of(HERE, options),
            ledger=self.ledger.table_arn,
            queue=self.events_queue.queue_arn,
            text_topic=topics.text.topic_arn,
            json_topic=topics.json.topic_arn,
            topics_key=topics.key.key_arn,
        )
        function = python_function(
            Construct(self, "Handler"),
            resources.GUARD_FUNCTION,
            code=code,
            architecture=lambda_.Architecture.custom(options.architecture),
            environment={SETTINGS_VARIABLE: settings},
            statements=[each for each in statements if each["Resource"] != ["*"]],
        )
        role = cast("iam.Role", function.role)
        # Apart, or cdk-nag would also pass whatever an app adds to the role for all resources.
        on_all = [iam.PolicyStatement.from_json(each) for each in statements if each["Resource"] == ["*"]]
        listing = iam.Policy(role, "Listing", roles=[role], statements=on_all)
        acknowledge_wildcards(listing, ["*"], "A list of tables has no resource.")
        keys = [f"{HERE.bucket_arn(options.bucket)}/{pattern}" for pattern in ("*", "*.tflock")]
        acknowledge_wildcards(role, keys, "Any key of the bucket can be a state, and have a lock file.")
        tables = [HERE.arn("dynamodb", "table/*")]
        acknowledge_wildcards(
            role, tables, "It finds lock tables, and reaches only this bucket's items there."
        )
        acknowledge_wildcards(
            role, [permissions.any_key(HERE)], "Only through S3 for the bucket, or DynamoDB."
        )
        if options.stores_keys_apart:
            reading = permissions.stored_keys_statement(HERE, options.bucket)
            role.add_to_policy(iam.PolicyStatement.from_json(reading))
            acknowledge_wildcards(role, reading["Resource"], "The names change with the setting `keys`.")
        for number, probes in enumerate(permissions.probe_policies(HERE, options), 1):
            granted = [iam.PolicyStatement.from_json(statement) for statement in probes]
            policy = iam.ManagedPolicy(function, f"Probes{number}", statements=granted)
            role.add_managed_policy(policy)
            acknowledge_probes(policy, probes)
        function.add_event_source_mapping(
            "Events",
            event_source_arn=self.events_queue.queue_arn,
            batch_size=BATCH_SIZE,
            max_concurrency=resources.MAX_CONCURRENCY,
            report_batch_item_failures=True,
        )
        return function

    def _pipeline_policy(self, options: Options) -> iam.ManagedPolicy:
        statements = permissions.pipeline_statements(
            HERE, options, ledger=self.ledger.table_arn, queue=self.events_queue.queue_arn
        )
        policy = iam.ManagedPolicy(
            self,
            "Pipeline",
            description=resources.DESCRIPTIONS["pipeline"],
            statements=[iam.PolicyStatement.from_json(statement) for statement in statements],
        )
        errored = f"{HERE.bucket_arn(options.bucket)}/*{ERRORED_SUFFIX}"
        acknowledge_wildcards(policy, [errored], "The upload of any state can fail.")
        return policy

    def _schedule_sweeps(self) -> None:
        sweep = eventbridge.RuleTargetInput.from_object(resources.SWEEP_EVENT)
        eventbridge.Rule(
            self,
            "Sweep",
            description=resources.DESCRIPTIONS["sweep"],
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


def _text(name: str) -> dynamodb.Attribute:
    return dynamodb.Attribute(name=name, type=dynamodb.AttributeType.STRING)
