"""What a page of AWS's reply says about the objects that were asked for. Pure."""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

import jmespath
from botocore.exceptions import ClientError, HTTPClientError
from botocore.exceptions import ConnectionError as NotConnected

from tfstate_guard.aws import error_code
from tfstate_guard.catalogue.entry import Lookup
from tfstate_guard.grouping import grouped
from tfstate_guard.probes.plan import Question
from tfstate_guard.rules.departure import Status, Why

# Each service has its own codes.
_PASSING = re.compile(
    "Throttl|LimitExceeded|TooManyRequests|SlowDown|ThroughputExceeded|PriorRequestNotComplete"
    "|Timeout|Unavailable|Internal|ServiceFailure"
)
_DENIAL = re.compile("Denied|Unauthorized|NotAuthorized|Authorization|AuthFailure|Forbidden")

Answer = Status | Why | Question  # A status, why there is none, or what to ask next.


class DoubtfulReplyError(Exception):
    """The call succeeded, but absence from its reply would prove nothing."""


def sightings(page: Mapping[str, Any], questions: Iterable[Question]) -> dict[int, list[Any]]:
    """By subject, the items on the page that are it or may be. Those that show it gone are left out."""
    indexes: dict[Lookup, dict[tuple[str, ...], list[Any]]] = {}
    seen = {}
    for question in questions:
        lookup = question.lookup
        if lookup not in indexes:
            indexes[lookup] = _items_by_key(page, lookup)
        candidates = indexes[lookup].get(question.key, ())
        if items := [item for item in candidates if _status_of(item, question) is not Status.GONE]:
            seen[question.number] = items
    return seen


def answer(question: Question, items: list[Any]) -> Answer:
    """From its sightings on all pages."""
    if not items:
        return Status.GONE
    if all(_status_of(item, question) is Status.UNKNOWN for item in items):
        return Why.UNCLEAR
    try:
        exists = check.decide(items, question.target.values) if (check := question.lookup.check) else True
    except (LookupError, TypeError, ValueError):
        exists = None  # One object's odd attributes must not cost the others of its call their answers.
    if not exists:
        return Why.UNCLEAR if exists is None else Status.GONE
    return once_found(question)


def once_found(question: Question) -> Answer:
    if question.lookup.confirm_found and question.confirmation:
        return question.confirmation
    if question.contradicts:
        return Why.DENIED
    return Why.NO_PROBE if question.lookup.of_parent else Status.ALIVE  # A living parent proves nothing.


def once_missing(question: Question) -> Answer:
    if question.lookup.confirm_missing and question.confirmation:
        return question.confirmation._replace(contradicts=True)
    return Status.GONE


def is_among(error: ClientError, entries: Iterable[str]) -> bool:
    message = error.response.get("Error", {}).get("Message") or ""
    known = (entry.partition(": ") for entry in entries)
    return any(code == error_code(error) and words in message for code, _, words in known)


def why_failed(error: BaseException) -> Why:
    if not isinstance(error, ClientError):
        return Why.THROTTLED if isinstance(error, NotConnected | HTTPClientError) else Why.UNCLEAR
    code, status = error_code(error), error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    if status == 429 or status >= 500 or _PASSING.search(code):
        return Why.THROTTLED
    return Why.DENIED if status in (401, 403) or _DENIAL.search(code) else Why.UNCLEAR


def _items_by_key(page: Mapping[str, Any], lookup: Lookup) -> dict[tuple[str, ...], list[Any]]:
    if lookup.doubt and jmespath.search(lookup.doubt, page):
        raise DoubtfulReplyError
    found = jmespath.search(lookup.items, page)
    if found is None and not lookup.match:
        raise DoubtfulReplyError  # A call for one object gives it, or an error. Only a list can be left out.
    items = found if isinstance(found, list) else [] if found is None else [found]
    if lookup.nested:
        items = [item | member for item in items for member in jmespath.search(lookup.nested, item) or ()]
    return grouped(items, lambda item: tuple(lookup.fold(_text_at(path, item)) for path in lookup.match))


def _status_of(item: Any, question: Question) -> Status:
    lookup = question.lookup
    status = _text_at(lookup.status, item).lower() if lookup.status else ""
    if status in map(str.lower, lookup.dead):
        return Status.GONE
    for path, expected in question.same.items():
        if (actual := _text_at(path, item)) != expected:
            return Status.GONE if actual else Status.UNKNOWN
    if lookup.created and question.target.made_by and not question.same:
        created = jmespath.search(lookup.created, item)
        if isinstance(created, int):  # CloudWatch Logs counts milliseconds.
            created = datetime.fromtimestamp(created / 1000, UTC)
        if created and created > question.target.made_by:
            return Status.GONE
    return Status.UNKNOWN if status in map(str.lower, lookup.unsure) else Status.ALIVE


def _text_at(path: str, item: Any) -> str:
    value = jmespath.search(path, item)
    return "" if value is None else str(value)
