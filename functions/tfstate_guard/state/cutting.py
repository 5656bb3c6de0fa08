"""Cutting a state's `resources` into chunks without parsing them, if it is indented as Terraform does it.

A line break is never inside a JSON string. So if the rest and each chunk then parse, the cuts were right.
"""

import re
import secrets
from collections.abc import Iterator, Sequence

import msgspec
from msgspec import Raw

from tfstate_guard.state.formats import Outline
from tfstate_guard.state.model import Chunk

_OPENING, _CLOSING, _GAP = b'\n  "resources": [\n    ', b"\n    }\n  ]", b",\n    "
_RESOURCE_END = re.compile(rb"\},\n    \{\n")
_CHUNK_BYTES = 24_000
_NAME_BYTES = 200  # A resource starts with its name. Hashing all of it would take as long as decoding it.
_STAND_IN = str(secrets.randbits(128)).encode()  # Shows that the array that was cut out is the state's own.

parse_outline = msgspec.json.Decoder(Outline).decode
Piece = tuple[Raw, Chunk | None]  # With a chunk at hand that has the same bytes.


class OtherLayout(Exception):
    pass


def cut(data: bytes, at_hand: Sequence[Chunk]) -> tuple[Outline, Iterator[Piece]]:
    start = data.find(_OPENING) + len(_OPENING)
    if start < len(_OPENING) or (closing := data.find(_CLOSING, max(start, data.rfind(b'"instances"')))) < 0:
        raise OtherLayout
    end = data.index(b"}", closing) + 1
    outline = parse_outline(data[:start] + _STAND_IN + data[end:])
    if bytes(outline.resources).translate(None, b" \n") != b"[%s]" % _STAND_IN:
        raise OtherLayout
    return outline, _pieces(data, start, end, at_hand)


def _pieces(data: bytes, start: int, end: int, at_hand: Sequence[Chunk]) -> Iterator[Piece]:
    view, by_name = memoryview(data), {bytes(memoryview(c.text)[:_NAME_BYTES]): c for c in at_hand}

    def known_at(place: int) -> Chunk | None:
        chunk = by_name.get(data[place : place + _NAME_BYTES])
        return chunk if chunk and data.startswith(chunk.text, place, end) else None

    def end_of_new(place: int) -> int:
        """Where a known chunk could follow, it must look at every resource."""
        for found in _RESOURCE_END.finditer(data, place if by_name else place + _CHUNK_BYTES, end):
            if (stop := found.start() + 1) - place > _CHUNK_BYTES or known_at(stop + len(_GAP)):
                return stop
        return end

    while True:
        stop = start + len(known.text) if (known := known_at(start)) else end_of_new(start)
        by_name.pop(data[start : start + _NAME_BYTES], None)  # A second copy is another chunk.
        yield Raw(view[start:stop]), known
        if stop == end:
            return
        if not data.startswith(_GAP + b"{", stop):
            raise OtherLayout
        start = stop + len(_GAP)
