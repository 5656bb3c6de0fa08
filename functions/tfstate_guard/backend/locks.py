"""Finding, taking and freeing Terraform's two kinds of lock, and the digest beside the table's."""

import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice, takewhile
from typing import Any

from botocore.exceptions import ClientError
from msgspec import Struct

from tfstate_guard.aws import (
    AWS_ERRORS,
    CONFLICTS,
    conditionally,
    error_code,
    refused_for_good,
    unless_overtaken,
)
from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.backend.encryption import Encryption, put_admitted
from tfstate_guard.backend.lock import Lock, as_lock, parse_lock
from tfstate_guard.backend.lock_history import LockHistory
from tfstate_guard.backend.lock_tables import LockTables, Unread
from tfstate_guard.settings import LOCK_SUFFIX
from tfstate_guard.state.hold_entry import HoldEntry
from tfstate_guard.state.snapshot import TERRAFORM_CONTENT_TYPE, Version
from tfstate_guard.table import Table

DIGEST_SUFFIX = "-md5"
_OLD_LOCK_SECONDS, _SLACK_SECONDS, _MOST_READ = 3600, 60, 10


class LockKinds(Struct, frozen=True):
    """Which locks a key uses."""

    file: bool = False
    tables: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self.file or bool(self.tables)

    def __or__(self, other: "LockKinds") -> "LockKinds":
        return LockKinds(self.file or other.file, tuple(sorted({*self.tables, *other.tables})))


class CurrentLocks(Struct):
    """A key's locks and digests at one moment."""

    file: Lock | None = None
    file_etag: str | None = None
    tables: dict[str, Lock] = {}
    table_infos: dict[str, str] = {}
    digests: dict[str, str] = {}
    entry: HoldEntry | None = None  # Only if the caller has looked into the state too.
    unread: Unread = {}
    in_doubt: Unread = {}  # Those of them that may lock this key.

    @property
    def locks(self) -> list[Lock]:
        return [*([self.file] if self.file else []), *self.tables.values()]

    @property
    def foreign(self) -> Lock | None:
        return next((lock for lock in self.locks if not lock.ours), None)

    @property
    def hold(self) -> Lock | None:
        return next((lock for lock in self.locks if lock.ours), as_lock(self.entry))

    def holds_all(self, locking: LockKinds) -> bool:
        found = [*([self.file] if locking.file else []), *map(self.tables.get, locking.tables)]
        return all(lock and lock.ours for lock in found)

    @property
    def locking(self) -> LockKinds:
        """The guard's own lock in a table doesn't show that Terraform uses it."""
        by_runs = (table for table, lock in self.tables.items() if not lock.ours)
        return LockKinds(self.file is not None, tuple(sorted({*by_runs, *self.digests})))


class StillLocked(ClientError):
    """AWS refused to free a lock of the guard's."""

    def __init__(self, refusal: ClientError, lock: Lock) -> None:
        super().__init__(refusal.response, refusal.operation_name)
        self.lock = lock


