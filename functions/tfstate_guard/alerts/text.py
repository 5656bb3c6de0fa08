"""An incident's account as plain text, for someone woken at 3 a.m. The commands come before the lists."""

from tfstate_guard.alerts.account import OTHER_COMMANDS, TO_RUN, Account, account_of, headline
from tfstate_guard.incident import Incident
from tfstate_guard.problems.problem import LISTED, Listing, Step, main_problem
from tfstate_guard.text import printable

_SUBJECT_LIMIT, _LONGEST_LINE = 99, 300
BY_IMPORT = "To import an untracked object that still has its resource block, add its block below, and apply"

Paragraphs = list[list[str]]


def subject(incident: Incident) -> str:
    return fitted_subject(headline(incident), f"{incident.bucket}/{incident.key}")


def fitted_subject(what: str, place: str) -> str:
    """SNS takes one line of under 100 characters. The end of a key says most, so its start is cut."""
    lead = f"[tfstate-guard] {what}: "
    where = printable(place).encode("ascii", "backslashreplace").decode()
    room = _SUBJECT_LIMIT - len(lead)
    return lead + (where if len(where) <= room else "..." + where[3 - room :])


def body(incident: Incident, account: Account | None = None) -> str:
    """A message has room for only the start of each list. With an `account` from `show`, they are whole."""
    most, account = None if account else LISTED, account or account_of(incident)
    return as_message(
        [f"{account.headline}: {incident.address}"],
        *told(account),
        *(_listed(listing, most) for listing in account.listings),
        steps_under(f"{OTHER_COMMANDS}:", account.other_steps),
        _imports(incident),
        _particulars(incident),
    )


def told(account: Account) -> Paragraphs:
    """The account without its lists."""
    prose = [[f"{heading}:", *sentences] for heading, sentences in account.parts.items()]
    commands = steps_under(f"{TO_RUN}:", account.steps) or [f"{TO_RUN}:"]
    last = [f"  # {account.otherwise}" if account.steps else account.otherwise] if account.otherwise else []
    return [*prose, commands + last]


def as_message(*paragraphs: list[str]) -> str:
    return "\n\n".join("\n".join(map(printable, lines)) for lines in paragraphs if lines) + "\n"


def steps_under(heading: str, steps: list[Step]) -> list[str]:
    return (
        [heading, *(line for why, run, _ in steps for line in (f"  # {why}.", f"  {run}"))] if steps else []
    )


def _listed(listing: Listing, most: int | None) -> list[str]:
    lines = [f"  {printable(line)[: most and _LONGEST_LINE]}" for line in listing.lines[:most]]
    more = listing.total - len(lines)
    return [f"{listing.title}:", *lines, *([f"  and {more} more"] if more else [])]


def _imports(incident: Incident) -> list[str]:
    blocks = [finding.import_block for finding in incident.found("orphan") if finding.import_block]
    lines = [line for block in blocks[:LISTED] for line in block.split("\n")]
    command = main_problem(incident).all_imports
    more = [f"# `tfstate-guard {command}` gives the rest."] if blocks[LISTED:] else []
    return [f"{BY_IMPORT}:", *lines, *more] if lines else []


def _particulars(incident: Incident) -> list[str]:
    particulars = {
        "Previous version": incident.versions.before,
        "Changed version": incident.versions.after,
        "Erased version": incident.versions.erased,
        "Errored version": incident.versions.errored,
        "Latest version": incident.versions.latest,
        "Restored as": incident.versions.restored,
        "Incident": f"{incident.id}, {incident.severity}, by the rule {incident.rule}",
    }
    return [f"{name + ':':<18}{value}" for name, value in particulars.items() if value]
