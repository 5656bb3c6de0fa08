"""The four questions, and the last of them: what follows? docs/how-it-decides.md has the same rules."""

from msgspec import Struct

from tfstate_guard.rules import signs  # noqa: F401 - It fills OF_ACCIDENT.
from tfstate_guard.rules.change import Change, Evidence
from tfstate_guard.rules.comparable import UNGUARDED, incomparable
from tfstate_guard.rules.departure import Departure, Status
from tfstate_guard.rules.fates import DOUBT, what_became
from tfstate_guard.rules.intent import DELIBERATE, why_meant
from tfstate_guard.rules.rule import OF_ACCIDENT, RULES, SEVERITIES, Answer, Rule, Severity, Write, only_says
from tfstate_guard.rules.wording import values_lost
from tfstate_guard.state.merge import mergeable

__all__ = ["RULES", "Verdict", "judge"]


class Verdict(Struct, frozen=True):
    rule: Rule  # The strongest.
    name: str
    reason: str
    severity: Severity | None  # None: no alert.
    write: Write | None
    put_back: list[Departure]
    hold: bool
    may_be_meant: bool  # What comes back may have been forgotten on purpose.


def judge(c: Change, e: Evidence) -> Verdict:
    answers = _answers(c, e)
    rule, strongest = max(answers, key=lambda answer: answer[0].strength)
    spoken_for = {id(departure) for _, sign in answers for departure in sign.objects}
    put_back = [departure for departure in c.departed if id(departure) in spoken_for]
    write = _write(c, [rule for rule, _ in answers], put_back)
    hold = (e.needs_a_hold or any(sign.hold for _, sign in answers)) and (e.settings.hold or not write)
    may_be_meant = any(sign.hold and not rule.never_meant for rule, sign in answers)

    sentences = [strongest.reason.strip()]
    if rule.is_a_guess(alive=len(c.alive), unchecked=c.count(Status.UNKNOWN, Status.KEPT) or c.encrypted):
        sentences.append(
            "The guard can't be sure of a loss, since really destroyed objects would look the same."
        )
    # A restore brings values back, and a destroy or a move of everything takes its secrets along.
    at_stake = not (e.allowed or e.rebuilt or write == "restore" or c.wipe or rule is UNGUARDED)
    warnings = [each for each in (values_lost(c, e) if at_stake else "", *e.warnings) if each]
    severities = {sign.severity for _, sign in answers} | {"warning" if warnings else None}
    severity = next((each for each in reversed(SEVERITIES) if each in severities), None)
    reason = " ".join([*sentences, *warnings]).strip()
    return Verdict(rule, strongest.verdict, reason, severity, write, put_back, hold, may_be_meant)


def _answers(c: Change, e: Evidence) -> list[Answer]:
    if unlike := incomparable(c, e):
        return [unlike]
    fate = what_became(c, e)
    in_doubt = fate[0] is DOUBT
    if (meant := why_meant(c, e)) or e.allowed:
        return [(DELIBERATE, only_says("forgotten", "warning", meant)) if meant and in_doubt else fate]
    asked = ((rule, test) for rule, test in OF_ACCIDENT.items() if in_doubt or rule.outweighs_probes)
    return [(rule, sign) for rule, test in asked for sign in test(c, e)] or [fate]


def _write(c: Change, rules: list[Rule], put_back: list[Departure]) -> Write | None:
    """A run's version is replaced whole only if that loses nothing, and brings back nothing but the lost."""
    if any(rule.overwrite for rule in rules):
        return "restore"
    if not put_back:
        return None
    all_lost = any(rule.whole for rule in rules) or (c.emptied and len(put_back) == len(c.departed))
    if not all_lost or c.remote_arrived or c.count(Status.DECLARED, Status.MOVED):
        return "repair"
    # The last good version must have all that was lost since, and nothing that is gone.
    since = c.since_last_good
    exact = not any(
        d.explained or (d.created_during_run and d.last_seen != since[0].last_seen) for d in since
    )
    return "restore" if (exact and not c.arrived) or not mergeable(c.old) else "repair"
