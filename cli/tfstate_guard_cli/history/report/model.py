"""What the page shows."""

from datetime import datetime
from typing import NamedTuple

from tfstate_guard.alerts.alert import Alert
from tfstate_guard_cli.history.replay import Point

SEVERITIES = ("critical", "warning", "info")


class Incident(NamedTuple):
    alert: Alert
    outcome: str
    recorded: bool
    caveats: list[str]

    @property
    def time(self) -> int:
        return int(datetime.fromisoformat(self.alert.time).timestamp())


class Story(NamedTuple):
    """One state's."""

    key: str
    points: list[Point]
    incidents: list[Incident]  # Oldest first.
    denial: str | None = None

    @property
    def worst(self) -> int:
        """As an index of `SEVERITIES`, or past its end."""
        seen = {incident.alert.severity for incident in self.incidents}
        return next((n for n, severity in enumerate(SEVERITIES) if severity in seen), len(SEVERITIES))
