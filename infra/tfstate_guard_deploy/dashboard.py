"""One page: is the guard well, what has it done, and is it keeping up. In CloudWatch's own format."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tfstate_guard.settings import (
    FAILURES_METRIC,
    METRICS_NAMESPACE,
    OPEN_METRIC,
    SWEEP_MINUTES,
    SWEEPS_METRIC,
)
from tfstate_guard_deploy.resources import GUARD_DIMENSIONS

DAYS_SHOWN, FULL_WIDTH = 7, 24
_LOW, _HIGH = 3, 6
_LATEST_ALERTS = (
    "fields @timestamp, key, severity, verdict, action, held, alert, reason",
    'filter message = "verdict" and ispresent(alert)',
    "sort @timestamp desc",
    "limit 50",
)

Widget = dict[str, Any]
Metric = list[object]


def widgets(names: Mapping[str, str], region: str, alarm_arns: Sequence[str]) -> list[Widget]:
    """`names` are as for an alarm."""
    dimensions = [
        w for name, value in sorted(GUARD_DIMENSIONS.items()) for w in (name, value.format_map(names))
    ]

    def own(*metrics: str, stat: str = "Sum", **more: int) -> list[Metric]:
        return [[METRICS_NAMESPACE, metric, *dimensions, {**more, "stat": stat}] for metric in metrics]

    def of_function(metric: str, stat: str = "Sum") -> Metric:
        return ["AWS/Lambda", metric, "FunctionName", names["function"], {"stat": stat}]

    def of_queue(metric: str, queue: str, **more: str) -> Metric:
        return ["AWS/SQS", metric, "QueueName", names[queue], {**more, "stat": "Maximum"}]

    def widget(kind: str, view: str, title: str, **more: object) -> Widget:
        properties = {"view": view, "title": title, "region": region, **more}
        return {"type": kind, "height": _LOW if view == "singleValue" else _HIGH, "properties": properties}

    def graph(title: str, *metrics: Metric) -> Widget:
        return widget("metric", "timeSeries", title, metrics=list(metrics), yAxis={"left": {"min": 0}})

    alarms = {"title": f"s3://{names['bucket']}", "alarms": list(alarm_arns)}
    opened = own(OPEN_METRIC, stat="Maximum", period=SWEEP_MINUTES * 60)
    totals = own("Verdicts", "Alerts", "Restores", FAILURES_METRIC)
    queued = [
        of_queue("ApproximateNumberOfMessagesVisible", queue, label=label)
        for label, queue in {"Waiting": "queue", "Dead letters": "dead_letters"}.items()
    ]
    faults = [*own(FAILURES_METRIC, "MalformedEvents"), of_function("Errors"), of_function("Throttles")]
    oldest = of_queue("ApproximateAgeOfOldestMessage", "queue")
    query = f"SOURCE '{names['logs']}' | " + "\n| ".join(_LATEST_ALERTS)
    rows = [
        [{"type": "alarm", "height": _LOW, "properties": alarms}],
        [
            widget(
                "metric",
                "singleValue",
                "Open incidents: run `tfstate-guard status`",
                sparkline=True,
                metrics=opened,
            )
        ],
        [widget("metric", "singleValue", "In this time range", metrics=totals, setPeriodToTimeRange=True)],
        [
            graph("Alerts and restores", *own("Alerts", "Restores")),
            graph("Work", *own("Invocations", "Verdicts", SWEEPS_METRIC)),
            graph("Faults", *faults),
        ],
        [
            graph("Events in the queues", *queued),
            graph("Oldest event (it may be waiting for a lock)", oldest),
            graph("Duration", of_function("Duration", "p50"), of_function("Duration", "Maximum")),
        ],
        [widget("log", "table", "Latest alerts", query=query)],
    ]
    return list(_laid_out(rows))


def _laid_out(rows: list[list[Widget]]) -> Iterator[Widget]:
    top = 0
    for row in rows:
        width = FULL_WIDTH // len(row)
        yield from (each | {"width": width, "x": number * width, "y": top} for number, each in enumerate(row))
        top += row[0]["height"]
