"""What to run next. Every command is quoted for the shell, and none can lose anything."""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from tfstate_guard.alerts.alert import Alert
from tfstate_guard.alerts.notices import NOTICES
from tfstate_guard.rules.verdict import RULES_BY_NAME
from tfstate_guard.text import printable

_LONGEST_ADDRESS_LIST = 2000
_MOST_RESTORES = 3


class Step(NamedTuple):
    purpose: str
    command: str


def advise(alert: Alert) -> list[Step]:
    return [Step(purpose, shlex.join(words)) for purpose, words in _steps(alert)]


def hold_reason(alert: Alert, *, restored: bool) -> str:
    """For the lock's `Info`, which Terraform prints. It gives both ways out."""
    did = "restored this state and holds it" if restored else "holds this state"
    release = shlex.join(_guard("release", alert))
    risk = ", an apply can now destroy what was forgotten. To prevent that" if restored else ""
    if restored:
        accident, meant = f"fix the cause and run: {release}", shlex.join(_guard("undo", alert))
    else:
        accident, meant = f"run: {' && '.join(map(shlex.join, _put_back(alert)))}", release
    return printable(
        f"tfstate-guard {did} (alert {alert.id}). {alert.reason} "
        f"If that was an accident, {accident} -- If it was meant{risk}, run: {meant}"
    )


def _steps(alert: Alert) -> Iterator[tuple[str, list[str]]]:
    counts, versions = alert.counts, alert.versions
    if alert.rule in NOTICES and (fix := NOTICES[alert.rule].fix):
        yield fix[0], [word.format(bucket=alert.bucket) for word in fix[1].split()]
    if alert.about_bucket:
        yield "Check the guard", ["tfstate-guard", "doctor", f"s3://{alert.bucket}"]
        return
    if counts.departed or counts.arrived:
        both = [f"s3://{alert.bucket}/{alert.key}?versionId={v}" for v in (versions.before, versions.after)]
        yield "See what changed", ["tfstate-guard", "diff", *both]
    else:
        yield "See the latest versions", _guard("history", alert)
    if alert.corrects:
        return
    go_back = [*_guard("restore", alert), f"--version={versions.before}"]
    if alert.wrote:
        if alert.held:
            yield "If it was an accident, fix the cause, then unlock", _guard("release", alert)
        yield "If the change was meant, undo what the guard did", _guard("undo", alert)
        return
    # Going back whole would undo what was meant, or what the guard would have kept in a repair.
    rule = RULES_BY_NAME.get(alert.rule)
    keeps_some = (counts.arrived and (not rule or rule.certain)) or (
        counts.moved and (not rule or rule.can_repair)
    )
    if alert.verdict in ("lost", "corrupt") and not (counts.declared or keeps_some):
        yield "To go back to the previous version", go_back
    elif alert.verdict == "moved" and alert.severity != "info" and not (counts.arrived or counts.gone):
        yield "If the other state is only a leftover, go back", go_back
    elif counts.unexplained > len(_duplicated(alert)) and alert.verdict not in ("destroyed", "moved"):
        first, *more = _put_back(alert)
        yield "If they should be tracked, put them back", first
        yield from (("And those that only a later snapshot had", words) for words in more)
    if alert.held:
        yield "If the change was meant, unlock", _guard("release", alert)
    if counts.alive:
        yield "List all that this key has left behind", _guard("audit", alert)


def _put_back(alert: Alert) -> list[list[str]]:
    """One command for each version that has some of them."""
    lost = [d for d in alert.departed if d.status not in ("gone", "moved", "declared")]
    counts, duplicated = alert.counts, _duplicated(alert)
    listed_all = len(lost) == counts.unexplained
    short = listed_all and sum(len(d.address) for d in lost) <= _LONGEST_ADDRESS_LIST
    free = [d for d in lost if d.address not in duplicated]
    versions = dict.fromkeys(d.version for d in free)
    if None in versions or not (listed_all and versions):
        versions = {None: None} | versions
    commands = []
    for version in list(versions)[:_MOST_RESTORES]:
        only = dict.fromkeys(f"--only={d.address}" for d in free if short and d.version == version)
        which = [f"--version={version or alert.versions.before}", *(only or ["--missing"])]
        commands.append([*_guard("restore", alert), *which])
    return commands


def _duplicated(alert: Alert) -> set[str]:
    return {finding.address for finding in alert.findings if finding.kind == "duplicate"}


def _guard(verb: str, alert: Alert) -> list[str]:
    return ["tfstate-guard", verb, f"s3://{alert.bucket}/{alert.key}"]
