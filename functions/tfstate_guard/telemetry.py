"""Structured logs and metrics. They carry keys, counts and causes, and nothing from inside a state."""

import threading

from aws_lambda_powertools import Logger, Metrics

from tfstate_guard.settings import FAILURES_METRIC, METRICS_NAMESPACE

_SERVICE = "tfstate-guard"

logger = Logger(service=_SERVICE)
metrics = Metrics(namespace=METRICS_NAMESPACE, service=_SERVICE)
_counting = threading.Lock()


def count(metric: str, number: int = 1) -> None:
    with _counting:  # Several keys are checked at once.
        metrics.add_metric(name=metric, unit="Count", value=number)


def undelivered(cause: str) -> None:
    logger.error("Could not deliver an alert, and will try again.", cause=cause)
    count(FAILURES_METRIC)
