"""Finding, taking and freeing Terraform's two kinds of lock, and the digest beside the table's."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

from botocore.exceptions import ClientError
from msgspec import Struct

from tfstate_guard.aws import (
    CONFLICTS,
    conditionally,
    error_code,
    ignoring,
    refused_for_good,
    unless_overtaken,
)
from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.backend.encryption import Encryption, put_admitted
from tfstate_guard.backend.lock import LOCK_SUFFIX, Lock, as_lock, parse_lock
from tfstate_guard.state.hold_entry import HoldEntry
from tfstate_guard.state.snapshot import TERRAFORM_CONTENT_TYPE
from tfstate_guard.table import NO_TABLE, Item, Table, decoded, encoded

_DIGEST_SUFFIX = "-md5"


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
        return LockKinds(self.file is not None, tuple(sorted({*self.tables, *self.digests})))


class StillLocked(ClientError):
    """AWS refused to free a lock of the guard's."""

    def __init__(self, refusal: ClientError, lock: Lock) -> None:
        super().__init__(refusal.response, refusal.operation_name)
        self.lock = lock


class Locks:
    """Those of one key."""

    def __init__(self, bucket: Bucket, dynamodb: Any, tables: Sequence[str], key: str) -> None:
        self._bucket, self._dynamodb, self._tables = bucket, dynamodb, tables
        self._file: dict[str, Any] = {"Bucket": bucket.name, "Key": key + LOCK_SUFFIX}
        self.path = f"{bucket.name}/{key}"
        self._item = {"LockID": self.path}

    def look(self) -> CurrentLocks:
        seen = CurrentLocks(*self._read_file())
        for table, item in self._read_items(self._tables):
            if item["LockID"] == self.path:
                seen.table_infos[table] = str(item.get("Info", ""))
                seen.tables[table] = parse_lock(seen.table_infos[table])
            else:
                seen.digests[table] = str(item.get("Digest", ""))
        return seen

    def in_use(self, remembered: LockKinds) -> LockKinds:
        """Taking a lock that Terraform never looks at would only pretend to hold the key."""
        had_file = remembered.file or self._bucket.head(self._file["Key"]) is not None
        return LockKinds(had_file, self.known(remembered.tables))

    def known(self, tables: Sequence[str]) -> tuple[str, ...]:
        """The ledger can name a table that is deleted, not in the settings, or known only to an operator."""
        return tuple(table for table in tables if table in self._tables)

    def take(
        self, lock: Lock, locking: LockKinds, encryption: Encryption, others: Iterable[Encryption] = ()
    ) -> bool:
        """In Terraform's order. Safe to repeat. After False, `free` what was taken."""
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
                Table(self._dynamodb, table).put(self._item | {"Info": info}, "attribute_not_exists(LockID)")
        seen = self.look()
        return not seen.foreign and all(seen.tables.get(table) == lock for table in locking.tables)

    def free(self, lock: Lock) -> None:
        """Only this lock, even if another takes its place meanwhile."""
        try:
            self._free(lock, self.look())
        except ClientError as error:
            if refused_for_good(error) or error_code(error) in CONFLICTS:
                raise StillLocked(error, lock) from error
            raise

    def _free(self, lock: Lock, seen: CurrentLocks) -> None:
        for table in (table for table, found in seen.tables.items() if found.id == lock.id):
            with unless_overtaken():
                Table(self._dynamodb, table).delete(self._item, "Info = :ours", ours=seen.table_infos[table])
        if seen.file and seen.file.id == lock.id:
            conditionally(lambda: self._bucket.s3.delete_object(**self._file, IfMatch=str(seen.file_etag)))

    def set_digest(self, table: str, digest: str | None, *, replacing: str | None) -> None:
        """Leaves a digest that was written since `replacing` was read. None stands for no item."""
        item, digests = {"LockID": self.path + _DIGEST_SUFFIX}, Table(self._dynamodb, table)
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

    def _read_items(self, tables: Sequence[str]) -> list[tuple[str, Item]]:
        keys = [encoded({"LockID": self.path + suffix}) for suffix in ("", _DIGEST_SUFFIX)]
        unread, items = {table: {"Keys": keys, "ConsistentRead": True} for table in tables}, []
        with ignoring(NO_TABLE):
            while unread:  # DynamoDB raises if it could read nothing, so each round makes progress.
                answer = self._dynamodb.batch_get_item(RequestItems=unread)
                items += [(name, decoded(i)) for name, found in answer["Responses"].items() for i in found]
                unread = answer.get("UnprocessedKeys", {})
            return items
        if len(tables) > 1:  # Its refusal doesn't name the table.
            return [item for table in tables for item in self._read_items([table])]
        # Teams delete the table once they use lock files. That must not stop the guard.
        self._tables = [table for table in self._tables if table not in tables]
        return []


class TableLocks(NamedTuple):
    locks: list[tuple[str, Lock]]  # Each with its state's key.
    missing_tables: list[str]


def scan_tables(dynamodb: Any, names: Iterable[str], bucket: str) -> TableLocks:
    found, prefix = TableLocks([], []), f"{bucket}/"
    for table in (Table(dynamodb, name) for name in names):
        with ignoring(NO_TABLE):
            for item in table.scan("begins_with(LockID, :prefix) AND attribute_exists(Info)", prefix=prefix):
                found.locks.append((item["LockID"].removeprefix(prefix), parse_lock(str(item["Info"]))))
            continue
        found.missing_tables.append(table.name)
    return found
