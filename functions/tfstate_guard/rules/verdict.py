"""From a change and its evidence to a verdict, by the table of rules."""

from msgspec import Struct
from msgspec.structs import astuple

from tfstate_guard.rules.change import Change, Evidence
from tfstate_guard.rules.rule import Rule, Severity, Write
from tfstate_guard.rules.table import RULES
from tfstate_guard.text import counted

LOUD = ("warning", "critical")


class Verdict(Struct, frozen=True):
    rule: Rule
    name: str
    reason: str
    severity: Severity | None  # None: no alert.
    write: Write | None
    hold: bool


def judge(change: Change, evidence: Evidence) -> Verdict:
    rule = next(rule for rule in RULES if rule.fits(change, evidence))
    (name, severity, write, hold), reason = astuple(rule.then), rule.reason or rule.fits
    for variant in rule.variants:
        if variant.fits(change, evidence):
            then, reason = variant.then, variant.reason or reason
            name, severity = then.verdict or name, then.severity or severity
            write, hold = then.write or write, then.hold or hold
    text = reason if isinstance(reason, str) else str(reason(change, evidence)).strip()
    if change.dangling:
        text += f" What was destroyed is still named in {counted(len(change.dangling), 'attribute')}."
        severity = severity if severity in LOUD else "warning"
    return Verdict(rule, name, text, severity, write, hold and (evidence.settings.hold or not write))
