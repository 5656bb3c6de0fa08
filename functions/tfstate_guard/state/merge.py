"""Putting single objects back into a newer state. Each keeps all its fields, whatever they are."""

import uuid
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Any, TypeGuard

import msgspec
from msgspec import Raw

from tfstate_guard.state.diff import Pair, diff
from tfstate_guard.state.hold_entry import is_entry
from tfstate_guard.state.identity import same_object
from tfstate_guard.state.model import Content, State, StateObject
from tfstate_guard.state.read import read_state
from tfstate_guard.state.retyping import retyped
from tfstate_guard.state.values import outputs_of

Fields = dict[str, Raw]
_PLACE = ("index_key", "deposed", "status", "dependencies", "create_before_destroy")  # The rest are values.


def mergeable(content: Content) -> TypeGuard[State]:
    return isinstance(content, State) and content.format == 4


def fitting(lost: Iterable[StateObject], tracked: Iterable[StateObject]) -> list[StateObject]:
    """Those whose address is free. What took an address stays."""
    taken, free = {o.slot for o in tracked}, []
    for each in lost:
        if (slot := each.slot) not in taken:
            taken.add(slot)
            free.append(each)
    return free


def tracked_as(lost: Sequence[StateObject], tracked: Iterable[StateObject]) -> dict[StateObject, str]:
    """Those that may well be tracked, with the address. As a second entry, one would be destroyed."""
    by_id = {(o.provider, o.family, o.id): o for o in tracked if o.provider and o.id and o.remote}
    twins = ((was, by_id.get((was.provider, was.family, was.id or ""))) for was in lost)
    return {was: now.address for was, now in twins if now and was.arn == now.arn and same_object(was, now)}


def imported_twice(leaving: list[StateObject], state: State) -> dict[StateObject, str]:
    """Those that the state also tracks at another address, with that. Nobody may destroy them."""
    gone = set(leaving)
    rest = [o for o in state.objects if o not in gone]
    pairs = (*diff(leaving, rest).moved, *retyped(leaving, state, state).perhaps.items())
    return {was: now.address for was, now in pairs} | tracked_as(leaving, rest)


def merge(
    into: State, sources: Iterable[tuple[State, Sequence[StateObject]]], *, with_outputs: bool = False
) -> bytes:
    """Each source comes with those of its objects that are to go back. All are in format 4, and all fit."""
    draft = Draft(into)
    for source, objects in sources:
        draft.add(source, objects)
        # An empty upload loses the outputs too, and other states read them.
        if with_outputs or (into.empty and not draft.outputs):
            draft.outputs = outputs_of(source) | draft.outputs
    return draft.encode()


class Draft:
    """A state of format 4 being changed. `remove` and `overwrite` take objects that it began with."""

    def __init__(self, state: State, **fields: object) -> None:
        own, resources = _open(state)
        self._fields = own | fields
        self.outputs, self._new_numbers = outputs_of(state), count(-1, -1)
        self._blocks = [(resource, dict(enumerate(_instances(resource)))) for resource in resources]
        managed = (instances for resource, instances in self._blocks if _field(resource, "mode") == "managed")
        self._places = [(instances, number) for instances in managed for number in instances]

    def remove(self, objects: Iterable[StateObject]) -> None:
        emptied = set()
        for found in objects:
            instances, number = self._places[found.position]
            del instances[number]
            emptied.add(id(instances))
        self._blocks = [block for block in self._blocks if block[1] or id(block[1]) not in emptied]

    def add(self, source: State, objects: Iterable[StateObject], deposed: str | None = None) -> None:
        """With a `deposed` key, they stand beside whatever has their address."""
        by_name = {_name(resource): instances for resource, instances in self._blocks}
        positions, numbers = {o.position for o in objects}, self._new_numbers
        for position, (resource, instance) in enumerate(_managed(_open(source)[1])):
            if position in positions:
                if (name := _name(resource)) not in by_name:
                    self._blocks.append((resource, by_name.setdefault(name, {})))
                fields = (
                    msgspec.json.decode(instance, type=Fields) | {"deposed": deposed} if deposed else None
                )
                by_name[name][next(numbers)] = Raw(msgspec.json.encode(fields)) if fields else instance

    def overwrite(self, source: State, pairs: Iterable[Pair]) -> None:
        """Each pair has an object of the source, and the one that is to get its values."""
        earlier = [instance for _, instance in _managed(_open(source)[1])]
        for was, now in pairs:
            instances, number = self._places[now.position]
            old, new = (
                msgspec.json.decode(raw, type=Fields) for raw in (earlier[was.position], instances[number])
            )
            place = {name: value for name, value in new.items() if name in _PLACE}
            values = {name: value for name, value in old.items() if name not in _PLACE}
            instances[number] = Raw(msgspec.json.encode(place | values))

    def encode(self) -> bytes:
        resources = [resource | {"instances": [*instances.values()]} for resource, instances in self._blocks]
        outputs = {"outputs": self.outputs} if self.outputs else {}
        return (
            msgspec.json.format(msgspec.json.encode(self._fields | outputs | {"resources": resources}))
            + b"\n"
        )


def blank(like: State, **fields: object) -> State:
    """The same state with no resources, and these fields."""
    emptied = read_state(msgspec.json.encode(_open(like)[0] | fields | {"resources": []}))
    assert isinstance(emptied, State)  # noqa: S101
    return emptied


def state_apart(like: State) -> Draft:
    """For what is set aside. With a lineage of its own, Terraform refuses to push it over the real state."""
    return Draft(blank(like, lineage=str(uuid.uuid4()), serial=1, outputs={}, check_results=None))


def _open(state: State) -> tuple[Fields, list[Fields]]:
    document = msgspec.json.decode(state.data, type=Fields)
    resources = _field(document, "resources", list[Fields] | None) or []
    parts = "mode", "module", "type", "name"
    return document, [each for each in resources if not is_entry(*(_field(each, part) for part in parts))]


def _managed(resources: list[Fields]) -> Iterator[tuple[Fields, Raw]]:
    """In the order of `StateObject.position`."""
    for resource in resources:
        if _field(resource, "mode") == "managed":
            yield from ((resource, instance) for instance in _instances(resource))


def _instances(resource: Fields) -> list[Raw]:
    return _field(resource, "instances", list[Raw] | None) or []


def _name(resource: Fields) -> tuple[str, ...]:
    return tuple(_field(resource, part) or "" for part in ("module", "mode", "type", "name"))


def _field(fields: Fields, name: str, kind: Any = Any) -> Any:
    return msgspec.json.decode(fields.get(name, b"null"), type=kind)
