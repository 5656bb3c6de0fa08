"""Alarms for the guard's own failures."""

from collections.abc import Mapping

from aws_cdk import Duration
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_lambda as lambda_
from constructs import Construct

from tfstate_guard.settings import SWEEP_MINUTES
from tfstate_guard_cdk._events import BucketEvents
from tfstate_guard_cdk._functions import names_of
from tfstate_guard_deploy.resources import (
    ALARM_MINUTES,
    ALARMS,
    CHAT_ALARM,
    MISSED_SWEEPS,
    SWEEP_ALARM,
    SWEEPS_EXPRESSION,
    Alarm,
)


def add_alarms(
    scope: Construct, function: lambda_.Function, chats: Mapping[str, lambda_.Function], events: BucketEvents
) -> list[cloudwatch.Alarm]:
    names = events.names | names_of(function)
    return [
        *(_on_any(scope, id, alarm, names) for id, alarm in ALARMS.items()),
        _on_missed_sweeps(scope, events.deployed_at, names),
        *(_on_any(scope, id, CHAT_ALARM, names | names_of(f) | {"service": id}) for id, f in chats.items()),
    ]


def _metric(alarm: Alarm, names: Mapping[str, str]) -> cloudwatch.Metric:
    namespace, name, _ = alarm.metric
    return cloudwatch.Metric(
        namespace=namespace,
        metric_name=name,
        dimensions_map=alarm.dimensions(names),
        statistic=alarm.statistic,
    )


def _on_any(scope: Construct, id: str, alarm: Alarm, names: Mapping[str, str]) -> cloudwatch.Alarm:
    watched = _metric(alarm, names).with_(period=Duration.minutes(1))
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
    sweeps = _metric(SWEEP_ALARM, names)
    return cloudwatch.MathExpression(
        expression=SWEEPS_EXPRESSION.format(deployed_at=deployed_at),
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
