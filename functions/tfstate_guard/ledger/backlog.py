"""The keys that the index lacked at the last sweep, so that `find` needn't list the bucket to learn it."""

from collections.abc import Callable

from tfstate_guard.ledger.items import Notes

_NOTE, _MOST = "unindexed", 100


class Backlog:
    def __init__(self, notes: Notes) -> None:
        self._notes = notes

    def keys(self) -> list[str] | None:
        """None if they were many, or no sweep has seen the whole bucket."""
        return self._notes.read(_NOTE, list[str])

    def note(self, found: list[str], listed: Callable[[str], bool], *, whole: bool) -> None:
        earlier = [] if whole else self.keys()
        keys = None if earlier is None else [key for key in earlier if not listed(key)] + found
        self._notes.write(_NOTE, keys if len(keys or ()) <= _MOST else None)
