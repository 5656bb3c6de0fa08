"""The one account of an incident. Mail, chat, `status`, `show` and the report only lay it out."""

from typing import NamedTuple

from tfstate_guard.alerts.advice import advise, both_ways, first_steps
from tfstate_guard.alerts.alert import Alert
from tfstate_guard.backend.lock import command
from tfstate_guard.incident import Incident
from tfstate_guard.problems.faults import Notice
from tfstate_guard.problems.problem import ACCIDENT, Listing, Step, main_problem, problems_in
from tfstate_guard.text import counted, when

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
_HELD = "The guard holds the state, so Terraform refuses to plan or apply until a person decides."
TO_RUN, OTHER_COMMANDS = "What to run", "Other commands"


class Account(NamedTuple):
    """Its lists of text have whole sentences."""

    headline: str
    happened: list[str]
    did: list[str]
    stands: list[str]
    notes: list[str]
    steps: list[Step]  # What to run.
    otherwise: str  # For a case that none of them is for.
    other_steps: list[Step]
    listings: list[Listing]
    is_past: bool  # Its notes may no longer apply.

    @property
    def parts(self) -> dict[str, list[str]]:
        """All that comes before the commands, by its heading."""
        told = {"What happened": self.happened, "What the guard did": self.did}
        notes = {"Notes from that time" if self.is_past else "Also note": self.notes} if self.notes else {}
        return told | {"How things stand now": self.stands} | notes


def account_of(incident: Incident, *, is_over: bool = False, current: str | None = None) -> Account:
    """A later reader knows the key's `current` version, and can be ahead of the guard about its end."""
    closed, is_written = (
        bool(incident.ended) or (is_over and incident.open),
        incident.is_written_since(current),
    )
    is_written &= not isinstance(main_problem(incident), Notice)  # It is about no one write.
    # An old `undo` would take back whichever restore is the latest now.
    is_past = closed or (is_over and is_written)
    steps = [] if is_past else advise(incident)
    first = first_steps(steps)
    # Notes are stored as mere sentences, so their subject must tell where they belong.
    of_the_guard = [note for note in incident.notes if note.startswith("The guard")]
    return Account(
        headline=headline(incident),
        happened=what_happened(incident),
        did=[_what_the_guard_did(incident), *of_the_guard],
        stands=_how_it_ended(incident) if closed else _how_things_stand(incident, is_written=is_written),
        notes=[note for note in incident.notes if note not in of_the_guard],
        steps=first,
        otherwise=_otherwise(steps),
        other_steps=[step for step in steps if step not in first],
        listings=[each for problem in problems_in(incident) for each in problem.details() if each.total],
        is_past=is_past,
    )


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


def what_happened(incident: Incident) -> list[str]:
    counts, writer, request = incident.counts, incident.writer, incident.request
    sentences = [incident.reason]
    added = counts.arrived - len(incident.found("duplicate"))
    if counts.departed and added > 0 and not (incident.versions.erased or incident.is_rebuild):
        sentences.append(f"The new version also had {counted(added, 'object')} that the old one lacked.")
    by = f", and S3 names the requester as {request.in_words()}" if request else ""
    if writer:
        ran = command(writer.operation)
        ran = "`apply` or `destroy`" if ran == "apply" else f"`{ran}`"
        by = f", and {writer.who or 'someone'} had run {ran}"
    return [*sentences, f"{main_problem(incident).dated} {when(incident.time)} UTC{by}."]


def _what_the_guard_did(incident: Incident) -> str:
    objects = counted(incident.counts.put_back, "object")
    if incident.by_hand:
        return "The guard did nothing, since a person asked for this."
    if incident.corrects:
        undid = "The guard took its own restore back, so that Terraform's version is the current one again."
        ended = "" if incident.held else " It ended its hold."
        return undid + ended if incident.action == "undone" else "The guard ended its hold."
    if incident.action == "restored":
        brought = f", which brought back {objects}" if incident.counts.put_back else ""
        return f"The guard restored the previous version{brought}."
    return {
        "repaired": f"The guard put {objects} back into the state, and kept the rest of the change.",
        "held": "The guard held the state, and changed none of its objects.",
        "blocked": "The guard did nothing, because a run still had the lock, and it never breaks one.",
    }.get(incident.action, f"The guard did nothing to {'any' if incident.about_bucket else 'the'} state.")


def _how_things_stand(incident: Incident, *, is_written: bool) -> list[str]:
    if not incident.needs_a_person:
        held = ["The guard kept its hold on the state, which was for an earlier alert."] * incident.held
        return [
            *held,
            *["The state has been written again since then."] * is_written,
            "No incident is open for this, because it needs no decision.",
        ]
    if is_written:
        sentences = ["The state has been written again since then, so it may have other objects by now."]
    else:
        back = "Some of what" if incident.found("orphan", "duplicate") else "What"
        sentences = [f"{back} was lost is back in the state."] * incident.wrote
        sentences += filter(None, (problem.standing() for problem in problems_in(incident)))
    if incident.counts.unexplained and not (incident.held or incident.wrote or incident.action == "blocked"):
        sentences.append("Nothing stops an apply, so pause any pipeline that could run one.")
    sentences += [_HELD] if incident.held and not isinstance(main_problem(incident), Notice) else []
    if isinstance(incident, Alert) and incident.event == "reminder":
        return [*sentences, f"The incident {incident.id} is still open, and this is its only reminder."]
    return [*sentences, f"The incident {incident.id} is open."]


def _how_it_ended(incident: Incident) -> list[str]:
    if not (ended := incident.ended):
        return ["The incident is over, though the guard has yet to record that."]
    closed = f"The incident is closed: {ended.by} ended it at {when(ended.time)} UTC."
    return [closed, ended.why, *([f"The note says: {ended.note}"] if ended.note else [])]


def _otherwise(steps: list[Step]) -> str:
    if not steps:
        return "There is nothing to run."
    # It opens no incident, so there is none to close.
    only_for_an_accident = not both_ways(steps) and any(step.way == ACCIDENT for step in steps)
    return "If the change was meant, there is nothing to run." if only_for_an_accident else ""
