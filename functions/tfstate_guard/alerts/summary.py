"""One message for people, in place of the alerts on many keys."""

import shlex
from collections import Counter
from collections.abc import Iterator

from tfstate_guard.alerts.advice import Step, advise
from tfstate_guard.alerts.alert import Alert
from tfstate_guard.alerts.text import as_message, fitted_subject, headline, steps_under
from tfstate_guard.text import common_folder, counted

_SEVERITIES = ("critical", "warning", "info")
_LISTED, _LONGEST_KEY = 50, 300


def highest_severity(alerts: list[Alert]) -> str:
    return min((alert.severity for alert in alerts), key=_rank)


def summary_subject(alerts: list[Alert]) -> str:
    return fitted_subject(counted(len(alerts), "more alert"), alerts[0].bucket)


def summary_body(alerts: list[Alert]) -> str:
    alerts = sorted(alerts, key=lambda alert: _rank(alert.severity))
    keys = counted(len({alert.key for alert in alerts}), "key")
    kinds = Counter(f"{headline(alert)} ({alert.severity})" for alert in alerts)
    listed = [f"  {a.id}  {a.key[-_LONGEST_KEY:]}: {headline(a)}" for a in alerts[:_LISTED]]
    first, *others = _steps(alerts)
    return as_message(
        [f"{counted(len(alerts), 'more alert')}, on {keys}: s3://{alerts[0].bucket}"],
        [
            "Many keys were hit at once, so their alerts come together.",
            *(f"  {n} x {k}" for k, n in kinds.items()),
        ],
        steps_under("Next:", [first]),
        [*listed, *([f"  and {len(alerts) - _LISTED} more"] if alerts[_LISTED:] else [])],
        steps_under("Other ways:", others),
    )


def _steps(alerts: list[Alert]) -> Iterator[Step]:
    where = f"s3://{alerts[0].bucket}/{common_folder(alert.key for alert in alerts)}"
    if repeated := [alert for alert in alerts if alert.repeats]:
        yield advise(min(repeated, key=lambda alert: alert.repeats or ""))[0]
    yield Step("See all that is open, each with its command", shlex.join(["tfstate-guard", "status", where]))
    # Where nothing was restored, `release` is the answer only if the change was meant.
    if (held := [alert for alert in alerts if alert.held]) and all(alert.versions.restored for alert in held):
        purpose = "If it was an accident, fix the cause, then unlock them all. It shows its plan first"
        yield Step(purpose, shlex.join(["tfstate-guard", "release", where]))


def _rank(severity: str) -> int:
    return _SEVERITIES.index(severity) if severity in _SEVERITIES else 0
