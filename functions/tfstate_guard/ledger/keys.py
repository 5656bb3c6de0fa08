"""One key, and what is needed to judge it or to write it."""

from collections.abc import Callable
from dataclasses import dataclass, field

from tfstate_guard.alerts.alert import Alert
from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.backend.locks import Locks
from tfstate_guard.backend.versions import Version
from tfstate_guard.ledger.declarations import Intent
from tfstate_guard.ledger.record import KeyRecord
from tfstate_guard.settings import KeySettings
from tfstate_guard.state.snapshot import Snapshot


@dataclass(frozen=True, kw_only=True)
class KeyReader:
    """Enough to judge. The defaults are those of a bucket with no ledger."""

    bucket: Bucket
    key: str
    rules: KeySettings = field(default_factory=KeySettings)
    entry: KeyRecord = field(default_factory=KeyRecord)
    intents: Callable[[int], list[Intent]] = lambda since: []

    def read(self, version: Version) -> Snapshot:
        snapshot = self.bucket.read(self.key, version)
        self.entry.saw_serial(snapshot.serial)
        return snapshot


@dataclass(frozen=True, kw_only=True)
class KeyWriter(KeyReader):
    """Enough to write."""

    locks: Locks
    save: Callable[[], None] = lambda: None
    announce: Callable[[Alert], None] = lambda _: None
