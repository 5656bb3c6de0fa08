"""Structured logs and metrics. They carry keys, counts and causes, and nothing from inside a state."""

import msgspec
from aws_lambda_powertools import Logger, Metrics

from tfstate_guard.alerts.alert import Alert
from tfstate_guard.rules.verdict import Verdict
from tfstate_guard.settings import METRICS_NAMESPACE

_SERVICE = "tfstate-guard"

logger = Logger(service=_SERVICE)
metrics = Metrics(namespace=METRICS_NAMESPACE, service=_SERVICE)


def count(metric: str) -> None:
    metrics.add_metric(name=metric, unit="Count", value=1)


def log_verdict(key: str, verdict: Verdict, alert: Alert | None) -> None:
    count("Verdicts")
    if alert:
        count("Alerts")
        if alert.wrote:
            count("Restores")
    logger.info(
        "verdict",
        key=key,
        verdict=verdict.name,
        rule=verdict.rule,
        reason=verdict.reason,
        action=alert.action if alert else "none",
        severity=alert and alert.severity,
        held=bool(alert and alert.held),
        alert=alert and alert.id,
        counts=msgspec.to_builtins(alert and alert.counts),
    )
