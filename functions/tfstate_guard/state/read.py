"""Bytes to content. "Terraform refuses this" and "the guard can't tell" stay separate outcomes."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from operator import attrgetter

import msgspec

from tfstate_guard.json_data import BAD_JSON
from tfstate_guard.state import formats
from tfstate_guard.state.chunks import DETAILED_TYPES, CannotRead, check_limits, read_chunks
from tfstate_guard.state.cutting import OtherLayout, Piece, cut, parse_outline
from tfstate_guard.state.model import (
    Absent,
    Content,
    Details,
    Encrypted,
    Holder,
    NotAState,
    State,
    Unreadable,
)
from tfstate_guard.state.refine import holders_among, refined
from tfstate_guard.state.secret_values import secret_values
from tfstate_guard.state.secrets import Secrets

SIZE_LIMIT = 200 * 1024 * 1024
TOO_LARGE = Unreadable("it is over the limit of 200 MB")
NEWEST_FORMAT = 4
_MOST_VALUES = 12_000_000  # A real state of 200 MB stays well under this.
_LONGEST_BLANK, _SPACING = 100, b" \t\r\n\0\xef\xbb\xbf\xff\xfe"  # With byte order marks, and UTF-16's zeros.
_SAMPLE_STEP = 1009

_detailed = msgspec.json.Decoder(formats.Detailed)
_header = msgspec.json.Decoder(formats.Header)
_versioned = msgspec.json.Decoder(formats.Versioned)
# Terraform leaves attributes to the provider, and takes a null instance for an empty one.
_TERRAFORM_ACCEPTS = re.compile(r"\.(sensitive_)?attributes(\.id|\.arn)?`$|got `null` - at .*\.instances\[")


def read_state(data: bytes, like: State | None = None) -> Content:
    """A cause never quotes the bytes, which may hold secrets. `like` only saves time, if it is similar."""
    if not data:
        return Absent.ZERO_BYTES
    if len(data) < _LONGEST_BLANK and data.translate(None, _SPACING) in (b"", b"{}"):
        return NotAState("it is blank, or only `{}`", blank=True)
    if _too_dense(data):
        return Unreadable(f"it holds over {_MOST_VALUES:,} values")
    try:
        with suppress(OtherLayout, CannotRead, *BAD_JSON):  # Only the parser may refuse a state.
            return _content(data, *cut(data, like.chunks if like else ()))
        document = parse_outline(data)
        return _content(data, document, [(document.resources, None)])
    except BAD_JSON as error:
        return _refused(data, error)
    except CannotRead as cause:
        return Unreadable(str(cause))


def read_details(state: State) -> list[Details]:
    """Every object's attributes, by position. It takes a second pass."""
    return formats.details_in(_detailed.decode(state.data))


def _content(data: bytes, document: formats.Outline, pieces: Iterable[Piece]) -> Content:
    if other := _other_than_plain_state(document):
        return other
    header = document.version or 0, document.lineage or None, document.serial or 0
    # Each object refers to the secrets, so their sources are filled in afterwards. None leads back to one.
    holders, ids = list[Holder](), list[str | None]()
    outputs = [each.outputs.copy() for each in (document, *(document.modules or ())) if each]
    secrets = Secrets(partial(secret_values, holders, outputs, ids))
    objects, chunks = read_chunks(pieces, secrets)
    if document.version == NEWEST_FORMAT:
        holders += (holder for chunk in chunks for holder in chunk.holders)
        ids += map(attrgetter("id"), objects)
        return State(*header, objects, data, document.outputs, chunks, secrets)
    check_limits(*formats.legacy_extent(document))
    objects = formats.legacy_objects(document, secrets)
    if any(found.type in DETAILED_TYPES for found in objects):
        details = formats.details_in(_detailed.decode(data))
        objects = refined(objects, details)
        holders += holders_among(objects, details).values()
    ids += map(attrgetter("id"), objects)
    return State(*header, objects, data, secrets=secrets)


def _too_dense(data: bytes) -> bool:
    """A full count would take a third of the time of reading, so a sample comes first."""
    if len(data) < 2 * _MOST_VALUES:
        return False
    estimate = data[::_SAMPLE_STEP].count(b",") * _SAMPLE_STEP
    return estimate > _MOST_VALUES / 2 and data.count(b",") > _MOST_VALUES


def _other_than_plain_state(header: formats.Header) -> Encrypted | NotAState | Unreadable | None:
    if header.encrypted_data is not None:
        return Encrypted(header.lineage or None, header.serial or 0, len(header.encrypted_data))
    if header.version is None and header.format_version is not None:
        return NotAState("it is the output of `terraform show -json`; `terraform state pull` gives a state")
    if not header.version:
        return NotAState('it is JSON, but has no state format in "version"')
    if header.version > NEWEST_FORMAT:
        return _newer(header.version)
    return None


def _refused(data: bytes, error: Exception) -> Content:
    if (encoding := json.detect_encoding(data)) != "utf-8":
        saved_as = "with a byte order mark" if encoding == "utf-8-sig" else f"as {encoding.upper()}"
        return NotAState(f"it is saved {saved_as}, which Terraform refuses")
    if isinstance(error, msgspec.ValidationError):
        return _misshapen(data, error)
    # Go reads bad UTF-8 and lone surrogates, which msgspec doesn't. A restore needs a second opinion.
    try:
        json.loads(data.decode(errors="replace"), parse_constant=int, object_pairs_hook=len)
    except ValueError:
        return NotAState(f"it is not valid JSON: {error}")
    except RecursionError:
        return Unreadable("it is nested too deeply")
    return Unreadable("it holds text that is not valid Unicode")


def _misshapen(data: bytes, error: msgspec.ValidationError) -> Content:
    refusal = NotAState(f"it is not laid out as a state: {error}")
    try:
        version = _versioned.decode(data).version or 0
        if version > NEWEST_FORMAT:  # It may be laid out in any way.
            return _newer(version)
        other = _other_than_plain_state(_header.decode(data))
    except BAD_JSON:
        return refusal
    return other or (Unreadable(refusal.cause) if _TERRAFORM_ACCEPTS.search(str(error)) else refusal)


def _newer(version: int) -> Unreadable:
    return Unreadable(f"its format, {version}, is newer than the guard knows")
