"""`release` or `undo` on one key: what it would mean, and doing it. Either is a person's last word."""

from typing import NamedTuple

from tfstate_guard.alerts.alert import Alert
from tfstate_guard.backend.locks import CurrentLocks
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.incidents.ending import is_held_for
from tfstate_guard.restore import manual
from tfstate_guard.restore.at_risk import AtRisk, at_risk
from tfstate_guard.state.snapshot import NOTHING, Snapshot, Version
from tfstate_guard.text import with_deposed
from tfstate_guard_cli.common.connect import lease
from tfstate_guard_cli.common.open_incidents import end_decided


class Release(NamedTuple):
    key: str
    risk: AtRisk
    seen: CurrentLocks
    head: Version  # It holds only for this one: a later restore may bring back more than was named.


class Undo(NamedTuple):
    key: str
    risk: AtRisk
    seen: CurrentLocks
    undoable: manual.Undoable


def addresses_in(risk: AtRisk) -> list[str]:
    return [with_deposed(found.address, found.deposed) for found in risk.objects]


def risk_lines(risk: AtRisk) -> list[str]:
    """Every object, however many: none may be destroyed unannounced."""
    lines = []
    if risk.objects:
        these = "this object if it has" if len(risk.objects) == 1 else "each of these that has"
        lines = [f"The next apply DESTROYS {these} no block in the configuration:"]
        lines += [f"  {address}" for address in addresses_in(risk)]
    if risk.unseen:
        lines.append(
            "What came back can't be listed, since the state is encrypted or can't be read. The next apply "
            "DESTROYS each object that has no block in the configuration."
        )
    return lines


def plan_release(guard: GuardedBucket, key: str) -> Release:
    head, seen = _as_it_is(guard, key, guard.bucket.head(key))
    return Release(key, at_risk(guard.bucket, key, seen.hold, head, head), seen, head.version)


def plan_undo(guard: GuardedBucket, key: str) -> Undo:
    """Raises `CannotRestore` if there is nothing to undo."""
    undoable = manual.last_restore(guard.bucket, key)
    head, seen = _as_it_is(guard, key, undoable.restored)
    result = guard.bucket.read(key, undoable.replaced)
    return Undo(key, at_risk(guard.bucket, key, seen.hold, head, result), seen, undoable)


def _as_it_is(guard: GuardedBucket, key: str, version: Version | None) -> tuple[Snapshot, CurrentLocks]:
    """The guard locks before it writes, so locks that are read after the version show any hold on it."""
    head, seen = guard.bucket.read(key, version) if version else NOTHING, guard.locks(key).look()
    seen.entry = head.hold
    return head, seen


def release_key(guard: GuardedBucket, release: Release) -> manual.Written | None:
    with lease(guard, release.key) as writer:
        written = manual.release(writer, release.head)

    def settled(alert: Alert) -> bool:
        """What a repair left, or a later loss under the same hold, is still to be put right."""
        decided = not alert.findings if alert.wrote else alert.action == "held"
        return decided and is_held_for(alert, release.seen)

    end_decided(guard, release.key, settled, "A person released the hold.")
    return written


def undo_key(guard: GuardedBucket, undo: Undo) -> manual.Written:
    with lease(guard, undo.key) as writer:
        written = manual.restore(writer, *undo.undoable, kind="undo")
    end_decided(guard, undo.key, lambda a: a.id == undo.undoable.incident, "A person undid the restore.")
    return written
