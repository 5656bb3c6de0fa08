"""Words that the reading commands share."""

from tfstate_guard.alerts.alert import Alert

FATES = {
    "alive": "AWS still had it when asked",
    "gone": "AWS no longer had it when asked",
    "unknown": "no probe for its type, or no sure answer",
    "kept": "a real destroy leaves it in place, so it proves nothing",
    "state-only": "it lived only in the state",
    "moved": "another state tracked it",
    "declared": "a plan or a person said that it would depart",
}
RULES = {
    "unreadable": "a version that the guard can't look inside draws a warning, and is never overwritten.",
    "corrupt": "a state that is replaced by something Terraform can't read is restored.",
    "declared": "what a plan or a person declared beforehand may depart.",
    "no-departure": "with nothing departed, only a break in lineage or serial draws a warning.",
    "undeclared": "a run whose plan was declared may remove only what that plan removes.",
    "accounted-for": "if none is alive, and most are gone or in another state, the change stands.",
    "deliberate": "what a person forgot on purpose is never put back, or the next apply would destroy it.",
    "replaced": "no Terraform run deletes a state, blanks it or changes its lineage, so that is restored.",
    "stale": "Terraform raises the serial with each change, so an older copy that loses objects is undone.",
    "wipe": "if all remote objects depart, none arrives, and more are alive than gone, it is restored.",
    "orphans": "some that departed are alive. A `removed` block looks the same, so by default it stands.",
    "unverified-wipe": "a sudden wipe that can't be checked is restored if it is large, or not Terraform's.",
    "doubt": "with no proof of a loss, the guard only reports.",
}
_ACTIONS = {"none": "alerted", "blocked": "blocked by a lock", "failed": "failed to act"}


def when(iso_time: str) -> str:
    return iso_time.replace("T", " ").removesuffix("Z")


def command(operation: str) -> str:
    """A lock says `OperationTypeApply` or `state-rm`. An apply's lock also serves `destroy`."""
    return operation.removeprefix("OperationType").lower().replace("state-", "state ")


def fates(alert: Alert) -> dict[str, int]:
    return {fate: n for fate in FATES if (n := getattr(alert.counts, fate.replace("-", "_")))}


def tally(alert: Alert) -> str:
    counts = alert.counts
    departed = ", ".join(f"{n} {fate}" for fate, n in fates(alert).items())
    parts = [
        f"{counts.departed} departed: {departed}." if counts.departed else "",
        f"{counts.arrived} arrived." if counts.arrived else "",
        f"Written by {alert.writer.who} ({command(alert.writer.operation)})." if alert.writer else "",
    ]
    return " ".join(filter(None, parts))


def done(alert: Alert) -> str:
    """What a deployed guard did."""
    return _ACTIONS.get(alert.action, alert.action) + (" and held" if alert.held and alert.wrote else "")
