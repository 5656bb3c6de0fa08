"""From subjects to the fewest calls that cover them, in an order that samples evenly. Pure."""

import itertools
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from tfstate_guard.catalogue import GLOBAL_SERVICES, entry_for
from tfstate_guard.catalogue.entry import Batch, Lookup, map_templates
from tfstate_guard.catalogue.template import fill
from tfstate_guard.grouping import batched, collected, grouped
from tfstate_guard.rules.departure import ProbeTarget
from tfstate_guard.state.identity import AccountRegion, place_in

_WILDCARDS = frozenset("*?\\")


class Question(NamedTuple):
    """Whether one subject still exists."""

    number: int  # The subject's index.
    target: ProbeTarget
    place: AccountRegion  # Without a region for a global service.
    lookup: Lookup
    params: dict[str, Any]  # A Batch in it stands for the values of all that share the call.
    batched: Batch | None  # This subject's own value.
    key: tuple[str, ...]  # What `lookup.match` must find.
    same: dict[str, str]
    confirmation: "Question | None"  # For the lookup's `confirm_found` or `confirm_missing`.
    contradicts: bool = False  # Another call has said that the object isn't there.


@dataclass(frozen=True, eq=False)
class Request:
    """One call, with its further pages, and the questions that it answers."""

    place: AccountRegion
    lookup: Lookup
    params: dict[str, Any]
    questions: list[Question]


def question_about(
    number: int, target: ProbeTarget, partition: str, regions: frozenset[str]
) -> Question | None:
    """None if there is no safe way to ask."""
    account, region = target.place
    if not (account and (kind := entry_for(target.object.type))):
        return None
    values = {**target.values, "@partition": partition, "@account": account, "@region": region}

    def asked(lookup: Lookup) -> Question:
        params, batched = _params(lookup, values, target.place)
        key = tuple(lookup.fold(fill(template, values)) for template in lookup.match.values())
        # Other regions hear late of a bucket's deletion, if they answer for it at all.
        anywhere = lookup.service in GLOBAL_SERVICES and "Bucket" not in params
        place = AccountRegion(account, "" if anywhere else region)
        same = {}
        for path, template in lookup.same.items():
            with suppress(KeyError):
                same[path] = fill(template, values)
        second = lookup.confirm_found or lookup.confirm_missing
        then = asked(second) if second else None
        return Question(number, target, place, lookup, params, batched, key, same, then)

    for lookup in kind.lookups:
        if region in regions or (not region and lookup.service in GLOBAL_SERVICES):
            with suppress(KeyError, ValueError):
                return asked(lookup)
    return None


def _params(
    lookup: Lookup, values: Mapping[str, str], place: AccountRegion
) -> tuple[dict[str, Any], Batch | None]:
    batched = None

    def filled(template: str) -> str:
        value = fill(template, values)
        if not value.isprintable() or value in (".", ".."):
            raise ValueError("it is no identifier, and could be read as a path")
        if lookup.service == "ec2" and _WILDCARDS.intersection(value):
            raise ValueError("a filter would read it as a pattern")
        if value.startswith("arn:") and place_in(value).conflicts_with(place):
            raise ValueError("it would be looked for in the wrong place, and so seem gone")
        return value

    def set_aside(batch: Batch) -> Batch:
        nonlocal batched
        batched = Batch(filled(batch.template), batch.size)
        return Batch("", batch.size)

    params = map_templates(lookup.params, filled, set_aside)
    return params, batched


def requests_for(questions: Iterable[Question]) -> list[Request]:
    """Any first part of the result is spread evenly over types, accounts and regions."""
    sharing = grouped(questions, lambda q: (q.place, q.lookup.service, q.lookup.operation, repr(q.params)))

    groups: dict[AccountRegion, dict[str, list[Request]]] = defaultdict(lambda: defaultdict(list))
    requests = (request for shared in sharing.values() for request in _in_batches(shared))
    # By a hash, not in the state's order, where neighbours tend to share their fate.
    for request in sorted(requests, key=lambda request: zlib.crc32(repr(request.params).encode())):
        groups[request.place][request.questions[0].target.object.type].append(request)
    # Each place starts at another type, so that even one call a place sees many types.
    turns = [
        _rotated([by_type[name] for name in sorted(by_type)], offset)
        for offset, (_, by_type) in enumerate(sorted(groups.items()))
    ]
    return in_turn(in_turn(turns))


def _in_batches(questions: list[Question]) -> Iterable[Request]:
    first = questions[0]
    if first.batched is None:
        yield Request(first.place, first.lookup, first.params, questions)
        return
    by_value = collected((question.batched.template, question) for question in questions if question.batched)
    for batch in batched(sorted(by_value), first.batched.size):
        params = map_templates(first.params, str, lambda _, batch=batch: batch)  # type: ignore[misc]
        yield Request(first.place, first.lookup, params, [q for value in batch for q in by_value[value]])


def _rotated(members: list[Any], offset: int) -> list[Any]:
    offset %= len(members)
    return members[offset:] + members[:offset]


def in_turn(lists: Iterable[list[Any]]) -> list[Any]:
    """The first of each, then the second of each, and so on."""
    return [member for row in itertools.zip_longest(*lists) for member in row if member is not None]
