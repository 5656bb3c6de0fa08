"""Later messages about an incident. They have its id, and nothing that reads as a new loss or a restore."""

from msgspec.structs import replace

from tfstate_guard.alerts.alert import Alert, Counts, Ending, Versions


def follow_up(alert: Alert, ending: Ending) -> Alert:
    return Alert(
        id=alert.id,
        time=alert.time,
        bucket=alert.bucket,
        key=alert.key if not alert.about_bucket else "",
        verdict="ok",
        rule="ended",
        reason=ending.why,
        severity="info",
        counts=Counts(),
        versions=Versions(),
        event="ended",
        ended=ending,
    )


def reminder(alert: Alert) -> Alert:
    """The guard has done nothing since."""
    return replace(alert, event="reminder", action="none")
