"""Who wrote a version, and whether its locks or its lineage show that a person meant it."""

from msgspec.structs import replace

from tfstate_guard.evidence.earlier import with_earlier_versions
from tfstate_guard.evidence.sources import Sources
from tfstate_guard.rules.assessment import Assessment, Writer
from tfstate_guard.rules.departure import Status
from tfstate_guard.state.dependencies import depended_on
from tfstate_guard.state.model import State


def with_locks(found: Assessment, sources: Sources) -> Assessment:
    after, state = found.after.version, found.after.content
    lock_file = bool(sources.locks.files_covering(after))
    may_exist = (d.object for d in found.change.departed if d.status in (Status.ALIVE, Status.UNKNOWN))
    current = [o for o in may_exist if not o.deposed]
    needed = (
        depended_on(current, state) if current and lock_file and isinstance(state, State) else frozenset()
    )
    return with_earlier_versions(found, sources.reader).with_evidence(
        operations=frozenset(lock.operation for lock in sources.locks.covering(after)),
        lock_file=lock_file,
        depended_on=needed,
    )


def with_writer(found: Assessment, sources: Sources) -> Assessment:
    """Only an alert needs it."""
    after, deliberate = found.after.version, found.verdict.name == "forgotten"
    if after.deleted or not (found.verdict.severity and (locks := sources.locks.covering(after))):
        return found
    # Of two locks, name the one that the verdict believed.
    lock = max(locks, key=lambda each: deliberate and each.operation.startswith("state-")).brief()
    return replace(found, writer=Writer(lock.who, lock.operation))
