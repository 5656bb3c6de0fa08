"""Words for times and incidents, which the reading commands share."""

from tfstate_guard.backend.lock import command
from tfstate_guard.incident import Incident
from tfstate_guard.problems.problem import main_problem
from tfstate_guard.queries.standing import Taken
from tfstate_guard.text import iso_time

FATES = {
    "alive": "AWS still had it when asked",
    "gone": "AWS no longer had it when asked",
    "unknown": "no probe for its type, or no sure answer",
    "kept": "a real destroy leaves it in place, so it proves nothing",
    "state-only": "it lived only in the state",
    "moved": "another state tracked it",
    "declared": "a plan or a person said that it would depart",
}
_ACTIONS = {"none": "alerted", "blocked": "blocked by a lock", "failed": "failed to act"}


def when(time: str | float) -> str:
    return (time if isinstance(time, str) else iso_time(time)).replace("T", " ").removesuffix("Z")


def fates(incident: Incident) -> dict[str, int]:
    return {fate: n for fate in FATES if (n := incident.counts.of(fate))}


def tally(incident: Incident) -> str:
    counts = incident.counts
    departed = ", ".join(f"{n} {fate}" for fate, n in fates(incident).items())
    parts = [
        f"{counts.departed} {main_problem(incident).verb}: {departed}." if counts.departed else "",
        f"{counts.arrived} arrived." if counts.arrived else "",
        f"Written by {incident.writer.who} ({command(incident.writer.operation)})."
        if incident.writer
        else "",
        f"Requested by {incident.request.in_words()}." if incident.request else "",
    ]
    return " ".join(filter(None, parts))


def done(incident: Incident) -> str:
    """What a deployed guard did."""
    return _ACTIONS.get(incident.action, incident.action) + (
        " and held" if incident.held and incident.wrote else ""
    )


def locked_by(lock: Taken) -> str:
    return f"by {lock.who or 'someone'} ({lock.command}) since {when(lock.since[:19]) or '?'}"
