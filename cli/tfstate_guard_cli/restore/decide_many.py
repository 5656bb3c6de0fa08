"""`release` and `undo` for all keys under a prefix."""

import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import typer
from botocore.exceptions import BotoCoreError, ClientError

from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.ledger.items import DAY
from tfstate_guard.parallel import in_order
from tfstate_guard.queries.holds import holds_under
from tfstate_guard.restore import manual
from tfstate_guard.restore.at_risk import AtRisk
from tfstate_guard.settings import LOCK_SUFFIX
from tfstate_guard.state.snapshot import Version
from tfstate_guard.text import counted, iso_time
from tfstate_guard_cli.common.address import Address
from tfstate_guard_cli.common.near_keys import no_state_under
from tfstate_guard_cli.common.progress import Meter
from tfstate_guard_cli.common.terminal import UserError, as_text, confirm, print_result, warn
from tfstate_guard_cli.common.wording import when
from tfstate_guard_cli.restore.decisions import (
    Undo,
    plan_release,
    plan_undo,
    release_key,
    risk_fields,
    risk_lines,
    undo_key,
)

_AT_ONCE = 8
_NOT_RESTORED = ": NOT restored. What left it stays untracked, so release it only if that was meant."


class Step(NamedTuple):
    words: str  # What the plan says of the key.
    lines: list[str]  # And what it says below that.
    risk: AtRisk
    work: Callable[[], object]


Steps = dict[str, Step]


def release_all(guard: GuardedBucket, prefix: Address, notes: list[str], **flags: bool) -> None:
    def step(key: str) -> Step:
        release = plan_release(guard, key)
        warning = risk_lines(release.risk)
        words = "" if warning or _undoable(guard, key) else _NOT_RESTORED
        return Step(words, warning, release.risk, partial(release_key, guard, release))

    with Meter("Planning"):
        heads = _heads(guard, prefix)
        steps = _planned(step, list(holds_under(guard, prefix.key, heads, warn)), heads)
    plan = f"This ends the hold on {counted(len(steps), 'state')}, and keeps each as it is:"
    _carry_out(prefix, [*notes, plan], steps, "released", "The guard holds no state there.", **flags)


def undo_all(guard: GuardedBucket, prefix: Address, notes: list[str], *, held: bool, **flags: bool) -> None:
    """A restore that has stood for a day has been accepted, and only its own key undoes it."""

    def step(key: str) -> Step | None:
        if not (undo := _undoable(guard, key)):
            return None
        standing = "held" if undo.seen.hold else "NOT held"
        words = f": {undo.deed} ({standing}, last written at {when(iso_time(undo.head.time))} UTC)"
        return Step(words, undo.lines, undo.risk, partial(undo_key, guard, undo))

    with Meter("Planning"):
        heads = _heads(guard, prefix)
        recent = (
            k for k, head in heads.items() if head.time > time.time() - DAY and not k.endswith(LOCK_SUFFIX)
        )
        steps = _planned(
            step, sorted({*(() if held else recent), *holds_under(guard, prefix.key, heads, warn)}), heads
        )
    plan = f"This undoes {counted(len(steps), 'restore')}, and ends any hold. No version is erased."
    nothing = f"No state there ends in a restore that is held{'' if held else ', or less than a day old'}."
    _carry_out(prefix, [*notes, plan], steps, "undone", nothing, **flags)


def _planned(step: Callable[[str], Step | None], keys: list[str], heads: dict[str, Version]) -> Steps:
    steps = in_order(step, keys, _AT_ONCE, lambda key: heads[key].size if key in heads else 0)
    return {key: found for key, found in zip(keys, steps, strict=True) if found}


def _undoable(guard: GuardedBucket, key: str) -> Undo | None:
    try:
        return plan_undo(guard, key)
    except manual.CannotRestore:
        return None


def _heads(guard: GuardedBucket, prefix: Address) -> dict[str, Version]:
    heads = dict(guard.bucket.keys(prefix.key))
    if not heads and prefix.key and next(guard.bucket.all_versions(prefix.key), None) is None:
        raise no_state_under(guard.bucket, prefix.key)
    return heads


def _carry_out(
    prefix: Address,
    plan: list[str],
    steps: Steps,
    done: str,
    nothing: str,
    *,
    yes: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    for key, step in steps.items():
        plan += [f"  {key}{step.words}", *(f"    {line}" for line in step.lines)]
    if steps:
        confirm(as_text(plan), yes=yes or dry_run)
    failed, lines = dict[str, str](), list[str]()
    with Meter("Working", len(steps)) as meter:
        for key, (*_, work) in () if dry_run else steps.items():
            try:
                if isinstance(result := work(), manual.Written) and result.by_hand:
                    lines.append(f"{key}: {result.by_hand}")
            except (manual.CannotRestore, UserError, BotoCoreError, ClientError) as error:
                failed[key] = str(error).rstrip(".")
                lines.append(f"Not {done}: {key}: {failed[key]}.")
            meter.advance()
    keys = [
        {
            "key": key,
            done: not (dry_run or key in failed),
            "error": failed.get(key),
            **risk_fields(risk),
        }
        for key, (*_, risk, _) in steps.items()
    ]
    words = (
        "Dry run: nothing changed." if dry_run else f"{counted(len(steps) - len(failed), 'state')} {done}."
    )
    data = {"bucket": prefix.bucket, "prefix": prefix.key, "dry_run": dry_run, "keys": keys, "notes": lines}
    print_result(data, *lines, words if steps else nothing, as_json=as_json)
    if failed:
        raise typer.Exit(1)
