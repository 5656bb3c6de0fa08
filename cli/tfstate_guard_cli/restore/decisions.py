"""Carrying out `release` or `undo` on one key. Either is a person's last word on the incident behind it."""

from tfstate_guard.alerts.alert import Alert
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

    def settled(alert: Alert) -> bool:
        """What a repair left, or a later loss under the same hold, is still to be put right."""
        return is_held_for(alert, seen) and (not alert.findings if alert.wrote else alert.action == "held")

    end_decided(guard, key, settled, "A person released the hold.")
    return released


def undo_key(guard: GuardedBucket, key: str, undoable: manual.Undoable) -> manual.Written:
    with lease(guard, key) as writer:
        written = manual.restore(writer, *undoable, kind="undo")
    end_decided(guard, key, lambda alert: alert.id == undoable.incident, "A person undid the restore.")
    return written
