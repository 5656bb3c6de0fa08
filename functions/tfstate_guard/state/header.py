"""A state's serial and lineage, in its bytes."""

import re
from typing import NamedTuple

import msgspec

from tfstate_guard.json_data import from_json
from tfstate_guard.state.formats import Header

# Terraform writes both fields first.
HEADER_BYTES = 2048
# Terraform's serial is a uint64. One past this is nonsense, and must not push a restore's serial over.
SERIAL_LIMIT = 2**63

_SERIAL = re.compile(rb'"serial"\s*:\s*(\d{1,20}|null)')
_LINEAGE = re.compile(rb'"lineage"\s*:\s*"([ !#-~]+)"')


class StateHeader(NamedTuple):
    serial: int | None
    lineage: str | None


def glimpse(data: bytes) -> StateHeader:
    """What the first bytes show, even if the rest is cut off or was never downloaded."""
    start = data[:HEADER_BYTES].replace(b"\0", b"")  # A restore must pass a UTF-16 copy's serial too.
    serial, lineage = _SERIAL.search(start), _LINEAGE.search(start)
    return StateHeader(
        int(serial[1]) if serial and serial[1].isdigit() else None,
        lineage[1].decode() if lineage else None,
    )


def with_serial(data: bytes, serial: int) -> list[bytes | memoryview]:
    """The same state, byte for byte, but for its serial. It comes in pieces, to spare a copy."""
    view, number, old = memoryview(data), str(serial).encode(), _serial_in(data)
    if old == serial:
        return [data]
    # Attributes can be called "serial" too. Terraform puts its own first, and sorted keys put it last.
    spans = [found.span(1) for found in _SERIAL.finditer(data) if found[1] == msgspec.json.encode(old)]
    for start, end in spans[:1] + spans[1:][-1:]:
        # Only the state's own serial can be followed by the closing brace.
        if len(spans) == 1 and end <= HEADER_BYTES and _serial_in(data[:end] + b"}") is not None:
            return [view[:start], number, view[end:]]
        if _serial_in(changed := b"".join((view[:start], number, view[end:]))) == serial:
            return [changed]
    end = data.rindex(b"}")  # Of two fields with one name, the last counts.
    return [view[:end], b', "serial": ', number, view[end:]]


def _serial_in(data: bytes) -> int | None:
    return (from_json(data, Header) or Header()).serial
