"""One bucket and its parts, wired once. The Lambda and every command start here."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial

from tfstate_guard.alerts.deliver import Delivery
from tfstate_guard.aws import Clients
from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.backend.lock_history import LockHistory
from tfstate_guard.backend.lock_tables import LockTables
from tfstate_guard.backend.locks import CurrentLocks, Locks
from tfstate_guard.backend.table_search import Found
from tfstate_guard.evidence.indexed_states import IndexedStates
from tfstate_guard.evidence.other_states import OtherStates
from tfstate_guard.evidence.sources import Sources
from tfstate_guard.guard.cleaning import remembered_secrets
from tfstate_guard.incident import Request
from tfstate_guard.ledger import Ledger
from tfstate_guard.ledger.declarations import Declaration
from tfstate_guard.ledger.keys import KeyReader, KeyWriter
from tfstate_guard.probes.engine import Prober
from tfstate_guard.problems.problem import KINDS
from tfstate_guard.settings import Policy, Settings
from tfstate_guard.state.snapshot import Snapshot
from tfstate_guard.table import Table


class GuardedBucket:
    """With no guard deployed there is no ledger. `policy` overrides its settings, or the defaults."""

    _LOCK_TABLES = LockTables

    def __init__(
        self, aws: Clients, name: str, deployed: Settings | None, policy: Policy | None = None
    ) -> None:
        self.aws, self.deployed, self.policy = aws, deployed, policy or deployed or Policy()
        self.bucket, self._dynamodb = Bucket(aws("s3"), name), aws("dynamodb")

    @property
    def settings(self) -> Settings:
        if self.deployed is None:
            raise LookupError(f"No guard is deployed on {self.bucket.name}.")
        return self.deployed

    @cached_property
    def ledger(self) -> Ledger:
        table = Table(self._dynamodb, self.settings.ledger_table)
        return Ledger(table, reused=self.settings.terraform)

    @cached_property
    def other_states(self) -> OtherStates:
        parts = self.bucket, self.policy.excludes
        return IndexedStates(*parts, self.ledger) if self.deployed else OtherStates(*parts)

    @property
    def account(self) -> str:
        """That of the credentials with which it asks AWS."""
        return self.settings.account

    @cached_property
    def prober(self) -> Prober:
        return Prober(self.aws.session, self.account, self.policy)

    @cached_property
    def lock_tables(self) -> LockTables:
        tables = partial(self._LOCK_TABLES, self._dynamodb, self.bucket.name, self.policy.lock_tables)
        if not self.deployed:
            return tables()
        notes = self.ledger.notes
        return tables(partial(notes.read, "lock-tables", Found), partial(notes.write, "lock-tables"))

    def locks(self, key: str, used: Sequence[str] = ()) -> Locks:
        return Locks(self.bucket, self.lock_tables, key, used)

    def locks_and_entry(self, key: str) -> CurrentLocks:
        """It reads the state, unless a lock shows a hold already."""
        seen = self.locks(key).look()
        seen.entry = None if seen.hold else self.bucket.current(key).hold
        return seen

    def as_it_is(self, key: str) -> tuple[Snapshot, CurrentLocks]:
        """The guard locks before it writes, so locks that are read after the version show any hold on it."""
        head, seen = self.bucket.current(key), self.locks(key).look()
        seen.entry = head.hold
        return head, seen

    def reader(self, key: str) -> KeyReader:
        def declarations(since: int) -> list[Declaration]:
            return self.ledger.declarations.of(key, since) if self.deployed else []

        return KeyReader(
            bucket=self.bucket,
            key=key,
            settings=self.policy.for_key(key),
            locks=self.locks(key),
            declarations=declarations,
        )

    def sources(self, reader: KeyReader, since: int = 0) -> Sources:
        locks = LockHistory(reader.bucket, reader.key, reader.record.table_spans)
        return Sources(reader, locks, self.prober, self.other_states, [kind.notice for kind in KINDS], since)

    def delivery(self, failed: Callable[[str], object]) -> Delivery:
        return Delivery(self.ledger, self.aws, self.settings, failed)

    @contextmanager
    def lease(self, key: str, requests: Mapping[str, Request] | None = None) -> Iterator[KeyWriter]:
        parts = vars(self.reader(key))
        parts["requests"] = requests or {}
        if not self.deployed:
            yield KeyWriter(**parts)
            return
        with self.ledger.keys.lease(key) as (record, indexed, save):
            parts |= {"record": record, "indexed": indexed, "save": save}
            parts["locks"] = self.locks(key, record.locking.tables)
            parts["remembered_secrets"] = partial(remembered_secrets, self.ledger.objects, key, indexed)
            yield KeyWriter(**parts, incidents=self.ledger.incidents, bursts=self.ledger.bursts)
