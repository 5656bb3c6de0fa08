"""Carrying out `release` or `undo` on one key. Either is a person's last word on the incident behind it."""

from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.incidents.ending import is_held_for
from tfstate_guard.restore import manual
from tfstate_guard_cli.common.connect import lease
from tfstate_guard_cli.common.open_incidents import end_decided


def release_key(guard: GuardedBucket, key: str) -> bool:
    """Returns whether there was a hold."""
    with lease(guard, key) as writer:
        seen = writer.locks.look()
        released = manual.release(writer) is not None
    # What a repair left untracked, or duplicated, is still to be put right.
    end_decided(
        guard,
        key,
        lambda a: is_held_for(a, seen) and not (a.wrote and a.findings),
        "A person released the hold.",
    )
    return released


def undo_key(guard: GuardedBucket, key: str, undoable: manual.Undoable) -> manual.Written:
    with lease(guard, key) as writer:
        seen = writer.locks.look()
        written = manual.restore(writer, *undoable, kind="undo")
    end_decided(
        guard, key, lambda a: a.id == undoable.incident or is_held_for(a, seen), "A person undid the restore."
    )
    return written
