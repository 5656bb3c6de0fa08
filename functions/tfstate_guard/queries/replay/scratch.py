"""What a long command remembers on disk: listings and hashes, and never anything from inside a state."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from tfstate_guard.errors import UserError

_ROWS_AT_ONCE = 100


class Scratch:
    """A database that SQLite deletes by itself. Any thread may use it."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False, isolation_level=None)
        self._database.execute("PRAGMA journal_mode = OFF")
        self._turn = threading.RLock()

    def close(self) -> None:
        with self._turn:
            self._database.close()

    def run(self, statement: str, *values: object) -> list[Any]:
        with self._using():
            return self._database.execute(statement, values).fetchall()

    def run_each(self, statement: str, rows: Iterable[tuple[object, ...]]) -> None:
        with self._using():
            self._database.executemany(statement, rows)

    def stream(self, query: str, *values: object) -> Iterator[Any]:
        with self._using():
            cursor = self._database.execute(query, values)
        while True:
            with self._using():
                rows = cursor.fetchmany(_ROWS_AT_ONCE)
            if not rows:
                return
            yield from rows

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            with self._turn:
                yield
        except sqlite3.OperationalError as error:
            raise UserError(
                f"Can't use a temporary file: {error}. Point TMPDIR at a folder with room."
            ) from None