class Locks:
    """Those of one key."""

    def __init__(self, bucket: Bucket, tables: LockTables, key: str, used: Sequence[str] = ()) -> None:
        """`used` are the tables in which the key was seen before."""
        self._bucket, self.tables, self._dynamodb = bucket, tables, tables.dynamodb
        self._key, self._used, self._abandoned = key, set(used), set[str]()
        self._never_had_a_file = False
        self.compared: Version | None = None  # With the digests, which takes a read and a hash.
        self._file: dict[str, Any] = {"Bucket": bucket.name, "Key": key + LOCK_SUFFIX}
        self.path = f"{bucket.name}/{key}"
        self._item = {"LockID": self.path}

    def look(self) -> CurrentLocks:
        seen = CurrentLocks(*self._read_file())
        names = self._key, self._key + DIGEST_SUFFIX
        reading = self.tables.read(self.tables.names(self._used), names, self._used)
        seen.unread = reading.unread | self.tables.out_of_reach()
        for table, item in reading.items:
            if item["LockID"] == self.path:
                seen.table_infos[table] = str(item.get("Info", ""))
                seen.tables[table] = parse_lock(seen.table_infos[table])
            else:
                seen.digests[table] = str(item.get("Digest", ""))
        self._abandoned = {table for table, lock in seen.tables.items() if self._is_passed_over(lock)}
        for table in self._abandoned:
            del seen.tables[table], seen.table_infos[table]
            seen.digests.pop(table, None)
        self._used.update(seen.locking.tables)
        # A backend has one table, so an item in another rules out all that the key was never seen in.
        seen.in_doubt = self.used_among(seen.unread) if seen.locking.tables else seen.unread
        return seen

    def _is_passed_over(self, lock: Lock) -> bool:
        """A run under a lock file has written since, so the backend has left that table and its lock."""
        since = lock.taken_at
        if lock.ours or since is None or time.time() - since < _OLD_LOCK_SECONDS:
            return False
        history, versions = LockHistory(self._bucket, self._key), self._bucket.versions(self._key)
        later = islice(takewhile(lambda version: version.time > since + _SLACK_SECONDS, versions), _MOST_READ)
        covers = (history.files_covering(version) for version in later if not version.deleted)
        return any(files and all(file.id != lock.id for file in files) for files in covers)

    def in_use(self, remembered: LockKinds) -> LockKinds:
        """Taking a lock that Terraform never looks at would only pretend to hold the key."""
        return LockKinds(remembered.file or self.latest_file() is not None, self.known(remembered.tables))

    def latest_file(self) -> Version | None:
        """That there has never been one is asked only once. `look` shows one that is taken meanwhile."""
        latest = None if self._never_had_a_file else self._bucket.head(self._file["Key"])
        self._never_had_a_file = latest is None
        return latest

    def known(self, tables: Sequence[str]) -> tuple[str, ...]:
        """The ledger can name a table that is deleted, refuses, or is in only an operator's reach."""
        readable = self.tables.readable(self.tables.names(self._used))
        return tuple(table for table in tables if table in readable and table not in self._abandoned)

    def may_miss_some(self) -> bool:
        return bool(self.tables.unread(self._used) or self.tables.out_of_reach())

    def used_among(self, unread: Unread) -> Unread:
        return {table: why for table, why in unread.items() if table in self._used}

    def take(
        self,
        lock: Lock,
        locking: LockKinds,
        encryption: Encryption,
        others: Iterable[Encryption] = (),
        in_case: Sequence[str] = (),
    ) -> bool:
        """In Terraform's order. Safe to repeat. After False, `free` what was taken.

        The key may not use the tables that are locked only `in_case`, so they may refuse.
        """
        info = lock.as_go_writes_it()
        if locking.file:
            put = partial(
                self._bucket.s3.put_object,
                **self._file,
                Body=info.encode(),
                IfNoneMatch="*",
                ContentType=TERRAFORM_CONTENT_TYPE,
            )
            # A bucket policy that demands a KMS key for states demands it for their locks too.
            put_admitted(lambda headers: put(**headers), encryption, others)
            if self._read_file()[0] != lock:
                return False
        for table in locking.tables:
            with unless_overtaken():
                self._take_in(table, info)
        for table in in_case:
            with suppress(*AWS_ERRORS):
                self._free_in(table, info)  # First, so that it takes no lock that it could never free.
                self._take_in(table, info)
        seen = self.look() if locking.tables or in_case else CurrentLocks()
        return not seen.foreign and all(seen.tables.get(table) == lock for table in locking.tables)

    def free(self, lock: Lock, taken_in: Sequence[str] = ()) -> None:
        """Only this lock, even if another takes its place. A table that it was `taken_in` must answer."""
        try:
            seen = self.look()
            for table in (table for table in taken_in if table in seen.unread):
                seen.tables[table], seen.table_infos[table] = lock, lock.as_go_writes_it()
            self._free(lock, seen)
        except ClientError as error:
            if refused_for_good(error) or error_code(error) in CONFLICTS:
                raise StillLocked(error, lock) from error
            raise

    def _free(self, lock: Lock, seen: CurrentLocks) -> None:
        for table in (table for table, found in seen.tables.items() if found.id == lock.id):
            self._free_in(table, seen.table_infos[table])
        if seen.file and seen.file.id == lock.id:
            conditionally(lambda: self._bucket.s3.delete_object(**self._file, IfMatch=str(seen.file_etag)))

    def _take_in(self, table: str, info: str) -> None:
        Table(self._dynamodb, table).put(self._item | {"Info": info}, "attribute_not_exists(LockID)")

    def _free_in(self, table: str, info: str) -> None:
        with unless_overtaken():
            Table(self._dynamodb, table).delete(self._item, "Info = :ours", ours=info)

    def set_digest(self, table: str, digest: str | None, *, replacing: str | None) -> None:
        """Leaves a digest that was written since `replacing` was read. None stands for no item."""
        item, digests = {"LockID": self.path + DIGEST_SUFFIX}, Table(self._dynamodb, table)
        unchanged = "attribute_not_exists(Digest) OR Digest = :seen"
        seen = "none" if replacing is None else replacing
        with unless_overtaken():
            if digest:
                digests.put(item | {"Digest": digest}, unchanged, seen=seen)
            else:
                digests.delete(item, unchanged, seen=seen)

    def _read_file(self) -> tuple[Lock | None, str | None]:
        try:
            found = self._bucket.s3.get_object(**self._file)
        except ClientError as error:
            if error_code(error) == "NoSuchKey":
                return None, None
            if not refused_for_good(error):
                raise
            head = self._bucket.head(self._file["Key"])
            return (Lock(), head.etag) if head and not head.deleted else (None, None)
        return parse_lock(found["Body"].read()), found["ETag"]
