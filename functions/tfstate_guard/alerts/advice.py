"""What to run next. Every command is quoted for the shell, and none can lose anything."""

import shlex
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from tfstate_guard.alerts.alert import JOURNAL_RULES, VALUE_KINDS, Alert
from tfstate_guard.alerts.notices import NOTICES
from tfstate_guard.rules.verdict import RULES_BY_NAME
from tfstate_guard.text import printable

_LONGEST_ADDRESS_LIST = 2000
_MOST_RESTORES = 3

Steps = Iterator[tuple[str, list[str]]]


class Step(NamedTuple):
    purpose: str
    command: str


def advise(alert: Alert) -> list[Step]:
    """The first is the one that the guard recommends."""
    if alert.event == "reminder":  # Its `action` no longer tells what the guard did.
        did = "repaired" if alert.counts.put_back else "restored"
        alert = replace(alert, action=did if alert.versions.restored else "none")
    steps = list(_steps(alert))
    if (alert.open or alert.needs_a_person) and not (alert.held or alert.about_bucket):
        resolve = ["tfstate-guard", "resolve", f"s3://{alert.bucket}", alert.id, "--note=meant"]
        steps.append(("If it was meant, or is dealt with, close the incident", resolve))
    return [Step(purpose, shlex.join(words)) for purpose, words in steps]


def as_it_stands(alert: Alert, *, held: bool, head: str | None) -> Alert:
    """With the commands for today. `head` is the current version, if it has objects."""
    versions = alert.versions
    # Later work must be kept, unless it was done on another configuration's state.
    foreign = alert.rule == "replaced" and alert.counts.arrived
    if head and head not in (versions.after, versions.restored) and not foreign and alert.rule != "erased":
        versions = replace(versions, latest=head)
    alert = replace(alert, held=alert.held and held, versions=versions)
    return replace(alert, next=[step.command for step in advise(alert)])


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


def _steps(alert: Alert) -> Steps:
    if alert.rule in NOTICES and (fix := NOTICES[alert.rule].fix):
        yield fix[0], [word.format(bucket=alert.bucket) for word in fix[1].split()]
    if alert.about_bucket:
        yield "Check the guard", ["tfstate-guard", "doctor", f"s3://{alert.bucket}"]
        return
    if alert.rule == "erased":
        if before := alert.versions.before:
            yield (
                "Go back to the newest version with objects",
                [*_guard("restore", alert), f"--version={before}"],
            )
        yield ("See what is left", _guard("history", alert)) if alert.versions.after else _show(alert)
        return
    if alert.rule in JOURNAL_RULES:
        yield from _unsaved(alert)
        return
    if alert.repeats:
        everything = [
            "tfstate-guard",
            "restore",
            f"s3://{alert.bucket}",
            "--deleted",
            f"--at={alert.repeats}",
        ]
        yield "Stop the job that deletes them, then bring back all that it has deleted", everything
    fixes = [] if alert.corrects else list(_fixes(alert))
    leading = 0 if _look_first(alert) else 1
    yield from (*fixes[:leading], _look(alert), *fixes[leading:])
    if alert.corrects:
        return
    if alert.wrote:
        yield "If the change was meant, undo what the guard did", _guard("undo", alert)
        return
    if alert.held:
        yield "If the change was meant, unlock", _guard("release", alert)
    if alert.counts.alive:
        yield "List all that this key has left behind", _guard("audit", alert)


def _unsaved(alert: Alert) -> Steps:
    if alert.versions.errored and alert.versions.latest in (None, alert.versions.before):
        yield (
            "Put the state that Terraform couldn't upload in place",
            [*_guard("restore", alert), "--errored"],
        )
    elif alert.versions.errored:
        yield (
            "Add what the state lacks, and keep later work",
            [*_guard("restore", alert), "--errored", "--missing"],
        )
    if any(finding.import_block for finding in alert.findings):
        write = [*_show(alert)[1], f"--out=imports-{alert.id[:8]}.tf"]
        yield "In the configuration's folder, write the import blocks. Then run `terraform apply`", write
    elif not alert.versions.errored:
        yield "See what may exist", _show(alert)[1]


def _show(alert: Alert) -> tuple[str, list[str]]:
    return "See all that it tracked", ["tfstate-guard", "show", f"s3://{alert.bucket}", alert.id]


def _look_first(alert: Alert) -> bool:
    """Where the guard has put it right, can't write yet, or knows of no loss."""
    if alert.wrote:
        return not (alert.held or alert.found("duplicate"))
    healed = alert.versions.latest and alert.counts.alive and not alert.found("orphan", "duplicate")
    unsure = alert.severity == "info" or alert.verdict in ("moved", "unverified")
    unsure |= alert.rule == "values-lost" and bool(alert.found("reverted")) and not alert.versions.matches
    return bool(healed) or unsure or alert.action == "blocked"


def _look(alert: Alert) -> tuple[str, list[str]]:
    versions = alert.versions
    if not (alert.counts.departed or alert.counts.arrived or alert.found(*VALUE_KINDS)):
        return "See the latest versions", _guard("history", alert)
    ids = (versions.before, versions.latest or versions.after)
    return "See what changed", [
        "tfstate-guard",
        "diff",
        *(f"s3://{alert.bucket}/{alert.key}?versionId={v}" for v in ids),
    ]


