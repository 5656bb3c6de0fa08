"""Which keys are locked, and which the guard holds, by their locks or by the entry in their state."""

from tfstate_guard.aws import DENIED, ignoring
from tfstate_guard.backend.lock_tables import in_words
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.ledger.lease import Judged, is_indexed
from tfstate_guard.parallel import in_order
from tfstate_guard.queries.asking import Warn
from tfstate_guard.settings import LOCK_SUFFIX, Policy
from tfstate_guard.state.snapshot import Version
from tfstate_guard.state.summary import Summary

_AT_ONCE = 8


class Listing:
    """What is known of the keys under a prefix without reading a state."""

    def __init__(self, guard: GuardedBucket, prefix: str, heads: dict[str, Version], warn: Warn) -> None:
        self.heads, self._judged = heads, dict[str, Judged]()
        with ignoring(*DENIED):
            self._judged = guard.ledger.keys.heads() if guard.deployed else {}
        # These are asked for one by one in a table that the credentials may not scan.
        known = {key.removesuffix(LOCK_SUFFIX) for key in (*heads, *self._judged) if key.startswith(prefix)}
        in_tables = guard.lock_tables.locks(sorted(known))
        for reason in in_words(in_tables.unread):
            warn(f"{reason} Any lock or hold there is left out.")
        self.locked = {key.removesuffix(LOCK_SUFFIX) for key in heads if key.endswith(LOCK_SUFFIX)}
        self.locked |= {key for key, _ in in_tables.locks if key.startswith(prefix)}
        # A key that is being written for the first time has only its lock.
        self.names = sorted(self.locked | {key for key in heads if not Policy().excludes(key)})

    def summary(self, key: str) -> Summary | None:
        """The guard's, if it is of the head. What the guard can't read, the caller may."""
        judged = self._judged.get(key)
        summary = judged.summary if judged and is_indexed(judged, self.heads.get(key)) else None
        return summary if summary and summary.content != "unreadable" else None

    def size(self, key: str) -> int:
        return self.heads[key].size if key in self.heads else 0


def holds_under(guard: GuardedBucket, prefix: str, heads: dict[str, Version], warn: Warn) -> list[str]:
    """In order. With a guard, it reads only the states that are locked, unjudged, or known to be held."""
    listing = Listing(guard, prefix, heads, warn)
    keys = [k for k in listing.names if k in listing.locked or not (s := listing.summary(k)) or s.hold]
    looks = in_order(guard.locks_and_entry, keys, _AT_ONCE, listing.size)
    return [key for key, seen in zip(keys, looks, strict=True) if seen.hold]
