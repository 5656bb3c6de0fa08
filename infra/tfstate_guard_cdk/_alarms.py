"""Alarms for the guard's own failures."""

from collections.abc import Mapping

from aws_cdk import Duration
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_lambda as lambda_
from constructs import Construct

from tfstate_guard.settings import SWEEP_MINUTES
from tfstate_guard_cdk._events import BucketEvents
from tfstate_guard_deploy.resources import (
    ALARM_MINUTES,
    ALARMS,
    CHAT_ALARM,
    MISSED_SWEEPS,
    SWEEP_ALARM,
    Alarm,
)


def add_alarms(
    scope: Construct, function: lambda_.Function, chats: Mapping[str, lambda_.Function], events: BucketEvents
) -> list[cloudwatch.Alarm]:
    def names(of: lambda_.Function, **more: str) -> dict[str, str]:
        return events.names | {"function": of.function_name, "logs": of.log_group.log_group_name} | more

    return [
        *(_on_any(scope, id, alarm, names(function)) for id, alarm in ALARMS.items()),
        _on_missed_sweeps(scope, events.deployed_at, names(function)),
        *(_on_any(scope, id, CHAT_ALARM, names(chat, service=id)) for id, chat in chats.items()),
    ]


def metric(
    namespace: str, name: str, dimensions: Mapping[str, str], names: Mapping[str, str]
) -> cloudwatch.Metric:
    named = {dimension: value.format_map(names) for dimension, value in dimensions.items()}
    return cloudwatch.Metric(namespace=namespace, metric_name=name, dimensions_map=named, statistic="Sum")


def _on_any(scope: Construct, id: str, alarm: Alarm, names: Mapping[str, str]) -> cloudwatch.Alarm:
    watched = metric(*alarm.metric, names).with_(statistic=alarm.statistic, period=Duration.minutes(1))
    return watched.create_alarm(
        scope,
        id,
        alarm_description=alarm.description.format_map(names),
        threshold=1,
        evaluation_periods=ALARM_MINUTES,
        datapoints_to_alarm=1,
        treat_missing_data=cloudwatch.TreatMissingData.NOT_BREACHING,
    )


def _on_missed_sweeps(scope: Construct, deployed_at: str, names: Mapping[str, str]) -> cloudwatch.Alarm:
    """A new alarm also judges the time before it existed. That counts as swept, or it would fire at once."""
    sweeps = metric(*SWEEP_ALARM.metric, names)
    return cloudwatch.MathExpression(
        expression=f"IF(EPOCH(sweeps) < {deployed_at}, 1, FILL(sweeps, 0))",
        using_metrics={"sweeps": sweeps},
        label=sweeps.metric_name,
        period=Duration.minutes(SWEEP_MINUTES),
    ).create_alarm(
        scope,
        "NoSweeps",
        alarm_description=SWEEP_ALARM.description.format_map(names),
        comparison_operator=cloudwatch.ComparisonOperator.LESS_THAN_THRESHOLD,
        threshold=1,
        evaluation_periods=MISSED_SWEEPS,
        treat_missing_data=cloudwatch.TreatMissingData.BREACHING,
    )
