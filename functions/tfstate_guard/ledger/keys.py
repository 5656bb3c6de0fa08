"""One key, and what is needed to judge it or to write it."""

from collections.abc import Callable
from dataclasses import dataclass, field

from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.backend.locks import Locks
from tfstate_guard.ledger.declarations import Declaration
from tfstate_guard.ledger.incidents import Incidents
from tfstate_guard.ledger.record import KeyRecord
from tfstate_guard.settings import KeySettings
from tfstate_guard.state.snapshot import Snapshot
from tfstate_guard.state.version import Version


@dataclass(frozen=True, kw_only=True)
class KeyReader:
    """Enough to judge."""

    bucket: Bucket
    key: str
    settings: KeySettings
    locks: Locks
    declarations: Callable[[int], list[Declaration]]  # Those that had not ended by a time.
    record: KeyRecord = field(default_factory=KeyRecord)

    def read(self, version: Version) -> Snapshot:
        snapshot = self.bucket.read(self.key, version)
        self.record.saw_serial(snapshot.serial)
        return snapshot


@dataclass(frozen=True, kw_only=True)
class KeyWriter(KeyReader):
    """Enough to write. The defaults are those of a bucket with no ledger."""

    save: Callable[[], object] = lambda: None
    incidents: Incidents | None = None
