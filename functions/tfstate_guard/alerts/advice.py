"""What to run next. Every command is quoted for the shell, and says what an apply could then destroy."""

import shlex
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from tfstate_guard.alerts.alert import JOURNAL_RULES, VALUE_KINDS, Alert, Way
from tfstate_guard.alerts.notices import NOTICES, OBSTRUCTED_DELETE
from tfstate_guard.rules.verdict import RULES_BY_NAME
from tfstate_guard.text import printable

_LONGEST_ADDRESS_LIST = 2000
_MOST_RESTORES = 3

ACCIDENT, MEANT = "accident", "meant"
DESTROYS = "The next apply DESTROYS whatever {} back and has no block in the configuration"
_COMES_BACK = DESTROYS.format("comes")


class Step(NamedTuple):
    purpose: str
    command: str
    way: str | None = None  # It is for an ACCIDENT, or for a change that was MEANT.


Steps = Iterator[Step]


def advise(alert: Alert) -> list[Step]:
    """The first is the one that the guard recommends."""
    if alert.event == "reminder":  # Its `action` no longer tells what the guard did.
        did = "repaired" if alert.counts.put_back else "restored"
        alert = replace(alert, action=did if alert.versions.restored else "none")
    steps = list(_steps(alert))
    if (alert.open or alert.needs_a_person) and not (alert.held or alert.about_bucket):
        left = "What left the state stays untracked" if alert.counts.unexplained else "It changes no state"
        resolve = ["tfstate-guard", "resolve", f"s3://{alert.bucket}", alert.id, "--note=meant"]
        steps.append(_step(f"If it was meant, or is dealt with, close the incident. {left}", resolve, MEANT))
    if alert.verdict == "forgotten":  # Someone asked for it, so its reversal is not what to try first.
        steps.sort(key=lambda step: step.way != MEANT)
    return steps


def both_ways(steps: list[Step]) -> list[Step]:
    """The best step for an accident and for a change that was meant, in their order. Or neither."""
    best = {step.way: step for step in reversed(steps) if step.way}
    return [step for step in steps if step in best.values()] if len(best) == 2 else []


def first_steps(steps: list[Step]) -> list[Step]:
    """What is shown before all else: the recommended one, and both ways."""
    return list(dict.fromkeys([*steps[:1], *both_ways(steps)]))


def add_advice(alert: Alert) -> Alert:
    steps = advise(alert)
    alert.next = [step.command for step in steps]
    alert.ways = {str(step.way): Way(step.purpose, step.command) for step in both_ways(steps)}
    return alert


def as_it_stands(alert: Alert, *, held: bool, head: str | None) -> Alert:
    """With the commands for today. `head` is the current version, if it has objects."""
    versions = alert.versions
    # Later work must be kept, unless it was done on another configuration's state.
    foreign = alert.rule == "replaced" and alert.counts.arrived
    if head and head not in (versions.after, versions.restored) and not foreign and alert.rule != "erased":
        versions = replace(versions, latest=head)
    return add_advice(replace(alert, held=alert.held and held, versions=versions))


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
        f"tfstate-guard {did} (alert {alert.id}, for the write at {alert.time}). {alert.reason} "
        f"If that was an accident, {accident} -- If it was meant{risk}, run: {meant}"
    )


def _steps(alert: Alert) -> Steps:
    if alert.rule in NOTICES and (fix := NOTICES[alert.rule].fix):
        yield _step(fix[0], [word.format(bucket=alert.bucket) for word in fix[1].split()])
    if alert.about_bucket:
        yield _step("Check the guard", ["tfstate-guard", "doctor", f"s3://{alert.bucket}"])
        return
    if alert.rule == OBSTRUCTED_DELETE:
        restore = ["tfstate-guard", "restore", f"s3://{alert.bucket}/{alert.key}", "--last-good"]
        yield _step("If it was an accident, restore it with your own credentials", restore)
        return
    if alert.rule == "erased":
        if before := alert.versions.before:
            purpose = f"If it was an accident, go back to the newest version with objects. {_COMES_BACK}"
            yield _step(purpose, [*_guard("restore", alert), f"--version={before}"], ACCIDENT)
        left = "See what is left", _guard("history", alert)
        yield _step(*left) if alert.versions.after else _step("See all that it tracked", _show(alert))
        return
    if alert.rule in JOURNAL_RULES:
        yield from _unsaved(alert)
        return
    if alert.repeats:
        deleted = ["tfstate-guard", "restore", f"s3://{alert.bucket}", "--deleted", f"--at={alert.repeats}"]
        purpose = f"Stop the job that deletes them, then bring back all that it has deleted. {_COMES_BACK}"
        yield _step(purpose, deleted, ACCIDENT)
    fixes = [] if alert.corrects else list(_fixes(alert))
    leading, look = 0 if _look_first(alert) else 1, _look(alert)
    if alert.wrote and not fixes and alert.rule != "manual":
        look = Step(
            f"If it was an accident, the guard has put it right. {look.purpose}", look.command, ACCIDENT
        )
    yield from (*fixes[:leading], look, *fixes[leading:])
    if alert.corrects:
        return
    if alert.wrote:
        guess = not alert.counts.alive and alert.rule in RULES_BY_NAME and RULES_BY_NAME[alert.rule].unsure
        purpose = (
            f"If it was meant{', or was a real destroy' if guess else ''}, undo what the guard did. "
            "What came back leaves the state again, and stays as it is in the cloud"
        )
        yield _step(purpose, _guard("undo", alert), MEANT)
        return
    if alert.held:
        purpose = "If it was meant, end the hold. What left the state stays untracked"
        yield _step(purpose, _guard("release", alert), MEANT)
    if alert.counts.alive:
        yield _step("List all that this key has left behind", _guard("audit", alert))


