"""Alarms for the guard's own failures, and the dashboard. An app can add widgets of its own below."""

from collections.abc import Mapping
from typing import Any

from aws_cdk import Aws, Duration
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_cloudwatch_actions as actions
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_sns as sns
from constructs import Construct

from tfstate_guard.settings import SWEEP_MINUTES
from tfstate_guard_cdk._events import BucketEvents
from tfstate_guard_deploy import resources
from tfstate_guard_deploy.dashboard import DAYS_SHOWN, FULL_WIDTH, Widget, widgets


def add_monitoring(
    scope: Construct,
    function: lambda_.Function,
    chats: Mapping[str, lambda_.Function],
    events: BucketEvents,
    topic: sns.ITopic,
) -> cloudwatch.Dashboard:
    group, names = Construct(scope, "Alarms"), events.names | _names_of(function)
    alarms = [_on_any(group, id, alarm.named(names)) for id, alarm in resources.ALARMS.items()]
    alarms.append(_on_missed_sweeps(group, events.deployed_at, resources.SWEEP_ALARM.named(names)))
    for id, chat in chats.items():
        of_chat = names | _names_of(chat) | {"service": id}
        alarms.append(_on_any(group, id, resources.CHAT_ALARM.named(of_chat)))
    for alarm in alarms:
        alarm.add_alarm_action(actions.SnsAction(topic))
    page = _Page(widgets(names, Aws.REGION, [alarm.alarm_arn for alarm in alarms]))
    return cloudwatch.Dashboard(
        scope, "Dashboard", default_interval=Duration.days(DAYS_SHOWN), widgets=[[page]]
    )


def _names_of(function: lambda_.Function) -> dict[str, str]:
    return {"function": function.function_name, "logs": function.log_group.log_group_name}


def _metric(alarm: Mapping[str, Any], minutes: int) -> cloudwatch.Metric:
    return cloudwatch.Metric(
        namespace=alarm["namespace"],
        metric_name=alarm["metric"],
        dimensions_map=alarm["dimensions"],
        statistic=alarm["statistic"],
        period=Duration.minutes(minutes),
    )


def _on_any(scope: Construct, id: str, alarm: Mapping[str, Any]) -> cloudwatch.Alarm:
    return _metric(alarm, minutes=1).create_alarm(
        scope,
        id,
        alarm_description=alarm["description"],
        threshold=1,
        evaluation_periods=resources.ALARM_MINUTES,
        datapoints_to_alarm=1,
        treat_missing_data=cloudwatch.TreatMissingData.NOT_BREACHING,
    )


def _on_missed_sweeps(scope: Construct, deployed_at: str, alarm: Mapping[str, Any]) -> cloudwatch.Alarm:
    return cloudwatch.MathExpression(
        expression=resources.SWEEPS_EXPRESSION.format(deployed_at=deployed_at),
        using_metrics={"sweeps": _metric(alarm, SWEEP_MINUTES)},
        label=alarm["metric"],
        period=Duration.minutes(SWEEP_MINUTES),
    ).create_alarm(
        scope,
        "NoSweeps",
        alarm_description=alarm["description"],
        comparison_operator=cloudwatch.ComparisonOperator.LESS_THAN_THRESHOLD,
        threshold=1,
        evaluation_periods=resources.MISSED_SWEEPS,
        treat_missing_data=cloudwatch.TreatMissingData.BREACHING,
    )


class _Page(cloudwatch.ConcreteWidget):
    """Widgets that have their places already."""

    def __init__(self, placed: list[Widget]) -> None:
        super().__init__(FULL_WIDTH, max(each["y"] + each["height"] for each in placed))
        self._placed = placed

    def to_json(self) -> list[Any]:
        return self._placed
