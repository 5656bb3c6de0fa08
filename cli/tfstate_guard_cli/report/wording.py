"""Words and anchors that several parts of the page share."""

from tfstate_guard.alerts.text import headline
from tfstate_guard.incident import alert_id
from tfstate_guard.text import counted, iso_time
from tfstate_guard_cli.common.wording import when
from tfstate_guard_cli.report.model import Restore, Shown

_MINUTE, _HOUR, _DAY = 60, 60 * 60, 24 * 60 * 60


def title(incident: Shown) -> str:
    if finding := incident.worked_out:
        return f"{incident.facts.verdict.capitalize()}: a guard would have {finding.deed}"
    return headline(incident.facts)


def restored_briefly(restore: Restore) -> str:
    return f"restored after {_delay(restore.loss, restore)}" if restore.loss else "restored"


def restored_in_full(restore: Restore) -> str:
    after = f", {_delay(restore.loss, restore)} after the loss" if restore.loss else ""
    return f"Restored by {restore.by} at {when(iso_time(restore.point.time))}{after}."


def _delay(loss: Shown, restore: Restore) -> str:
    seconds = max(0, restore.point.time - loss.time)
    if seconds >= 2 * _DAY:
        return counted(round(seconds / _DAY), "day")
    if seconds >= 2 * _HOUR:
        return f"{round(seconds / _HOUR)} h"
    if seconds >= 2 * _MINUTE:
        return f"{round(seconds / _MINUTE)} min"
    return f"{seconds} s" if seconds else "under 1 s"


def incident_anchor(incident: Shown) -> str:
    return f"incident-{incident.facts.id}"


def state_anchor(key: str) -> str:
    return f"state-{alert_id(key)}"
