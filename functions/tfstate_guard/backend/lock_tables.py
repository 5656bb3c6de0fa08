"""Reading a bucket's items in all its lock tables, so that a bad table harms only the keys that use it."""

import threading
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple

from botocore.exceptions import ClientError
from msgspec import Struct
from msgspec.structs import replace

from tfstate_guard.aws import (
    AWS_ERRORS,
    DENIED,
    by_kms,
    cause,
    denial,
    error_code,
    ignoring,
    refused_for_good,
)
from tfstate_guard.backend.lock import Lock, parse_lock
from tfstate_guard.backend.table_search import Found, TableSearch
from tfstate_guard.grouping import batched
from tfstate_guard.table import MOST_GETS, NO_TABLE, Item, Table, get_across

ANY_TABLE = "*"  # In the place of a name, if the tables can't be listed.
_RECALL_SECONDS = 300
# How long a table that refused is left alone, and how long one may fail before it counts as refusing.
_ASIDE_SECONDS, _PATIENCE_SECONDS, _TRIES = 60, 60, 5
_NOT_LISTED = "it is not in the setting `lock_tables`"

Unread = dict[str, str]  # By table, why it can't be read.
_Place = tuple[str, str]  # A table, and an item's name in it.
KeyLocks = list[tuple[str, Lock]]  # Each with its state's key.


class Reading(NamedTuple):
    items: list[tuple[str, Item]]  # Each with its table.
    unread: Unread
    absent: list[str]  # They don't exist, or have another key.


class _Trouble(Struct):
    """What a table has done since a read of it last succeeded."""

    failures: list[float] = []  # The times of its passing faults.
    is_aside: bool = False
    why: str | None = None  # It is set aside, unless it is absent.
    tried_at: float = 0


