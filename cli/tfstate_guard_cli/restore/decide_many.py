"""`release` and `undo` for all keys under a prefix."""

import time
from collections.abc import Callable
from functools import partial

import typer
from botocore.exceptions import BotoCoreError, ClientError

from tfstate_guard.alerts.alert import iso_time
from tfstate_guard.backend.lock import LOCK_SUFFIX
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.ledger.items import DAY
from tfstate_guard.parallel import in_order
from tfstate_guard.restore import manual
from tfstate_guard.state.snapshot import Version
from tfstate_guard.text import counted
from tfstate_guard_cli.common.address import Address
from tfstate_guard_cli.common.near_keys import no_state_under
from tfstate_guard_cli.common.progress import Meter
from tfstate_guard_cli.common.terminal import UserError, as_text, confirm, print_result
from tfstate_guard_cli.common.wording import when
from tfstate_guard_cli.restore.decisions import release_key, undo_key

_AT_ONCE = 8
_NOT_RESTORED = ": NOT restored. What left it stays untracked, so release it only if that was meant."

Steps = dict[str, tuple[str, Callable[[], object]]]  # By key: what the plan says of it, and the work.


def release_all(guard: GuardedBucket, prefix: Address, notes: list[str], **flags: bool) -> None:
    with Meter("Planning"):
        held = _held(guard, prefix, _heads(guard, prefix))
        restores = zip(held, in_order(partial(_undoable, guard), held, _AT_ONCE), strict=True)
        steps: Steps = {
            key: ("" if found else _NOT_RESTORED, partial(release_key, guard, key)) for key, found in restores
        }
    plan = f"This ends the hold on {counted(len(steps), 'state')}, and keeps each as it is:"
    _carry_out(prefix, [*notes, plan], steps, "released", "The guard holds no state there.", **flags)


def undo_all(guard: GuardedBucket, prefix: Address, notes: list[str], **flags: bool) -> None:
    """A restore that has stood for a day has been accepted, and only its own key undoes it."""

    with Meter("Planning"):
        heads = _heads(guard, prefix)
        recent = (
            k for k, head in heads.items() if head.time > time.time() - DAY and not k.endswith(LOCK_SUFFIX)
        )
        keys, steps = sorted({*recent, *_held(guard, prefix, heads)}), Steps()
        for key, found in zip(keys, in_order(partial(_undoable, guard), keys, _AT_ONCE), strict=True):
            if found:
                what = (
                    "delete it again" if found.replaced.deleted else f"put version {found.replaced.id} back"
                )
                words = f": {what} (restored at {when(iso_time(found.restored.time))} UTC)"
                steps[key] = words, partial(undo_key, guard, key, found)
    plan = f"This undoes {counted(len(steps), 'restore')}, and ends any hold. No version is erased."
    nothing = "No state there ends in a restore that is held, or less than a day old."
    _carry_out(prefix, [*notes, plan], steps, "undone", nothing, **flags)


def _undoable(guard: GuardedBucket, key: str) -> manual.Undoable | None:
    try:
        return manual.last_restore(guard.bucket, key)
    except manual.CannotRestore:
        return None


def _heads(guard: GuardedBucket, prefix: Address) -> dict[str, Version]:
    heads = dict(guard.bucket.keys(prefix.key))
    if not heads and prefix.key and next(guard.bucket.all_versions(prefix.key), None) is None:
        raise no_state_under(guard.bucket, prefix.key)
    return heads


def _held(guard: GuardedBucket, prefix: Address, heads: dict[str, Version]) -> list[str]:
    files = [key.removesuffix(LOCK_SUFFIX) for key in heads if key.endswith(LOCK_SUFFIX)]
    holds = in_order(lambda key: guard.locks(key).look().hold, files, _AT_ONCE)
    in_tables = {key for key, lock in guard.table_locks().locks if lock.ours and key.startswith(prefix.key)}
    return sorted(in_tables | {key for key, hold in zip(files, holds, strict=True) if hold})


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
    if steps:
        confirm(
            as_text([*plan, *(f"  {key}{words}" for key, (words, _) in steps.items())]), yes=yes or dry_run
        )
    failed, lines = dict[str, str](), list[str]()
    with Meter("Working", len(steps)) as meter:
        for key, (_, work) in () if dry_run else steps.items():
            try:
                if isinstance(result := work(), manual.Written) and result.by_hand:
                    lines.append(f"{key}: {result.by_hand}")
            except (manual.CannotRestore, UserError, BotoCoreError, ClientError) as error:
                failed[key] = str(error).rstrip(".")
                lines.append(f"Not {done}: {key}: {failed[key]}.")
            meter.advance()
    keys = [{"key": key, done: not (dry_run or key in failed), "error": failed.get(key)} for key in steps]
    words = (
        "Dry run: nothing changed." if dry_run else f"{counted(len(steps) - len(failed), 'state')} {done}."
    )
    data = {"bucket": prefix.bucket, "prefix": prefix.key, "dry_run": dry_run, "keys": keys, "notes": lines}
    print_result(data, *lines, words if steps else nothing, as_json=as_json)
    if failed:
        raise typer.Exit(1)
