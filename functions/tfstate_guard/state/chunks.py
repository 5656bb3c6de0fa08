"""The objects of a state in format 4. A chunk that an earlier state has too is not decoded again."""

from collections.abc import Iterable
from operator import attrgetter

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from tfstate_guard.catalogue.sameness import NAMES
from tfstate_guard.state import formats, hold_entry
from tfstate_guard.state.cutting import Piece
from tfstate_guard.state.model import Chunk, Details, StateObject
from tfstate_guard.state.refine import hiding, refined

# A few bytes can ask for much memory. A real state of 200 MB stays well under each of these.
_MOST_OBJECTS, _MOST_ADDRESS_TEXT = 500_000, 100_000_000
_MODES = frozenset({"managed", "data", "ephemeral"})
_mode, _type, _name = attrgetter("mode"), attrgetter("type"), attrgetter("name")

_outline = msgspec.json.Decoder(list[formats.Resource[formats.Instance]] | None)
_detailed = msgspec.json.Decoder(list[formats.Resource[formats.RawInstance]])


class CannotRead(Exception):
    """Its text is the cause."""


def check_limits(objects: int, address_text: int) -> None:
    if objects > _MOST_OBJECTS:
        raise CannotRead(f"it holds over {_MOST_OBJECTS:,} objects")
    if address_text > _MOST_ADDRESS_TEXT:
        raise CannotRead("its addresses are over 100 MB together")


def read_chunks(pieces: Iterable[Piece]) -> tuple[list[StateObject], list[Chunk]]:
    objects, chunks, address_text = list[StateObject](), list[Chunk](), 0
    for text, known in pieces:
        start = len(objects)
        if known is None:
            chunk = _decode(text, start, address_text)
        else:
            check_limits(start + len(known.objects), address_text + known.address_text)
            own = known.objects
            if own and own[0].position != start:
                own = [replace(found, position=position) for position, found in enumerate(own, start)]
            chunk = replace(known, text=text, objects=own)
        objects += chunk.objects
        address_text += chunk.address_text
        chunks.append(chunk)
    secret_names = {name for chunk in chunks for name in chunk.secret_names}
    return hiding(secret_names, objects) if secret_names else objects, chunks


def _decode(text: Raw, start: int, earlier_text: int) -> Chunk:
    array = b"".join((b"[", text, b"]")) if memoryview(text)[0] == ord("{") else text
    try:
        resources = _outline.decode(array) or []
    except msgspec.ValidationError as error:
        raise msgspec.ValidationError(str(error).replace("`$", "`$.resources")) from None
    if not _MODES.issuperset(map(_mode, resources)):
        raise CannotRead("a resource has a mode that the guard doesn't know")
    hold = None
    if hold_entry.NAME in map(_name, resources):
        entries = (found.attributes for r in resources if formats.is_hold(r) for found in r.instances or ())
        hold = next((hold_entry.entry_with_id(each and each.id) for each in entries), None)
        resources = [resource for resource in resources if not formats.is_hold(resource)]
    count, address_text = formats.extent(resources)
    check_limits(start + count, earlier_text + address_text)
    objects, marks = formats.objects_in(resources, start)
    marked, secret_names = dict[int, Details](), set[str]()
    if marks or not NAMES.keys().isdisjoint(map(_type, resources)):
        details = formats.details_of(_detailed.decode(array))
        objects = refined(objects, details, secret_names)
        marked = {
            n: _detached(each) for n, each in enumerate(details) if formats.marks_any(each.sensitive_paths)
        }
    return Chunk(text, objects, marked, secret_names, address_text, hold)


def _detached(details: Details) -> Details:
    """A slice would keep all that it was cut from in memory."""
    return Details(details.attributes.copy(), sensitive_paths=details.sensitive_paths.copy())