class LockTables:
    """As the guard's role has them. It can reach only the `named` tables, or any if none is named.

    `recall` and `keep` share the latest search between the functions.
    """

    def __init__(
        self,
        dynamodb: Any,
        bucket: str,
        named: Sequence[str] = (),
        recall: Callable[[], Found | None] = lambda: None,
        keep: Callable[[Found], object] = lambda _: None,
    ) -> None:
        self.dynamodb, self.named, self._prefix = dynamodb, tuple(named), f"{bucket}/"
        self._recall, self._keep, self._search = recall, keep, TableSearch(dynamodb)
        self._found, self._recalled_at, self._turn = Found(), 0.0, threading.RLock()
        self._fault: Exception | None = None
        self._troubles: dict[str, _Trouble] = {}

    def search(self, *, afresh: bool = False) -> None:
        with self._turn:
            found = self._search.run(afresh=afresh)
            if found.failure and not self.named:  # Those of earlier searches may still be read.
                earlier = self._recall() or self._found
                found = replace(earlier, time=found.time, failure=found.failure)
            is_news = afresh or not self._found.time or replace(self._found, time=found.time) != found
            self._found, self._recalled_at, self._fault = found, time.time(), None
            for trouble in list(self._troubles.values()):
                trouble.tried_at = 0
            if is_news and not self.named:
                self._keep(found)

    def search_since(self, moment: int) -> bool:
        """Makes sure of every table that existed by then. Returns whether that changed what it reads."""
        if self._covers(moment):
            return False
        before = self.readable(self.names())
        self._try_search()
        return not set(self.names()) <= set(before)

    def fault_since(self, moment: int) -> Exception | None:
        """The passing fault that hides a table which may have existed by then."""
        return None if self._covers(moment) else self._fault

    def names(self, used: Collection[str] = ()) -> list[str]:
        """`used` are those that one key was seen to use."""
        if self.named:
            return list(self.named)
        found = self._latest()
        return list(dict.fromkeys([*found.tables, *found.unknown, *used]))

    def readable(self, tables: Iterable[str]) -> list[str]:
        """Without those that refused, or proved absent, when they were last read."""
        return [table for table in tables if not self._trouble(table).is_aside]

    def out_of_reach(self) -> Unread:
        if self.named:
            return {table: _NOT_LISTED for table in self._found.tables if table not in self.named}
        return {ANY_TABLE: self._found.failure} if self._found.failure else {}

    def listing_failure(self) -> str | None:
        return self._latest().failure

    def unread(self, used: Collection[str] = ()) -> Unread:
        """Those that refused when they were last read."""
        return {table: why for table in self.names(used) if (why := self._trouble(table).why)}

    def missing(self) -> list[str]:
        """The named tables that don't exist, or have another key."""
        return self.read(self.named, [""]).absent

    def refusing(self) -> Unread:
        return self.read(self.names(), [""]).unread | ({} if self.named else self.out_of_reach())

    def read(self, tables: Sequence[str], names: Sequence[str], used: Collection[str] = ()) -> Reading:
        """The items `BUCKET/NAME`. A passing fault of a `used` table is always raised."""
        for trouble in (trouble for trouble in map(self._trouble, used) if trouble.failures):
            trouble.tried_at = 0
        wanted = [(table, name) for table in self._due(tables) for name in names]
        items = [item for batch in batched(wanted, MOST_GETS) for item in self._read_apart(batch, used)]
        aside = {table: trouble.why for table in tables if (trouble := self._trouble(table)).is_aside}
        unread = {table: why for table, why in aside.items() if why}
        return Reading(items, unread, [table for table in aside if table not in unread])

    def locks(self, keys: Sequence[str]) -> KeyLocks:
        """Those of `keys`, and all others too in a table that may be scanned."""
        items, by_key = list[tuple[str, Item]](), list[str]()
        for table in self._due(self.names()):
            if (scanned := self._scanned(table)) is None:
                by_key.append(table)
            items += ((table, item) for item in scanned or ())
        items += self.read(by_key, keys).items
        taken = (item for _, item in items if "Info" in item)
        return [(item["LockID"].removeprefix(self._prefix), parse_lock(str(item["Info"]))) for item in taken]

    def _covers(self, moment: int) -> bool:
        return self._found.time > moment + 1  # S3 and this clock count whole seconds.

    def _try_search(self) -> None:
        """After a passing fault the earlier search stands, with its own time, so the next loss asks again."""
        try:
            self.search()
        except AWS_ERRORS as error:
            self._fault = error

    def _trouble(self, table: str) -> _Trouble:
        return self._troubles.get(table) or _Trouble()

    def _due(self, tables: Iterable[str]) -> list[str]:
        return [table for table in tables if time.time() - self._trouble(table).tried_at > _ASIDE_SECONDS]

    def _may_scan(self, table: str) -> bool:
        """IAM can't confine a scan to one bucket's items."""
        return table in self.named

    def _scanned(self, table: str) -> list[Item] | None:
        where = "begins_with(LockID, :prefix) AND attribute_exists(Info)"
        try:
            scan = Table(self.dynamodb, table).scan
            return list(scan(where, prefix=self._prefix)) if self._may_scan(table) else None
        except ClientError:  # Reading by key may work, or else shows what is wrong.
            return None

    def _latest(self) -> Found:
        with self._turn:
            if time.time() - self._recalled_at > _RECALL_SECONDS:
                if (kept := self._recall()) is None:
                    self._try_search()
                else:
                    self._found = max(self._found, kept, key=lambda found: found.time)
                self._recalled_at = time.time()
            return self._found

    def _read_apart(self, wanted: Sequence[_Place], used: Collection[str]) -> list[tuple[str, Item]]:
        """One table fails a whole batch, and the error doesn't name it."""
        tables = self._due(dict.fromkeys(table for table, _ in wanted))
        try:
            items = self._read_batch([each for each in wanted if each[0] in tables])
        except ClientError as error:
            if len(tables) == 1:
                self._set_aside(tables[0], error, is_used=tables[0] in used)
                return []
            apart = ([each for each in wanted if each[0] == table] for table in tables)
            return [item for some in apart for item in self._read_apart(some, used)]
        for table in tables:
            self._troubles.pop(table, None)
        return items

    def _read_batch(self, wanted: list[_Place]) -> list[tuple[str, Item]]:
        keys = [(table, {"LockID": self._prefix + name}) for table, name in wanted]
        return get_across(self.dynamodb, keys, patient=False)  # Other keys must not wait for a busy table.

    def _set_aside(self, table: str, error: ClientError, *, is_used: bool) -> None:
        now, why, trouble = time.time(), None, self._troubles.setdefault(table, _Trouble())
        if refused_for_good(error) and by_kms(error):
            why = f"its KMS key is disabled, or refuses this role ({error_code(error)})"
        elif refused_for_good(error):
            why = denial(error)
        elif error_code(error) not in (NO_TABLE, "ValidationException"):
            trouble.failures.append(now)
            if is_used or len(trouble.failures) < _TRIES or now - trouble.failures[0] < _PATIENCE_SECONDS:
                raise error
            why = f"it keeps failing with {cause(error)}"
        trouble.why, trouble.tried_at, trouble.is_aside = why, now, True


class CallersLockTables(LockTables):
    """As a person has them, whom the guard's settings don't confine."""

    def names(self, used: Collection[str] = ()) -> list[str]:
        found = self._latest()
        return list(dict.fromkeys([*self.named, *found.tables, *found.unknown, *used]))

    def out_of_reach(self) -> Unread:
        return {}

    def _may_scan(self, table: str) -> bool:
        return True

    def _read_batch(self, wanted: list[_Place]) -> list[tuple[str, Item]]:
        """Terraform itself needs only GetItem, so that is all that many people have."""
        try:
            return super()._read_batch(wanted)
        except ClientError as error:
            if error_code(error) not in DENIED or len({table for table, _ in wanted}) > 1:
                raise
        gets = ((t, Table(self.dynamodb, t).get({"LockID": self._prefix + name})) for t, name in wanted)
        return [(table, item) for table, item in gets if item]

    def _latest(self) -> Found:
        """The guard's search adds the tables that the person may use, but not list or describe."""
        with self._turn:
            if not self._found.time:
                own, kept = self._search.run(), None
                with ignoring(*DENIED, NO_TABLE):
                    kept = self._recall()
                tables = own.tables + (kept.tables if kept else ())
                unknown = kept.unknown if kept else () if self.named else own.unknown
                self._found = Found(own.time, tables, unknown, own.failure)
            return self._found


def in_words(unread: Unread) -> list[str]:
    return [
        f"The lock tables can't be listed, since {why}."
        if table == ANY_TABLE
        else f"The table {table} can't be read, since {why}."
        for table, why in unread.items()
    ]
