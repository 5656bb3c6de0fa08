"""One key: what the ledger keeps of it, and what is needed to judge it or to write it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from msgspec import Struct

from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.backend.lock import Lock
from tfstate_guard.backend.lock_history import Span
from tfstate_guard.backend.locks import LockKinds, Locks
from tfstate_guard.incident import Incident, Request
from tfstate_guard.ledger.bursts import Bursts
from tfstate_guard.ledger.declarations import Declaration
from tfstate_guard.ledger.incidents import Incidents
from tfstate_guard.rules.plan import PastRestore, recent
from tfstate_guard.settings import KeySettings
from tfstate_guard.state.header import SERIAL_LIMIT
from tfstate_guard.state.hold_entry import HoldEntry
from tfstate_guard.state.model import StateObject
from tfstate_guard.state.secrets import NO_SECRETS, Secrets
from tfstate_guard.state.snapshot import Mark, Snapshot, Version, VersionMetadata
from tfstate_guard.state.summary import Summary


class Pending(Struct, kw_only=True):
    """A write that has begun: enough for a retry to finish it, or to free its locks."""

    mark: Mark  # Of the kind "hold" until there is something to put.
    over: Version
    lock: Lock
    locking: LockKinds
    was_held: bool  # The lock is an earlier hold, so it stays if nothing is written.
    keep_lock: bool
    over_entry: bool = False  # The version that it replaces has the hold's entry, which no lock shows.
    in_case: tuple[str, ...] = ()  # Tables that are locked too, since nothing shows which one the key uses.
    md5: str | None = None  # Of the bytes to write. None for a delete.
    serial: int | None = None
    alert: Incident | None = None  # To report once it is written.
    deleted: bool = False  # The loss was a delete.
    entry: HoldEntry | None = None  # In the bytes to write.
    unread: dict[str, str] = {}  # The tables that may have a digest which can't be corrected, and why.

    @property
    def undoes_a_hold(self) -> bool:
        """A person's write, which may take out what was put back. A run with no lock can still have it."""
        return self.mark.may_undo and (self.was_held or self.over_entry) and not self.alert


@dataclass
class Indexed:
    """The version that the index has for the key, if it has exactly one."""

    summary: Summary | None = None


class KeyRecord(Struct, kw_only=True):
    format: int = 1
    cursor: Version | None = None  # The last version judged.
    was_state: bool = False  # Whether that version was a state, in case it expires.
    top_serial: int | None = None
    last_departure: int | None = None
    locking: LockKinds = LockKinds()
    locks_known: bool = False  # A check has seen a run's version as the current one, and so any digest.
    held: LockKinds = LockKinds()  # The locks that the guard last took.
    hold_checked: int = 0  # When a hold last checked itself, and got all its answers.
    own_write: str | None = None  # A version of the guard's that doesn't follow the one which its mark names.
    last_undo: str | None = None  # Its version. A delete marker can carry no mark that says so.
    digest_left_behind: bool = False  # When last compared with a version of Terraform's own.
    table_spans: list[Span] = []
    restores: list[PastRestore] = []  # Those of the last hour.
    checked_under_lock: str | None = None  # So that a long wait probes and alerts once.
    pending: Pending | None = None
    # While probes are throttled: by version, the positions of what is gone. If it is dropped, they are asked.
    gone: dict[str, list[int]] = {}
    # For one version: since when the guard has tried to read all the states that may have its objects.
    searching: dict[str, int] = {}
    open_incidents: bool = False  # A hint, so that an ordinary write needn't ask. The sweep checks them all.

    def saw_serial(self, serial: int | None) -> None:
        if serial is not None and serial < SERIAL_LIMIT:
            self.top_serial = max(serial, self.top_serial or 0)

    def add_restore(self, restore: PastRestore) -> None:
        self.restores = [*recent(self.restores, restore.time), restore]


@dataclass(frozen=True, kw_only=True)
class KeyReader:
    """Enough to judge."""

    bucket: Bucket
    key: str
    settings: KeySettings
    locks: Locks
    declarations: Callable[[int], list[Declaration]]  # Those that had not ended by a time.
    record: KeyRecord = field(default_factory=KeyRecord)
    requests: Mapping[str, Request] = field(default_factory=dict)  # By version, from the events at hand.
    remembered_secrets: Callable[[list[StateObject]], Secrets] = lambda _: NO_SECRETS

    def versions(self, before: Version | None = None) -> Iterator[Version]:
        return self.bucket.versions(self.key, before)

    def metadata(self, version: Version) -> VersionMetadata:
        return self.bucket.metadata(self.key, version)

    def read(self, version: Version) -> Snapshot:
        snapshot = self.bucket.read(self.key, version)
        self.record.saw_serial(snapshot.serial)
        return snapshot


@dataclass(frozen=True, kw_only=True)
class KeyWriter(KeyReader):
    """Enough to write. The defaults are those of a bucket with no ledger."""

    save: Callable[[], object] = lambda: None
    incidents: Incidents | None = None
    indexed: Indexed = field(default_factory=Indexed)
    bursts: Bursts | None = None
