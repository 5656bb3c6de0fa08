"""Which keys the guard holds, by their locks or by the entry in their state."""

from collections.abc import Iterable

from tfstate_guard.aws import DENIED, ignoring
from tfstate_guard.backend.lock import Lock
from tfstate_guard.backend.lock_tables import in_words
from tfstate_guard.backend.locks import CurrentLocks
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.ledger.lease import Judged, is_indexed
from tfstate_guard.parallel import in_order
from tfstate_guard.queries.asking import Warn
from tfstate_guard.settings import LOCK_SUFFIX
from tfstate_guard.state.snapshot import Version

_AT_ONCE = 8


def locks_in_tables(
    guard: GuardedBucket, prefix: str, keys: Iterable[str], warn: Warn
) -> list[tuple[str, Lock]]:
    """`keys` are asked for one by one in a table that these credentials may not scan."""
    wanted = {key.removesuffix(LOCK_SUFFIX) for key in keys if key.startswith(prefix)}
    found = guard.lock_tables.locks(sorted(wanted))
    for reason in in_words(found.unread):
        warn(f"{reason} Any lock or hold there is left out.")
    return [(key, lock) for key, lock in found.locks if key.startswith(prefix)]


def holds_under(
    guard: GuardedBucket, prefix: str, heads: dict[str, Version], warn: Warn
) -> dict[str, CurrentLocks]:
    """In order of key. With a guard, it reads only the states that are unjudged, or known to be held."""
    judged = dict[str, Judged]()
    with ignoring(*DENIED):
        judged = guard.ledger.keys.heads() if guard.deployed else {}

    def may_be_held(name: str) -> bool:
        summary = judged[name].summary if is_indexed(judged.get(name), heads[name]) else None
        return not summary or summary.hold is not None

    def size(key: str) -> int:
        return heads[key].size if key in heads else 0

    # The guard has no record of a lock file, so each of those counts.
    keys = {name.removesuffix(LOCK_SUFFIX) for name in heads if may_be_held(name)}
    keys |= {key for key, lock in locks_in_tables(guard, prefix, [*heads, *judged], warn) if lock.ours}
    looks = zip(sorted(keys), in_order(guard.locks_and_entry, sorted(keys), _AT_ONCE, size), strict=True)
    return {key: seen for key, seen in looks if seen.hold}
