"""Words that the reading commands share."""

from tfstate_guard.alerts.alert import JOURNAL_RULES, Alert
from tfstate_guard_cli.common.wording import command

FATES = {
    "alive": "AWS still had it when asked",
    "gone": "AWS no longer had it when asked",
    "unknown": "no probe for its type, or no sure answer",
    "kept": "a real destroy leaves it in place, so it proves nothing",
    "state-only": "it lived only in the state",
    "moved": "another state tracked it",
    "declared": "a plan or a person said that it would depart",
}
JOURNAL_FATES = {"alive": "Terraform reported it created", "unknown": "Terraform had begun to create it"}
_ACTIONS = {"none": "alerted", "blocked": "blocked by a lock", "failed": "failed to act"}


def fates(alert: Alert) -> dict[str, int]:
    return {fate: n for fate in FATES if (n := alert.counts.of(fate))}


def tally(alert: Alert) -> str:
    counts = alert.counts
    departed = ", ".join(f"{n} {fate}" for fate, n in fates(alert).items())
    verb = "not saved" if alert.rule in JOURNAL_RULES else "departed"
    parts = [
        f"{counts.departed} {verb}: {departed}." if counts.departed else "",
        f"{counts.arrived} arrived." if counts.arrived else "",
        f"Written by {alert.writer.who} ({command(alert.writer.operation)})." if alert.writer else "",
        f"Requested by {alert.request.in_words()}." if alert.request else "",
    ]
    return " ".join(filter(None, parts))


def done(alert: Alert) -> str:
    """What a deployed guard did."""
    return _ACTIONS.get(alert.action, alert.action) + (" and held" if alert.held and alert.wrote else "")
