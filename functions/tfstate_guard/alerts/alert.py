"""An alert is a view of an incident. Its fields are public: add to them, and never rename one."""

from typing import Any

import msgspec
from msgspec.structs import replace

from tfstate_guard.alerts.advice import advise, both_ways
from tfstate_guard.incident import Ending, Incident

Fields = dict[str, Any]


class Alert(Incident, frozen=True, kw_only=True):
    """One that waits in the outbox."""

    event: str = "alert"  # Or "reminder", or "ended".
    did: str | None = None  # A reminder's own action is "none". This is that of its alert.


def as_alert(incident: Incident) -> Fields:
    steps = advise(incident)
    ways = {step.way: {"advice": step.purpose, "command": step.command} for step in both_ways(steps)}
    return without_advice(incident) | {
        "next": [s.command for s in steps],
        "ways": ways,
        "open": incident.open,
    }


def without_advice(incident: Incident) -> Fields:
    view = {"next": [], "ways": {}, "event": "alert", "open": False}
    return {"schema": 1, **msgspec.to_builtins(incident), **view}


def reminder(incident: Incident) -> Fields:
    """Like a follow-up, it has the incident's id, and nothing that reads as a new restore."""
    return as_alert(incident) | {"event": "reminder", "action": "none", "did": incident.action}


def follow_up(incident: Incident, ending: Ending) -> Fields:
    ended = Incident(
        id=incident.id,
        time=incident.time,
        bucket=incident.bucket,
        key="" if incident.about_bucket else incident.key,
        verdict="ok",
        rule="ended",
        reason=ending.why,
        severity="info",
        ended=ending,
    )
    return without_advice(ended) | {"event": "ended"}


def read_alert(text: str) -> Alert:
    alert = msgspec.json.decode(text, type=Alert)
    if alert.did:
        return replace(alert, action=alert.did)
    if alert.event == "reminder" and alert.versions.restored:  # As earlier releases stored one.
        return replace(alert, action="repaired" if alert.counts.put_back else "restored")
    return alert
