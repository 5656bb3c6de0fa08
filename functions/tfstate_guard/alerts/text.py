"""The alert for someone woken at 3 a.m.: what happened, what to run, and then the lists."""

from tfstate_guard.alerts.advice import advise, both_ways, first_steps
from tfstate_guard.alerts.alert import Alert
from tfstate_guard.incident import Incident
from tfstate_guard.problems.problem import ACCIDENT, LISTED, Step, main_problem, problems_in
from tfstate_guard.text import counted, printable

_SUBJECT_LIMIT = 99
_HEADLINES = {
    "ok": "State replaced",
    "unverified": "Unverified change",
    "corrupt": "Corrupt state",
    "destroyed": "Destroyed",
    "moved": "Moved",
    "forgotten": "Objects forgotten",
    "lost": "Lost state",
    "orphaned": "Objects orphaned",
}


def subject(incident: Incident) -> str:
    return fitted_subject(headline(incident), f"{incident.bucket}/{incident.key}")


def fitted_subject(what: str, place: str) -> str:
    """SNS takes one line of under 100 characters. The end of a key says most, so its start is cut."""
    lead = f"[tfstate-guard] {what}: "
    where = printable(place).encode("ascii", "backslashreplace").decode()
    room = _SUBJECT_LIMIT - len(lead)
    return lead + (where if len(where) <= room else "..." + where[3 - room :])


def body(incident: Incident) -> str:
    steps = advise(incident)
    first = first_steps(steps)
    # It opens no incident, so there is none to close.
    nothing_to_run = not both_ways(steps) and any(step.way == ACCIDENT for step in steps)
    return as_message(
        [f"{headline(incident)}: {incident.address}"],
        [incident.reason, _what_the_guard_did(incident), *incident.notes],
        steps_under("Next:", first) + ["  # If it was meant, there is nothing to run"] * nothing_to_run,
        *(paragraph for problem in problems_in(incident) for paragraph in problem.details()),
        steps_under("Other ways:", [step for step in steps if step not in first]),
        _imports(incident),
        _particulars(incident),
    )


def as_message(*paragraphs: list[str]) -> str:
    return "\n\n".join("\n".join(map(printable, lines)) for lines in paragraphs if lines) + "\n"


def headline(incident: Incident) -> str:
    if isinstance(incident, Alert) and incident.event != "alert":
        return (
            "Ended"
            if incident.event == "ended"
            else f"Still {'held' if incident.held else 'open'} after a day"
        )
    verdict = _HEADLINES[incident.verdict]
    if incident.corrects:
        return f"{verdict} after all" if incident.held else f"{verdict} after all, and unlocked"
    if incident.by_hand:
        return "Restored by hand"
    if incident.wrote:
        return f"{verdict} {incident.action}{' and held' if incident.held else ''}"
    summaries = filter(None, (problem.summary() for problem in problems_in(incident)))
    return next(summaries, f"{verdict}, state held" if incident.action == "held" else verdict)


def _what_the_guard_did(incident: Incident) -> str:
    held = " It holds the state, so no run can start until a person decides." if incident.held else ""
    if isinstance(incident, Alert) and incident.event == "reminder":
        return f"This is the one reminder of an alert that nobody has settled.{held}"
    if incident.corrects and incident.held:
        return "The guard made Terraform's own version the current one again. An earlier alert's hold stays."
    if incident.corrects:
        undid = "made Terraform's own version the current one again, and " * (incident.action == "undone")
        return f"The guard {undid}ended its hold. There is nothing to do."
    if incident.action == "repaired":
        put_back = counted(incident.counts.put_back, "object")
        return f"The guard put {put_back} back, and kept the rest of the change.{held}"
    return (
        f"The guard {'restored the previous version' if incident.wrote else 'left the state as it is'}.{held}"
    )


def steps_under(heading: str, steps: list[Step]) -> list[str]:
    return [heading, *(line for why, run, _ in steps for line in (f"  # {why}", f"  {run}"))] if steps else []


def _imports(incident: Incident) -> list[str]:
    blocks = [finding.import_block for finding in incident.findings if finding.import_block]
    lines = [line for block in blocks[:LISTED] for line in block.split("\n")]
    command = main_problem(incident).all_imports
    more = [f"# `tfstate-guard {command}` gives the rest."] if blocks[LISTED:] else []
    return (
        ["Or, to track an orphan by import, add its block to the configuration:", *lines, *more]
        if lines
        else []
    )


def _particulars(incident: Incident) -> list[str]:
    writer = incident.writer and f"{incident.writer.who} ({incident.writer.operation})"
    particulars = {
        "Written at": incident.time,
        "Written by": writer,
        "Requested by": incident.request and incident.request.in_words(),
        "Previous version": incident.versions.before,
        "New version": incident.versions.after,
        "Erased version": incident.versions.erased,
        "Errored version": incident.versions.errored,
        "Latest version": incident.versions.latest,
        "Restored as": incident.versions.restored,
        "Alert": f"{incident.id}, {incident.severity}, by the rule {incident.rule}",
    }
    return [f"{name + ':':<18}{value}" for name, value in particulars.items() if value]
