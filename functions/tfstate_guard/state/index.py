"""Finding the few objects that could be the same as given ones, among however many."""

from collections import defaultdict
from collections.abc import Iterable

from tfstate_guard.state.model import StateObject

Clue = tuple[str, str]


def filed_under(found: StateObject) -> list[Clue]:
    return [*_identifiers(found), ("at" if found.id else "nameless at", found.address)]


def sought_under(found: StateObject) -> list[Clue]:
    """An address tells only where one of the two has no id."""
    by_address = [("nameless at", found.address), *([] if found.id else [("at", found.address)])]
    return [*_identifiers(found), *by_address]


def _identifiers(found: StateObject) -> list[Clue]:
    return [(found.type, name) for name in dict.fromkeys((found.id, found.arn)) if name]


class ObjectIndex:
    def __init__(self, objects: Iterable[StateObject]) -> None:
        self._by_clue: dict[Clue, list[StateObject]] = defaultdict(list)
        self.add(objects)

    def add(self, objects: Iterable[StateObject]) -> None:
        for found in objects:
            for clue in filed_under(found):
                self._by_clue[clue].append(found)

    def like(self, objects: Iterable[StateObject]) -> list[StateObject]:
        clues = dict.fromkeys(clue for found in objects for clue in sought_under(found))
        return list(dict.fromkeys(o for clue in clues for o in self._by_clue.get(clue, ())))