def _unsaved(alert: Alert) -> Steps:
    errored = [*_guard("restore", alert), "--errored"]
    if alert.versions.errored and alert.versions.latest in (None, alert.versions.before):
        yield _step("Put the state that Terraform couldn't upload in place", errored)
    elif alert.versions.errored:
        yield _step("Add what the state lacks, and keep later work", [*errored, "--missing"])
    if any(finding.import_block for finding in alert.findings):
        purpose = "In the configuration's folder, write the import blocks. Then run `terraform apply`"
        yield _step(purpose, [*_show(alert), f"--out=imports-{alert.id[:8]}.tf"])
    elif not alert.versions.errored:
        yield _step("See what may exist", _show(alert))


def _show(alert: Alert) -> list[str]:
    return ["tfstate-guard", "show", f"s3://{alert.bucket}", alert.id]


def _look_first(alert: Alert) -> bool:
    """Where the guard has put it right, can't write yet, or knows of no loss."""
    if alert.wrote:
        return not (alert.held or alert.found("duplicate"))
    healed = alert.versions.latest and alert.counts.alive and not alert.found("orphan", "duplicate")
    unsure = alert.severity == "info" or alert.verdict in ("moved", "unverified")
    unsure |= alert.rule == "values-lost" and bool(alert.found("reverted")) and not alert.versions.matches
    return bool(healed) or unsure or alert.action == "blocked"


def _look(alert: Alert) -> Step:
    versions = alert.versions
    if not (alert.counts.departed or alert.counts.arrived or alert.found(*VALUE_KINDS)):
        return _step("See the latest versions", _guard("history", alert))
    ids = (versions.before, versions.latest or versions.after)
    sides = (f"s3://{alert.bucket}/{alert.key}?versionId={version}" for version in ids)
    return _step("See what changed", ["tfstate-guard", "diff", *sides])


def _fixes(alert: Alert) -> Steps:
    """For an accident."""
    counts, go_back = alert.counts, [*_guard("restore", alert), f"--version={alert.versions.before}"]
    # What a copy or a person's push brought may belong to another configuration, and must not be destroyed.
    foreign = alert.rule == "deliberate" or (alert.rule == "replaced" and counts.arrived)
    if duplicates := bool(alert.found("duplicate")) and not foreign:
        both = [*go_back, *_with_duplicates(alert)]
        purpose = f"Keep the originals, and set the duplicates aside to destroy. {_COMES_BACK}"
        yield _step(purpose, [*both, "--duplicates=duplicates/terraform.tfstate"], ACCIDENT)
        purpose = "Or keep the new objects, and set the originals aside"
        yield _step(purpose, [*both, "--originals=originals/terraform.tfstate"], ACCIDENT)
    if alert.wrote and alert.held:
        purpose = f"If it was an accident, fix the cause, then end the hold. {DESTROYS.format('came')}"
        yield _step(purpose, _guard("release", alert), ACCIDENT)
    if not alert.wrote and _whole_is_right(alert) and not duplicates:
        yield _step(
            f"If it was an accident, go back to the previous version. {_COMES_BACK}", go_back, ACCIDENT
        )
        return
    if alert.verdict == "moved" and alert.severity != "info" and not (counts.arrived or counts.gone):
        yield _step(f"If the other state is only a leftover, go back. {_COMES_BACK}", go_back, ACCIDENT)
    elif _some_can_go_back(alert) and not duplicates:
        first, *more = _put_back(alert)
        purpose = f"If it was an accident, put {'the rest' if alert.wrote else 'them'} back. {_COMES_BACK}"
        yield _step(purpose, first, ACCIDENT)
        yield from (_step("And those that only a later snapshot had", words) for words in more)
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
        yield _step(purpose, go_back, ACCIDENT)
        return
    overwrite = ["--overwrite"] if alert.found("emptied", "reverted") else []
    for number, only in enumerate(lines[:_MOST_RESTORES]):
        yield _step("And these" if number else purpose, [*go_back, *only, *overwrite], ACCIDENT)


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
    keeps_some = (counts.arrived or counts.moved) and (not rule or rule.can_repair)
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


def _step(purpose: str, words: list[str], way: str | None = None) -> Step:
    return Step(purpose, shlex.join(words), way)


def _guard(verb: str, alert: Alert) -> list[str]:
    return ["tfstate-guard", verb, f"s3://{alert.bucket}/{alert.key}"]
