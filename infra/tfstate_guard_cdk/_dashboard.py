"""One page: is the guard well, what has it done, and is it keeping up."""

from collections.abc import Sequence

from aws_cdk import Duration
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_lambda as lambda_
from constructs import Construct

from tfstate_guard.settings import (
    FAILURES_METRIC,
    METRICS_NAMESPACE,
    OPEN_METRIC,
    SWEEP_MINUTES,
    SWEEPS_METRIC,
)
from tfstate_guard_cdk._alarms import metric
from tfstate_guard_cdk._events import BucketEvents
from tfstate_guard_deploy.resources import GUARD_DIMENSIONS

_FULL_WIDTH = 24


def add_dashboard(
    scope: Construct, function: lambda_.Function, events: BucketEvents, alarms: Sequence[cloudwatch.Alarm]
) -> cloudwatch.Dashboard:
    bucket = events.names["bucket"]

    def own(*names: str) -> list[cloudwatch.Metric]:
        return [metric(METRICS_NAMESPACE, name, GUARD_DIMENSIONS, events.names) for name in names]

    def graph(title: str, metrics: Sequence[cloudwatch.Metric]) -> cloudwatch.GraphWidget:
        return cloudwatch.GraphWidget(
            title=title, left=metrics, left_y_axis=cloudwatch.YAxisProps(min=0), width=_FULL_WIDTH // 3
        )

    totals = cloudwatch.SingleValueWidget(
        title="In this time range",
        metrics=own("Verdicts", "Alerts", "Restores", FAILURES_METRIC),
        set_period_to_time_range=True,
        width=_FULL_WIDTH,
    )
    opened = own(OPEN_METRIC)[0].with_(statistic="Maximum", period=Duration.minutes(SWEEP_MINUTES))
    open_now = cloudwatch.SingleValueWidget(
        title="Open incidents: run `tfstate-guard status`",
        metrics=[opened],
        sparkline=True,
        width=_FULL_WIDTH,
    )
    latest = cloudwatch.LogQueryWidget(
        title="Latest alerts",
        log_group_names=[function.log_group.log_group_name],
        query_lines=[
            "fields @timestamp, key, severity, verdict, action, held, alert, reason",
            'filter message = "verdict" and ispresent(alert)',
            "sort @timestamp desc",
            "limit 50",
        ],
        width=_FULL_WIDTH,
    )
    queued = [
        queue.metric_approximate_number_of_messages_visible(label=label)
        for label, queue in {"Waiting": events.queue, "Dead letters": events.dead_letters}.items()
    ]
    faults = [*own(FAILURES_METRIC, "MalformedEvents"), function.metric_errors(), function.metric_throttles()]
    return cloudwatch.Dashboard(
        scope,
        "Dashboard",
        default_interval=Duration.days(7),
        widgets=[
            [cloudwatch.AlarmStatusWidget(title=f"s3://{bucket}", alarms=alarms, width=_FULL_WIDTH)],
            [open_now],
            [totals],
            [
                graph("Alerts and restores", own("Alerts", "Restores")),
                graph("Work", own("Invocations", "Verdicts", SWEEPS_METRIC)),
                graph("Faults", faults),
            ],
            [
                graph("Events in the queues", queued),
                graph(
                    "Oldest event (it may be waiting for a lock)",
                    [events.queue.metric_approximate_age_of_oldest_message()],
                ),
                graph("Duration", [function.metric_duration(statistic=s) for s in ("p50", "Maximum")]),
            ],
            [latest],
        ],
    )
