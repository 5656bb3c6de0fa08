"""What the index may know of an object, and the terms under which it files one."""

import re
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from tfstate_guard.state.address import without_keys
from tfstate_guard.state.model import StateObject
from tfstate_guard.state.secrets import Secrets
from tfstate_guard.text import clipped

LINEAGE = "(lineage)"  # The type of the entry that stands for the state itself.
_ARN_UP_TO_NAME = re.compile(r"arn:(?:[^:]*:){4}(?:[^:/]*[:/](?=.))?")

Slot = tuple[str, str, str | None]  # A type, an address and a deposed key.


class Entry(Struct, frozen=True, omit_defaults=True, gc=False):
    type: str
    address: str = ""
    deposed: str | None = None
    id: str | None = None
    arn: str | None = None
    hidden: bool = False  # It has identifiers that must not leave the state.

    @property
    def slot(self) -> Slot:
        return self.type, self.address, self.deposed

    def without(self, secrets: Secrets) -> "Entry":
        if self.type != LINEAGE and secrets.shown_by(self.id):
            return replace(self, id=None, arn=None, hidden=True)
        return replace(self, arn=None, hidden=True) if secrets.shown_by(self.arn) else self

    def as_hidden_as(self, other: "Entry") -> "Entry":
        return replace(self, id=other.id and self.id, arn=other.arn and self.arn, hidden=True)

    def as_object(self) -> StateObject:
        return StateObject(self.address, self.deposed, self.type, self.id, self.arn, "", False, 0)


Entries = dict[Entry, list[str]]  # Each with its terms.


def entries_of(objects: Iterable[StateObject], lineage: str | None) -> Entries:
    entries = {Entry(LINEAGE, id=clipped(lineage)): [identifier_term(lineage)]} if lineage else {}
    for found in objects:
        entry = entry_of(found)
        entries[entry] = terms_of(entry, _name_terms(found))
    return entries


def entry_of(found: StateObject) -> Entry:
    shown, secrets = found.shown_id is not None, found.secrets
    # An ARN is longer than an id, so it can show what the id doesn't.
    arn = found.arn if shown and not secrets.shown_by(found.arn) else None
    secret_names = found.marked or any(map(secrets.shown_by, found.names))
    hidden = found.remote and bool(secret_names or (found.id and not shown) or found.arn != arn)
    names = clipped(found.address), clipped(found.deposed), clipped(found.id if shown else None), clipped(arn)
    return Entry(clipped(found.type), *names, hidden)


def slot_of(found: StateObject) -> Slot:
    return clipped(found.type), clipped(found.address), clipped(found.deposed)


def terms_of(entry: Entry, by_names: Iterable[str] = ()) -> list[str]:
    terms = [address_term(entry.address), *(identifier_term(name) for name in (entry.id, entry.arn) if name)]
    terms += [_hidden_term(entry.as_object())] if entry.hidden else by_names
    return list(dict.fromkeys(terms))


def terms_to_seek(found: StateObject) -> list[str]:
    """Under one of these is every entry that could be the same object. An address alone shows nothing."""
    identifiers = [identifier_term(name) for name in (found.id, found.arn) if name]
    return list(dict.fromkeys([*identifiers, *_name_terms(found), _hidden_term(found)]))


def identifier_term(identifier: str) -> str:
    """An ARN mostly ends with the id, so one term serves both."""
    identifier = clipped(identifier)
    start = _ARN_UP_TO_NAME.match(identifier)
    return f"id {identifier[start.end() if start else 0 :]}"


def address_term(address: str) -> str:
    return f"at {without_keys(clipped(address))}"


def _name_terms(found: StateObject) -> list[str]:
    return [f"name {found.family} {name}" for name in sorted(found.names)]


def _hidden_term(found: StateObject) -> str:
    return f"hidden {found.family}"
