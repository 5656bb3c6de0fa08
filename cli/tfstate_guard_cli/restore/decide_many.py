"""`release` and `undo` for all keys under a prefix."""

import time
from collections.abc import Callable

import typer
from botocore.exceptions import BotoCoreError, ClientError

from tfstate_guard.backend.bucket import READ_AHEAD
from tfstate_guard.errors import UserError
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.parallel import in_order
from tfstate_guard.queries.standing import standings
from tfstate_guard.restore import manual
from tfstate_guard.settings import DAY
from tfstate_guard.text import counted, iso_time, when
from tfstate_guard_cli.common.address import Address
from tfstate_guard_cli.common.near_keys import require_a_past
from tfstate_guard_cli.common.progress import Meter
from tfstate_guard_cli.common.terminal import DRY_RUN, Manner, warn
from tfstate_guard_cli.restore.decisions import Decision, enact, plan_release, risk_fields, undoable

_NOT_RESTORED = ": NOT restored. What left it stays untracked, so release it only if that was meant."


Step = tuple[Decision, str]  # With what the plan says of its key.


def release_all(guard: GuardedBucket, prefix: Address, notes: list[str], manner: Manner) -> None:
    def step(key: str) -> Step:
        release = plan_release(guard, key)
        return release, "" if release.lines or undoable(guard, key) else _NOT_RESTORED

    steps = _planned(guard, prefix.key, step, only_held=True)
    plan = [*notes, f"This ends the hold on {counted(len(steps), 'state')}, and keeps each as it is:"]
    _carry_out(guard, prefix, plan, steps, "released", "The guard holds no state there.", manner)


def undo_all(guard: GuardedBucket, prefix: Address, notes: list[str], manner: Manner, *, held: bool) -> None:
    """A restore that has stood for a day has been accepted, and only its own key undoes it."""

    def step(key: str) -> Step | None:
        if not (undo := undoable(guard, key)):
            return None
        standing = "held" if undo.seen.hold else "NOT held"
        return undo, f": {undo.deed} ({standing}, last written at {when(undo.head.time)} UTC)"

    steps = _planned(guard, prefix.key, step, only_held=held)
    plan = f"This undoes {counted(len(steps), 'restore')}, and ends any hold. No version is erased."
    nothing = f"No state there ends in a restore that is held{'' if held else ', or less than a day old'}."
    _carry_out(guard, prefix, [*notes, plan], steps, "undone", nothing, manner)


def _planned(
    guard: GuardedBucket, prefix: str, step: Callable[[str], Step | None], *, only_held: bool
) -> list[Step]:
    with Meter("Planning") as meter:
        if not (states := standings(guard, prefix, meter, warn)):
            require_a_past(guard.bucket, prefix)
        since = iso_time(time.time() - DAY)
        keys = [s.key for s in states if s.hold or (not only_held and (s.time or "") > since)]
        return list(filter(None, in_order(step, keys, at_once=READ_AHEAD)))


def _carry_out(
    guard: GuardedBucket,
    prefix: Address,
    plan: list[str],
    steps: list[Step],
    done: str,
    nothing: str,
    manner: Manner,
) -> None:
    for decision, words in steps:
        plan += [f"  {decision.key}{words}", *(f"    {line}" for line in decision.lines)]
    if steps:
        manner.confirm(plan)
    keys, lines = list[dict[str, object]](), list[str]()
    with Meter("Working", len(steps)) as meter:
        for decision, _ in steps:
            key, failure = decision.key, None
            try:
                if not manner.dry_run and (written := enact(guard, decision)) and written.by_hand:
                    lines.append(f"{key}: {written.by_hand}")
            except (manual.CannotRestore, UserError, BotoCoreError, ClientError) as error:
                failure = str(error).rstrip(".")
                lines.append(f"Not {done}: {key}: {failure}.")
            outcome = {"key": key, done: not manner.dry_run and failure is None, "error": failure}
            keys.append(outcome | risk_fields(decision.risk))
            meter.advance()
    failed = sum(each["error"] is not None for each in keys)
    words = DRY_RUN if manner.dry_run else f"{counted(len(steps) - failed, 'state')} {done}."
    data = {
        "bucket": prefix.bucket,
        "prefix": prefix.key,
        "dry_run": manner.dry_run,
        "keys": keys,
        "notes": lines,
    }
    manner.report(data, *lines, words if steps else nothing)
    if failed:
        raise typer.Exit(1)
