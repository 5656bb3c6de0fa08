"""Recording an incident and its end, each with its message."""

import time

from msgspec.structs import replace

from tfstate_guard.alerts.alert import as_alert, follow_up
from tfstate_guard.incident import Ending, Incident
from tfstate_guard.ledger.incidents import Incidents
from tfstate_guard.problems.unreadable import Unreadable
from tfstate_guard.settings import DRILL_PREFIX
from tfstate_guard.text import iso_time


def report(incidents: Incidents, incident: Incident) -> None:
    """Nothing here waits for SNS."""
    if Unreadable.is_denial(incident):  # It lasts, and each further write would say the same.
        earlier = incidents.behind([each for each in incidents.open(incident.key) if each.id != incident.id])
        if any(each.open and each.reason == incident.reason for each in earlier):
            return
    if incident.key.startswith(DRILL_PREFIX):
        incident = replace(incident, severity="info")  # A drill pages nobody.
    incidents.record(incident, as_alert(incident), tell=True)


def end(
    incidents: Incidents, incident: Incident, by: str, why: str, note: str | None = None, *, tell: bool = True
) -> None:
    ending = Ending(iso_time(time.time()), by, why, note)
    incidents.end(incident, ending, follow_up(incident, ending) if tell else None)