def _fixes(alert: Alert) -> Steps:
    counts, go_back = alert.counts, [*_guard("restore", alert), f"--version={alert.versions.before}"]
    # What a copy or a person's push brought may belong to another configuration, and must not be destroyed.
    foreign = alert.rule == "deliberate" or (alert.rule == "replaced" and counts.arrived)
    if duplicates := bool(alert.found("duplicate")) and not foreign:
        both = [*go_back, *_with_duplicates(alert)]
        yield (
            "Keep the originals, and set the duplicates aside to destroy",
            [*both, "--duplicates=duplicates/terraform.tfstate"],
        )
        yield (
            "Or keep the new objects, and set the originals aside",
            [*both, "--originals=originals/terraform.tfstate"],
        )
    if alert.wrote and alert.held:
        yield "If it was an accident, fix the cause, then unlock", _guard("release", alert)
    if not alert.wrote and _whole_is_right(alert) and not duplicates:
        yield "To go back to the previous version", go_back
        return
    if alert.verdict == "moved" and alert.severity != "info" and not (counts.arrived or counts.gone):
        yield "If the other state is only a leftover, go back", go_back
    elif _some_can_go_back(alert) and not duplicates:
        first, *more = _put_back(alert)
        yield f"If {'the rest' if alert.wrote else 'they'} should be tracked, put them back", first
        yield from (("And those that only a later snapshot had", words) for words in more)
    yield from _values_back(alert, go_back)


def _with_duplicates(alert: Alert) -> list[str]:
    """After a partial loss, `--missing` can't tell an unchecked original from one that was replaced."""
    rule, duplicated = RULES_BY_NAME.get(alert.rule), _duplicated(alert)
    whole = rule and (rule.name == "rebuilt" or (rule.then.write == "restore" and rule.name != "stale"))
    unchecked = [d for d in alert.departed if d.address in duplicated and d.status != "alive"]
    named = dict.fromkeys(f.address for f in alert.found("duplicate", "orphan"))
    only, *more = _in_lines(named)
    in_before = not any(d.version for d in alert.departed if d.address in named)
    return only if unchecked and in_before and not (whole or more) else ["--missing"]


def _values_back(alert: Alert, go_back: list[str]) -> Steps:
    if not (values := dict.fromkeys(finding.address for finding in alert.found(*VALUE_KINDS))):
        return
    purpose, lines = "If the earlier values are the right ones, put them back", _in_lines(values)
    if len(lines) > 1 and not (alert.counts.arrived or alert.counts.departed):
        yield purpose, go_back
        return
    overwrite = ["--overwrite"] if alert.found("emptied", "reverted") else []
    for number, only in enumerate(lines[:_MOST_RESTORES]):
        yield "And these" if number else purpose, [*go_back, *only, *overwrite]


def _in_lines(addresses: Iterable[str]) -> list[list[str]]:
    lines, room = list[list[str]](), 0
    for flag in (f"--only={address}" for address in addresses):
        if (room := room - len(flag)) < 0:
            lines.append([])
            room = _LONGEST_ADDRESS_LIST - len(flag)
        lines[-1].append(flag)
    return lines


def _whole_is_right(alert: Alert) -> bool:
    """Going back whole would undo what was meant, later work, or what a repair would keep."""
    rule, counts = RULES_BY_NAME.get(alert.rule), alert.counts
    if rule and rule.then.write != "restore" and not rule.certain:
        return False
    keeps_some = (counts.arrived and (not rule or rule.certain)) or (
        counts.moved and (not rule or rule.can_repair)
    )
    return alert.verdict in ("lost", "corrupt") and not (
        counts.declared or keeps_some or alert.versions.latest
    )


def _some_can_go_back(alert: Alert) -> bool:
    if alert.wrote:
        return alert.action == "repaired" and alert.counts.unexplained > alert.counts.put_back + len(
            _duplicated(alert)
        )
    explained = alert.verdict in ("destroyed", "moved")
    return alert.counts.unexplained > len(_duplicated(alert)) and not explained


def _put_back(alert: Alert) -> list[list[str]]:
    """One command for each version that has some of them."""
    lost = [d for d in alert.departed if d.status not in ("gone", "moved", "declared")]
    listed_all, duplicated = len(lost) == alert.counts.unexplained, _duplicated(alert)
    free = [d for d in lost if (d.deposed or d.address not in duplicated) and not d.put_back]
    short = listed_all and sum(len(d.address) for d in free) <= _LONGEST_ADDRESS_LIST
    versions = dict.fromkeys(d.version for d in free)
    if None in versions or not (listed_all and versions):
        versions = {None: None} | versions
    # An apply makes a lost password anew, at the same address.
    overwrite = ["--overwrite"] if short and all(d.status == "state-only" for d in free) else []
    commands = []
    for version in list(versions)[:_MOST_RESTORES]:
        only = [*dict.fromkeys(f"--only={d.address}" for d in free if short and d.version == version)]
        which = [
            f"--version={version or alert.versions.before}",
            *(only + overwrite if only else ["--missing"]),
        ]
        commands.append([*_guard("restore", alert), *which])
    return commands


def _duplicated(alert: Alert) -> set[str]:
    return {finding.address for finding in alert.found("duplicate")}


def _guard(verb: str, alert: Alert) -> list[str]:
    return ["tfstate-guard", verb, f"s3://{alert.bucket}/{alert.key}"]
