"""Words for times and writers."""

import re

from tfstate_guard.backend.lock import Lock
from tfstate_guard.backend.lock_history import LockHistory
from tfstate_guard.state.snapshot import Version


def when(iso_time: str) -> str:
    return iso_time.replace("T", " ").removesuffix("Z")


def command(operation: str) -> str:
    """A lock says `OperationTypeApply` or `state-rm`. An apply's lock also serves `destroy`."""
    return re.sub("^state-", "state ", operation.removeprefix("OperationType").lower())


def writing_lock(locks: LockHistory, version: Version) -> Lock | None:
    lock = None if version.deleted else next(reversed(locks.covering(version)), None)
    return lock and lock.brief()
