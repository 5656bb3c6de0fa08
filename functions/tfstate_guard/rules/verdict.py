"""The table of docs/verdicts.md, as a pure function. The first rule that fits wins."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from tfstate_guard.rules.change import Change, Evidence
from tfstate_guard.rules.status import Status
from tfstate_guard.state.model import Absent, Encrypted, NotAState, State, Unreadable, surely_a_state
from tfstate_guard.state.read import TOO_LARGE
from tfstate_guard.text import counted

Name = Literal["ok", "unverified", "corrupt", "destroyed", "moved", "forgotten", "lost", "orphaned"]
Severity = Literal["info", "warning", "critical"]
Rule = Literal[
    "unguarded",
    "unreadable",
    "corrupt",
    "declared",
    "no-departure",
    "undeclared",
    "accounted-for",
    "deliberate",
    "replaced",
    "stale",
    "wipe",
    "orphans",
    "unverified-wipe",
    "doubt",
]

_MANY_UNKNOWN = 20
_SMALLEST_SAMPLE = 20


class Verdict(Struct, frozen=True):
    rule: Rule
    name: Name
    reason: str
    severity: Severity | None = None  # None: no alert.
    restore: bool = False
    partial: bool = False  # Put back only the unexplained departures, and keep the rest of the new version.
    hold: bool = False

    @property
    def loud(self) -> bool:
        return self.severity in ("warning", "critical")


def judge(change: Change, evidence: Evidence) -> Verdict:
    verdict = _first_that_fits(change, evidence)
    if verdict.hold and verdict.restore and not evidence.rules.hold:
        verdict = replace(verdict, hold=False)
    if change.dangling:
        attributes = counted(len(change.dangling), "attribute")
        reason = f"{verdict.reason} What was destroyed is still named in {attributes}."
        verdict = replace(verdict, reason=reason, severity=verdict.severity if verdict.loud else "warning")
    return verdict


def _first_that_fits(change: Change, evidence: Evidence) -> Verdict:
    old, new = change.old, change.new
    blind: Severity | None = "warning" if evidence.looks_like_state else None
    if evidence.by_guard:
        return Verdict("unguarded", "ok", "The guard wrote this version.")
    if not (isinstance(old, Unreadable) or surely_a_state(old) or new == TOO_LARGE):
        reason = f"This object is no state: {new.cause}." if isinstance(new, NotAState) else None
        return Verdict("unguarded", "ok", reason or "There was no state before.")
    for which, content in (("new", new), ("previous", old)):
        if isinstance(content, Unreadable):
            reason = f"The guard can't read the {which} version: {content.cause}."
            return Verdict("unreadable", "unverified", reason, blind)
    if isinstance(new, NotAState) and not (isinstance(old, Encrypted) and old.empty):
        reason = f"Terraform can't read the new version: {new.cause}."
        return Verdict("corrupt", "corrupt", reason, "critical", restore=True)
    if evidence.allowed or set(change.tally) == {Status.DECLARED}:
        return Verdict("declared", "ok", "This change was declared beforehand.")
    if isinstance(old, State | Encrypted) and (isinstance(old, Encrypted) or isinstance(new, Encrypted)):
        return _judge_encrypted(old, change, evidence)
    if not change.departed:
        if change.broken_succession and (change.arrived or change.moved):
            return Verdict(
                "no-departure", "ok", f"{_break(change)} Objects changed, but none departed.", "warning"
            )
        return Verdict("no-departure", "ok", "No object departed.")
    return _judge_departures(change, evidence)


def _judge_departures(change: Change, evidence: Evidence) -> Verdict:
    tally, wipe, broken, arrived = change.tally, change.wipe, change.broken_succession, change.remote_arrived
    alive, gone, unknown, moved = (
        tally[s] for s in (Status.ALIVE, Status.GONE, Status.UNKNOWN, Status.MOVED)
    )
    declared, meant = tally[Status.DECLARED], _meant(change, evidence)
    cause = f"{_break(change)} " if broken else ""

    def lost(rule: Rule, reason: str, *, hold: bool) -> Verdict:
        # A whole restore would undo what was declared or moved.
        partial = bool(declared or moved) and not broken
        return Verdict(rule, "lost", reason, "critical", restore=True, partial=partial, hold=hold)

    if evidence.planned and not meant and (undeclared := sum(not d.foreseen for d in change.unexplained)):
        whole = change.emptied and undeclared == len(change.departed)
        reason = f"The declared plan does not account for {counted(undeclared, 'departed object')}."
        return Verdict("undeclared", "lost", reason, "critical", restore=True, partial=not whole, hold=whole)
    # A sample in which none is alive speaks for those that it left out.
    presumed_gone = (
        sum(departure.unsampled for departure in change.departed) if gone >= _SMALLEST_SAMPLE else 0
    )
    if not alive and gone + moved + presumed_gone > unknown - presumed_gone and not (broken and unknown):
        if moved and evidence.dormant_home:
            reason = (
                "Another state tracks them, but it has not been written for a while, "
                "and may be the leftover of a migration."
            )
            return Verdict("accounted-for", "moved", reason, "warning")
        if moved >= gone:
            return Verdict(
                "accounted-for", "moved", "Another state tracks them now.", "info" if wipe else None
            )
        return Verdict(
            "accounted-for", "destroyed", "AWS confirms that they were destroyed.", "info" if wipe else None
        )
    if meant:
        return Verdict("deliberate", "forgotten", meant, "warning")
    if _replaced(change):
        return lost("replaced", _break(change), hold=False)
    if change.stale and not arrived:
        return lost("stale", _break(change), hold=True)
    if wipe and not arrived and alive > gone + moved + declared:
        return lost(
            "wipe",
            "Every remote object left the state, yet AWS shows that they were not destroyed.",
            hold=True,
        )
    if alive:
        reason = f"{cause}The state no longer tracks {counted(alive, 'object')} that AWS still has."
        if duplicated := len(change.duplicated):
            reason += f" A duplicate took the address of {duplicated}."
        severity: Severity = "critical" if broken or duplicated else "warning"
        choice = evidence.rules.partial_loss
        return Verdict("orphans", "orphaned", reason, severity, choice == "restore", True, choice == "hold")
    # Only what takes time to destroy would have brought snapshots.
    large = unknown >= evidence.rules.large_wipe
    if (
        wipe
        and unknown + tally[Status.KEPT]
        and evidence.sudden
        and not (arrived or gone)
        and (large or not evidence.by_terraform)
    ):
        how = "at once, with no snapshot on the way" if large else "in a write that Terraform didn't make"
        reason = (
            f"Every remote object left the state {how}. The guard could not verify that they still exist."
        )
        return lost("unverified-wipe", reason, hold=True)
    doubt = f"The guard could not verify what became of {counted(unknown, 'departed object')}."
    reason = cause + (doubt if unknown else "What departed leaves nothing in AWS to check.")
    return Verdict(
        "doubt", "unverified", reason, "warning" if wipe or broken or unknown > _MANY_UNKNOWN else "info"
    )


def _judge_encrypted(old: State | Encrypted, change: Change, evidence: Evidence) -> Verdict:
    """Only the lineage, serial and size show."""
    new = change.new
    if old.empty:
        return Verdict("no-departure", "ok", "The previous state was empty.")
    sizes = (old.size, new.size) if isinstance(old, Encrypted) and isinstance(new, Encrypted) else None
    collapsed = change.emptied or (sizes is not None and sizes[1] < sizes[0] / 2)
    rewritten = change.stale and not (sizes and sizes[0] == sizes[1])
    if not (collapsed or rewritten or _replaced(change)):
        return Verdict(
            "no-departure", "ok", "The state is encrypted, and its lineage, serial and size are in order."
        )
    if evidence.renamed:
        return Verdict(
            "accounted-for", "moved", "The state was copied to another key, and then deleted.", "info"
        )
    if meant := _meant(change, evidence):
        return Verdict("deliberate", "forgotten", meant, "warning")
    if _replaced(change):
        return Verdict("replaced", "lost", _break(change), "critical", restore=True)
    seen = "Its size collapsed." if collapsed else _break(change)
    reason = f"The state is encrypted, so the guard can't see what departed. {seen}"
    return Verdict("doubt", "unverified", reason, "warning")


def _meant(change: Change, evidence: Evidence) -> str | None:
    if "state-rm" in evidence.operations:
        return "Someone ran `state rm`."
    wipe = change.wipe or (change.emptied and not change.departed)  # An encrypted state lists no departures.
    if "state-push" in evidence.operations and not (
        change.other_lineage or wipe or isinstance(change.new, Absent)
    ):
        return "Someone ran `state push`."
    if change.other_lineage and evidence.earlier_lineage:
        return "Someone brought back a lineage that this key had before."
    return None


def _replaced(change: Change) -> bool:
    return isinstance(change.new, Absent) or change.other_lineage or (change.emptied and change.stale)


def _break(change: Change) -> str:
    if change.new is Absent.DELETED:
        return "The state was deleted."
    if change.new is Absent.ZERO_BYTES:
        return "The state was overwritten with zero bytes."
    if change.other_lineage:
        return "A state of another lineage overwrote it."
    return f"{'An empty state' if change.emptied else 'A copy'} whose serial is not higher overwrote it."
