"""When two entries are the same object, and finding the few that could be among however many."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from tfstate_guard.catalogue.sameness import NAMED_ONCE_PER_PROVIDER
from tfstate_guard.state.model import StateObject

# Ids that a cloud hands out, or that spell out their account: no two things share one.
GENERATED_ID = re.compile(
    r"[a-z]+(-[a-z]+)?-([0-9a-f]{17}|[0-9a-f]{8})"
    r"|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|(arn:|/subscriptions/|projects/|https://sqs\.).+"
)
_MADE_UP = re.compile(r"[0-9]{18}[0-9a-f]{8}$")  # By the provider, from the time and a counter.
_SERIAL = re.compile(r"[0-9]{7,}|(?=[A-Z]*[0-9])[A-Z0-9]{7,}")
_LONG_WORD, _RUN = re.compile(r"[a-zA-Z0-9]{12,}"), re.compile(r"[a-z]+|[A-Z]+|[0-9]+")


class AccountRegion(NamedTuple):
    """An account and a region. Either is empty where it isn't known."""

    account: str = ""
    region: str = ""

    def conflicts_with(self, other: "AccountRegion") -> bool:
        return any(mine and theirs and mine != theirs for mine, theirs in zip(self, other, strict=True))


def place_in(arn: str | None) -> AccountRegion:
    parts = (arn or "").split(":", 5)
    return AccountRegion(account=parts[4], region=parts[3]) if len(parts) == 6 else AccountRegion()


def place_of(found: StateObject) -> AccountRegion:
    return place_in(found.arn) if found.arn else AccountRegion(*found.place or ())


def same_object(old: StateObject, new: StateObject) -> bool:
    if old.type != new.type and old.family != new.family:
        return False
    if old.arn and old.arn == new.arn:
        return True
    if old.names and new.names:
        # What it is known by can also change in place.
        kept_its_id = old.id and old.id == new.id and (old.address == new.address or _MADE_UP.search(old.id))
        alike = bool(kept_its_id) or not old.names.isdisjoint(new.names)
    elif old.id and new.id:
        alike = old.id == new.id
    else:
        return old.address == new.address and not (old.arn and new.arn)
    return alike and not place_of(old).conflicts_with(place_of(new))


def surely_one_object(one: StateObject, other: StateObject) -> bool:
    """Of two entries in one state. With a mere name, they can be twins in two clusters or accounts."""
    if not same_object(one, other):
        return False
    # OpenTofu names no provider for a resource whose instances each have their own.
    one_provider = bool(one.provider) and one.provider == other.provider
    if not one.names.isdisjoint(other.names):
        return one_provider
    global_name = bool(one_provider and one.id and one.type.startswith(NAMED_ONCE_PER_PROVIDER))
    return one.id == other.id and one.arn == other.arn and (global_name or has_unique_name(one))


def has_unique_name(found: StateObject) -> bool:
    """Whether an object of the same id in another state must be this one."""
    return bool(found.arn or (found.id and GENERATED_ID.fullmatch(found.id)))


def looks_random(id: str) -> bool:
    """As a service makes ids, and people seldom make names."""
    words = (word for word in _LONG_WORD.findall(id) if not word.isalpha())
    jumbled = any(len(word) >= 20 or len(_RUN.findall(word)) >= 5 for word in words)
    return jumbled or bool(_SERIAL.fullmatch(id) or GENERATED_ID.fullmatch(id))


def is_telling(found: StateObject) -> bool:
    """Whether its id in another state shows a move beyond doubt. A mere name can be a namesake's."""
    return has_unique_name(found) or looks_random(found.id or "")


Clue = tuple[str, str]


def filed_under(found: StateObject) -> list[Clue]:
    return [*_identifiers(found), ("at" if found.id else "nameless at", found.address)]


def sought_under(found: StateObject) -> list[Clue]:
    """An address tells only where one of the two has no id."""
    by_address = [("nameless at", found.address), *([] if found.id else [("at", found.address)])]
    return [*_identifiers(found), *by_address]


def across_types(found: StateObject) -> list[Clue]:
    """What an entry of another type shares with it, if it is the same object. See `state.retyping`."""
    names = dict.fromkeys((found.id, found.arn)) if found.remote else ()
    return [(provider_of(found), name) for name in names if name]


def provider_of(found: StateObject) -> str:
    """By its type, since its address changes with the registry, the alias and the state's format."""
    return found.type.partition("_")[0]


def _identifiers(found: StateObject) -> list[Clue]:
    return [(found.family, name) for name in dict.fromkeys((found.id, found.arn, *found.names)) if name]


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
