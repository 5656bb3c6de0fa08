"""One object under two types of a provider, as after `moved`, or `removed` and `import`.

An equal id is not enough: a child often takes its parent's, and names and small numbers meet by chance. So
the types' names and both entries' attributes are weighed too.
"""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from tfstate_guard.catalogue import entry_for
from tfstate_guard.catalogue.attributes import fields_in
from tfstate_guard.state.identity import GENERATED_ID, Clue, across_types, looks_random, place_of, provider_of
from tfstate_guard.state.model import Content, State, StateObject
from tfstate_guard.state.read import read_details

_EDITION = re.compile(r"v\d+((alpha|beta)\d*)?|json")
# Of a name such as `self_link` or `zone_id`, the words that don't say whose identifier it holds.
_IDENTIFYING = re.compile("arn|id|identifier|link|name|object|resource|self|unique|ur[iln]|u?uid")
_LABELS = ("name", "display_name", "title")
_LONGEST_NAME, _MOST_TYPES_TRIED = 2048, 20


class Retyped(NamedTuple):
    """Each has the entry that tracks it under another type."""

    surely: dict[StateObject, StateObject]
    perhaps: dict[StateObject, StateObject]  # Also those that count as lost, but must not go back.


class _Entry(NamedTuple):
    words: list[str]  # Of its type.
    attributes: dict[str, Any]  # All but those that repeat its id.
    borrows: bool  # One of those says that the id is another object's.
    generated: bool  # Nobody chose the id, so nothing else has it by chance.


def retyped(lost: Sequence[StateObject], old: Content, new: Content, *, by_name: bool = True) -> Retyped:
    """`new` has none of them under its own type. `by_name` lets an id count that someone chose."""
    found = Retyped({}, {})
    if not (lost and isinstance(new, State) and (sharing := sharing_ids(lost, new.objects))):
        return found
    queues = defaultdict[Clue, dict[str, deque[StateObject]]](lambda: defaultdict(deque))
    for now in sharing:
        for clue in across_types(now):
            queues[clue][now.type].append(now)
    types, taken = {o.type for o in sharing}, set[StateObject]()
    stayed = (
        {(o.type, o.id, o.arn) for o in old.objects if o.type in types} if isinstance(old, State) else set()
    )
    in_old, in_new = _reader(old), _reader(new)
    for was in lost:
        kinds = (q for clue in across_types(was) for q in islice(queues[clue].values(), _MOST_TYPES_TRIED))
        for queue in kinds:
            while len(queue) > 1 and queue[0] in taken:
                queue.popleft()
            if not may_be_retyped(was, now := queue[0]):
                continue
            one, other, beside = in_old(was), in_new(now), (now.type, now.id, now.arn) in stayed
            if beside and not one.generated and was.provider != now.provider:
                continue  # Namesakes in two clusters or accounts.
            same = _same(one, other, beside=beside, same_name=_local(was) == _local(now))
            if same and (one.generated or (by_name and now not in taken)):
                found.surely[was] = found.perhaps[was] = now
                taken.add(now)
                break
            if same is not False:
                found.perhaps[was] = now
    return found


def sharing_ids(these: Iterable[StateObject], among: Iterable[StateObject]) -> list[StateObject]:
    """Those that could be one of `these` under another type. It reads no attributes."""
    kinds = defaultdict[str | None, dict[object, StateObject]](dict)
    for each in these:
        for _, name in across_types(each):
            kinds[name][each.type, each.arn] = each

    def shares(now: StateObject, name: str | None) -> bool:
        return any(
            may_be_retyped(was, now) for was in islice(kinds.get(name, {}).values(), _MOST_TYPES_TRIED)
        )

    like = [o for o in among if o.id in kinds or o.arn in kinds] if kinds else []
    return [o for o in like if shares(o, o.id) or shares(o, o.arn)]


def may_be_retyped(was: StateObject, now: StateObject) -> bool:
    """Of two entries that share an id or an ARN. It reads no attributes."""
    if (
        was.family == now.family
        or provider_of(was) != provider_of(now)
        or place_of(was).conflicts_with(place_of(now))
    ):
        return False
    two_arns = was.arn and now.arn and was.arn != now.arn
    # Of the types that it knows, the catalogue also knows which stand for each other.
    return not (two_arns or (was.type.startswith("aws_") and entry_for(was.type) and entry_for(now.type)))


def _same(was: _Entry, now: _Entry, *, beside: bool, same_name: bool) -> bool | None:
    """None if it can't be told. `beside` says that one state had both, as it has a parent and its child."""
    if was.words == now.words:
        return True
    short, long = sorted((was.words, now.words), key=len)
    agreed = {name for name, value in was.attributes.items() if value and now.attributes.get(name) == value}
    one_label, generated = not agreed.isdisjoint(_LABELS), was.generated and now.generated
    qualified = short[-1:] == long[-1:] and set(short) <= set(long)  # `record` and `dns_record`.
    extended = long[: len(short)] == short  # `queue` and `queue_policy`, but also `idp` and `idp_oidc`.
    if was.borrows or now.borrows:
        if not qualified:
            return False
        # Two children of one parent can be named alike.
        return (was.borrows and now.borrows and generated and not beside and bool(agreed)) or None
    if qualified and not extended:
        return generated or one_label or None
    if not generated:
        return None if one_label and not (beside or extended) else False
    if one_label or beside:
        return one_label
    return (not extended and (same_name or len(agreed) > 1)) or None


def _reader(content: Content) -> Callable[[StateObject], _Entry]:
    """An object can come from another version than the one that is at hand."""

    @cache
    def by_identity() -> dict[object, msgspec.Raw]:
        if not isinstance(content, State):
            return {}
        details = read_details(content) if content.objects else []
        return {(o.address, o.id): details[o.position].attributes for o in content.objects}

    @lru_cache(_MOST_TYPES_TRIED)
    def read(found: StateObject) -> _Entry:
        raw = by_identity().get((found.address, found.id))
        return _entry(found, fields_in(raw) if raw else {})

    return read


def _entry(found: StateObject, attributes: dict[str, Any]) -> _Entry:
    id, words = (found.id or found.arn or "")[-_LONGEST_NAME:], _words(found.type)[1:]
    last = re.split("[/:]", id)[-1]
    blocks = (value[0] for value in attributes.values() if value and isinstance(value, list))
    named = any(isinstance(each, dict) and each.get("name") in (id, last) for each in (attributes, *blocks))
    holders = {name for name, value in attributes.items() if value and value in (id, last, found.arn)}
    owners = ([word for word in _words(name) if not _IDENTIFYING.fullmatch(word)] for name in holders)
    borrows = not named and any(owner and owner[-1:] != words[-1:] for owner in owners)
    spelt_out = bool(found.arn or (id != last and GENERATED_ID.fullmatch(id)))
    # Each of an account's settings has the account's number for its id.
    of_account = found.type.startswith("aws_") and id.isdigit()
    generated = spelt_out or (looks_random(last) and not (named or of_account))
    return _Entry(words, {n: v for n, v in attributes.items() if n not in holders}, borrows, generated)


def _words(name: str) -> list[str]:
    return [
        word.removesuffix("s") for word in name[:_LONGEST_NAME].split("_") if not _EDITION.fullmatch(word)
    ]


def _local(found: StateObject) -> str:
    return found.address.rpartition(f"{found.type}.")[2]
