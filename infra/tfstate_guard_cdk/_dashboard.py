"""The dashboard. An app can add widgets of its own below."""

from collections.abc import Mapping, Sequence
from typing import Any

from aws_cdk import Aws, Duration
from aws_cdk import aws_cloudwatch as cloudwatch
from constructs import Construct

from tfstate_guard_deploy.dashboard import DAYS_SHOWN, FULL_WIDTH, Widget, widgets


class _Page(cloudwatch.ConcreteWidget):
    """Widgets that have their places already."""

    def __init__(self, placed: list[Widget]) -> None:
        super().__init__(FULL_WIDTH, max(each["y"] + each["height"] for each in placed))
        self._placed = placed

    def to_json(self) -> list[Any]:
        return self._placed


def add_dashboard(
    scope: Construct, names: Mapping[str, str], alarms: Sequence[cloudwatch.Alarm]
) -> cloudwatch.Dashboard:
    page = _Page(widgets(names, Aws.REGION, [alarm.alarm_arn for alarm in alarms]))
    return cloudwatch.Dashboard(
        scope, "Dashboard", default_interval=Duration.days(DAYS_SHOWN), widgets=[[page]]
    )
