"""What the index may know of an object, and the terms under which it files one."""

import re
from collections.abc import Iterable

from msgspec import Struct

from tfstate_guard.state.address import without_keys
from tfstate_guard.state.model import StateObject
from tfstate_guard.state.sensitive import reveals
from tfstate_guard.text import clipped

LINEAGE = "(lineage)"  # The type of the entry that stands for the state itself.
_ARN_UP_TO_NAME = re.compile(r"arn:(?:[^:]*:){4}(?:[^:/]*[:/](?=.))?")


class Entry(Struct, frozen=True, omit_defaults=True, gc=False):
    type: str
    address: str = ""
    deposed: str | None = None
    id: str | None = None
    arn: str | None = None
    hidden: bool = False  # It has identifiers that must not leave the state.

    def as_object(self) -> StateObject:
        return StateObject(self.address, self.deposed, self.type, self.id, self.arn, "", False, 0)


Entries = dict[Entry, list[str]]  # Each with its terms.


def entries_of(objects: Iterable[StateObject], lineage: str | None) -> Entries:
    entries = {Entry(LINEAGE, id=clipped(lineage)): [identifier_term(lineage)]} if lineage else {}
    for found in objects:
        entry, terms = entry_of(found), [address_term(found.address)]
        terms += (identifier_term(name) for name in (entry.id, entry.arn) if name)
        terms += [_hidden_term(found)] if entry.hidden else _name_terms(found)
        entries[entry] = list(dict.fromkeys(terms))
    return entries


def entry_of(found: StateObject) -> Entry:
    shown, secrets = found.shown_id is not None, found.secret_names
    # An ARN is longer than an id, so it can show what the id doesn't.
    arn = found.arn if shown and not (found.secret_arn or reveals(found.arn or "", secrets)) else None
    secret_names = found.marked or any(reveals(name, secrets) for name in found.names)
    hidden = found.remote and bool(secret_names or (found.id and not shown) or found.arn != arn)
    names = clipped(found.address), clipped(found.deposed), clipped(found.id if shown else None), clipped(arn)
    return Entry(clipped(found.type), *names, hidden)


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
