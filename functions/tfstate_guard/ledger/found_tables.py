"""The lock tables that the guard last found, for its other functions and for the commands."""

import msgspec

from tfstate_guard.backend.table_search import Found
from tfstate_guard.ledger.items import Notes

_NOTE = "lock-tables"


class FoundTables:
    def __init__(self, notes: Notes) -> None:
        self._notes = notes

    def get(self) -> Found | None:
        return msgspec.json.decode(self._notes.get(_NOTE) or "null", type=Found | None)

    def set(self, found: Found) -> None:
        self._notes.set(_NOTE, msgspec.json.encode(found).decode())
