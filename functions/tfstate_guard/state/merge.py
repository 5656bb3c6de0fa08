"""Putting single objects back into a newer state. Each keeps all its fields, whatever they are."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeGuard

import msgspec
from msgspec import Raw

from tfstate_guard.state.identity import same_object
from tfstate_guard.state.model import Content, State, StateObject

Fields = dict[str, Raw]


def mergeable(content: Content) -> TypeGuard[State]:
    return isinstance(content, State) and content.format == 4


def fitting(lost: Iterable[StateObject], tracked: Iterable[StateObject]) -> list[StateObject]:
    """Those whose address is free. What took an address stays."""
    taken, free = {(o.address, o.deposed) for o in tracked}, []
    for each in lost:
        if (slot := (each.address, each.deposed)) not in taken:
            taken.add(slot)
            free.append(each)
    return free


def tracked_as(lost: Sequence[StateObject], tracked: Iterable[StateObject]) -> dict[StateObject, str]:
    """Those that may well be tracked, with the address. As a second entry, one would be destroyed."""
    by_id = {(o.provider, o.family, o.id): o for o in tracked if o.provider and o.id and o.remote}
    twins = ((was, by_id.get((was.provider, was.family, was.id or ""))) for was in lost)
    return {was: now.address for was, now in twins if now and was.arn == now.arn and same_object(was, now)}


def merge(into: State, sources: Iterable[tuple[State, Sequence[StateObject]]]) -> bytes:
    """Each source comes with those of its objects that are to go back. All are in format 4, and all fit."""
    document, resources = _open(into)
    blocks = [(resource, _instances(resource)) for resource in resources]
    by_name = {_name(resource): instances for resource, instances in blocks}
    for source, objects in sources:
        source_document, source_resources = _open(source)
        positions = {o.position for o in objects}
        for position, (resource, instance) in enumerate(_managed(source_resources)):
            if position in positions:
                if (name := _name(resource)) not in by_name:
                    blocks.append((resource, by_name.setdefault(name, [])))
                by_name[name].append(instance)
        # An empty upload loses the outputs too, and other states read them.
        if into.empty and "outputs" in source_document and not _field(document, "outputs"):
            document["outputs"] = source_document["outputs"]
    merged = document | {"resources": [resource | {"instances": instances} for resource, instances in blocks]}
    return msgspec.json.format(msgspec.json.encode(merged), indent=2) + b"\n"


def _open(state: State) -> tuple[Fields, list[Fields]]:
    document = msgspec.json.decode(state.data, type=Fields)
    return document, _field(document, "resources", list[Fields] | None) or []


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
