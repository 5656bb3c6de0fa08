"""The objects of a state in format 4. A chunk that an earlier state has too is not decoded again."""

from collections.abc import Iterable
from operator import attrgetter

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from tfstate_guard.catalogue.sameness import NAMES
from tfstate_guard.state import formats, hold_entry
from tfstate_guard.state.cutting import Piece
from tfstate_guard.state.model import Chunk, Details, Holder, StateObject
from tfstate_guard.state.refine import detached, has_secrets, holders_among, refined
from tfstate_guard.state.secret_values import SECRET_ATTRIBUTES
from tfstate_guard.state.secrets import Secrets

# A few bytes can ask for much memory. A real state of 200 MB stays well under each of these.
_MOST_OBJECTS, _MOST_ADDRESS_TEXT = 500_000, 100_000_000
_MODES = frozenset({"managed", "data", "ephemeral"})
DETAILED_TYPES = frozenset({*NAMES, *SECRET_ATTRIBUTES})  # These take a second pass.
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


def read_chunks(pieces: Iterable[Piece], secrets: Secrets) -> tuple[list[StateObject], list[Chunk]]:
    objects, chunks, address_text = list[StateObject](), list[Chunk](), 0
    for text, known in pieces:
        start = len(objects)
        if known is None:
            chunk = _decode(text, start, address_text, secrets)
        else:
            check_limits(start + len(known.objects), address_text + known.address_text)
            own = [replace(o, position=n, secrets=secrets) for n, o in enumerate(known.objects, start)]
            chunk = replace(known, text=text, objects=own)
        objects += chunk.objects
        address_text += chunk.address_text
        chunks.append(chunk)
    return objects, chunks


def _decode(text: Raw, start: int, earlier_text: int, secrets: Secrets) -> Chunk:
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
    objects, marks = formats.objects_in(resources, start, secrets)
    marked, holders = dict[int, Details](), list[Holder]()
    if marks or not DETAILED_TYPES.isdisjoint(map(_type, resources)):
        details = formats.details_of(detailed := _detailed.decode(array))
        objects, own = refined(objects, details), holders_among(objects, details)
        marked = {n: h.details for n, h in own.items() if formats.marks_any(h.details.sensitive_paths)}
        read = formats.data_sources_in(detailed)
        holders = [*own.values(), *(Holder(kind, detached(d)) for kind, d in read if has_secrets(kind, d))]
    return Chunk(text, objects, marked, holders, address_text, hold)
