"""Every lock that the lock tables hold for one bucket."""

from collections.abc import Iterable
from typing import NamedTuple

from tfstate_guard.aws import ignoring
from tfstate_guard.backend.lock import Lock, parse_lock
from tfstate_guard.table import NO_TABLE, Table


class TableLocks(NamedTuple):
    locks: list[tuple[str, Lock]]  # Each with its state's key.
    missing_tables: list[str]


def scan_tables(tables: Iterable[Table], bucket: str) -> TableLocks:
    found, prefix = TableLocks([], []), f"{bucket}/"
    for table in tables:
        with ignoring(NO_TABLE):
            for item in table.scan("begins_with(LockID, :prefix) AND attribute_exists(Info)", prefix=prefix):
                found.locks.append((item["LockID"].removeprefix(prefix), parse_lock(str(item["Info"]))))
            continue
        found.missing_tables.append(table.name)
    return found
