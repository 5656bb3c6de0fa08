"""What a long command remembers on disk, so that its memory doesn't grow with the bucket."""

import hashlib
import secrets
import sqlite3
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakValueDictionary

from tfstate_guard_cli.common.terminal import UserError

_KEPT_BYTES = 1024**3
_ROWS_AT_ONCE = 100


class Scratch:
    """A database that SQLite deletes by itself. Any thread may use it."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False, isolation_level=None)
        self._database.executescript(
            "PRAGMA journal_mode = OFF; CREATE TABLE kept (name TEXT UNIQUE, sealed BLOB)"
        )
        self._turn = threading.RLock()
        self._making: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._secret, self._kept_bytes = secrets.token_bytes(32), 0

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

    def once(self, name: str, make: Callable[[], bytes]) -> bytes:
        """What `make` gave for this name, to whichever thread came first. The oldest is dropped first."""
        with self._turn:
            making = self._making.setdefault(name, threading.Lock())
        with making:
            for (sealed,) in self.run("SELECT sealed FROM kept WHERE name = ?", name):
                return zlib.decompress(self._mask(sealed[:16], sealed[16:]))
            data, nonce = make(), secrets.token_bytes(16)
            self._keep(name, nonce + self._mask(nonce, zlib.compress(data, 1)))
            return data

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            with self._turn:
                yield
        except sqlite3.OperationalError as error:
            raise UserError(
                f"Can't use a temporary file: {error}. Point TMPDIR at a folder with room."
            ) from None

    def _keep(self, name: str, sealed: bytes) -> None:
        with self._turn:
            self.run("INSERT INTO kept VALUES (?, ?)", name, sealed)
            self._kept_bytes += len(sealed)
            while self._kept_bytes > _KEPT_BYTES:
                [(oldest, size)] = self.run("SELECT rowid, length(sealed) FROM kept ORDER BY rowid LIMIT 1")
                self.run("DELETE FROM kept WHERE rowid = ?", oldest)
                self._kept_bytes -= size

    def _mask(self, nonce: bytes, data: bytes) -> bytes:
        """States hold secrets. SHAKE serves as a stream cipher, whose key never leaves this process."""
        keystream = hashlib.shake_256(self._secret + nonce).digest(len(data))
        return (int.from_bytes(data) ^ int.from_bytes(keystream)).to_bytes(len(data))
