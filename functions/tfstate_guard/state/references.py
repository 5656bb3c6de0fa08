"""Surviving objects that still hold the id or ARN of a destroyed one. One pass over the state."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec

from tfstate_guard.catalogue.attributes import fields_in
from tfstate_guard.catalogue.mirrors import kept_by_aws, manager_of
from tfstate_guard.state.identity import GENERATED_ID
from tfstate_guard.state.model import Details, State, StateObject
from tfstate_guard.state.read import read_details

# Policies are JSON inside a string, so an identifier ends at any of these.
_SEPARATORS = bytes.maketrans(b'"\\,[]{}=', b" " * 8)
_LABELS = frozenset({"id", "arn", "name", "description", "tags", "tags_all"})
_DEEPEST = 50


class Reference(NamedTuple):
    holder: StateObject
    path: str
    target: StateObject


def references_to(targets: Sequence[StateObject], before: State, after: State) -> list[Reference]:
    """`targets` departed between the two states, so every reference to one dangles anew."""
    wanted = {name: target for target in targets for name in _names(target)}
    for survivor in after.objects if wanted else ():
        for name in _names(survivor):  # Some types take their parent's id.
            wanted.pop(name, None)
    if not wanted:
        return []
    found = []
    for holder, details in zip(after.objects, read_details(after), strict=True):
        live = holder.remote and not holder.deposed
        if live and not wanted.keys().isdisjoint(_words(bytes(details.attributes))):
            found += [
                # The keys of a sensitive map are sensitive too.
                Reference(holder, _root(path) if _marked(details, path) else path, wanted[word])
                for path, text in _texts(_decoded(details))
                for word in dict.fromkeys(_words(text.encode()))
                if word in wanted
            ]
    found = [r for r in found if not kept_by_aws(r.holder.type, _root(r.path))]
    unlinked = _unlinked(before, after, found) if found else set()
    copies = _copies(after, found) if found else set()
    return [r for r in found if (r.holder, r.target) not in unlinked and r not in copies]


def _root(path: str) -> str:
    return path.partition(".")[0].partition("[")[0]


def _marked(details: Details, path: str) -> bool:
    return msgspec.json.encode(_root(path)) in bytes(details.sensitive_paths)


def _copies(after: State, found: list[Reference]) -> set[Reference]:
    """Where a resource of its own manages the attribute, only what that one says counts."""
    managers = {r: manager_of(r.holder.type, _root(r.path)) for r in found}
    types, named = set(managers.values()), set[tuple[str, bytes]]()
    for each, details in zip(after.objects, read_details(after), strict=True):
        if each.type in types:
            named.update((each.type, word) for word in _words(bytes(details.attributes)))
    return {r for r, kind in managers.items() if any((kind, name) in named for name in _called(r.holder))}


def _unlinked(before: State, after: State, found: list[Reference]) -> set[tuple[StateObject, StateObject]]:
    """An apply leaves computed attributes stale: a table still lists the `aws_route` that it just lost.

    So a pair doesn't count if an object that departed had named both.
    """
    holders = {name: r.holder for r in found for name in _called(r.holder)}
    targets = {name: r.target for r in found for name in _names(r.target)}
    surviving = {(o.type, o.id, o.arn) for o in after.objects}
    pairs = set()
    for link, details in zip(before.objects, read_details(before), strict=True):
        if (link.type, link.id, link.arn) not in surviving:
            texts = (text for _, text in _texts(_decoded(details)))
            words = {word for text in texts for word in _words(text.encode())}
            linked = [targets[word] for word in words if word in targets]
            words.add((link.id or "").encode())  # A topic's policy names the topic only there.
            pairs |= {(holders[word], target) for word in words if word in holders for target in linked}
    return pairs


def _called(holder: StateObject) -> list[bytes]:
    return [*_names(holder), (holder.id or "").encode()]


def _names(found: StateObject) -> list[bytes]:
    """Only what no other thing can be called: a role and a function often share a name."""
    names = [found.id] if found.remote and found.id and GENERATED_ID.fullmatch(found.id) else []
    if found.remote and found.arn:
        names += [found.arn, f"{found.arn}/*", f"{found.arn}:*"]
    return [name.encode() for name in names]


def _words(text: bytes) -> list[bytes]:
    return text.translate(_SEPARATORS).split()


def _decoded(details: Details) -> dict[str, Any]:
    attributes = fields_in(details.attributes)
    return {name: value for name, value in attributes.items() if name.partition(".")[0] not in _LABELS}


def _texts(value: Any, path: str = "", depth: int = 0) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield path.removeprefix("."), value
    elif isinstance(value, dict) and depth < _DEEPEST:
        for name, inner in value.items():
            yield from _texts(inner, f"{path}.{name}", depth + 1)
    elif isinstance(value, list) and depth < _DEEPEST:
        for index, inner in enumerate(value):
            yield from _texts(inner, f"{path}[{index}]", depth + 1)
