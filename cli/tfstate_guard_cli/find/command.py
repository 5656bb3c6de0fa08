"""`tfstate-guard find`."""

from collections.abc import Iterator
from contextlib import suppress

from tfstate_guard.backend.lock import command
from tfstate_guard.errors import UserError
from tfstate_guard.grouping import grouped
from tfstate_guard.queries.sought import Query
from tfstate_guard.queries.tracking import Sighting, who_tracks
from tfstate_guard.queries.twice import Shared, tracked_twice
from tfstate_guard.state.address import without_keys
from tfstate_guard.text import counted, iso_time, some_of, when
from tfstate_guard_cli.common.address import parse_prefix
from tfstate_guard_cli.common.connect import open_bucket
from tfstate_guard_cli.common.near_keys import require_a_past
from tfstate_guard_cli.common.progress import Meter
from tfstate_guard_cli.common.resource_addresses import as_meant
from tfstate_guard_cli.common.terminal import print_json, say

_UNSEEN = ("sensitive ids (give the address)", "other buckets")
_UNSEEN_WITH_GUARD = ("encrypted, unreadable and excluded states", "runs still under way", *_UNSEEN)


def find(text: str, typed: str | None, *, twice: bool, as_json: bool) -> None:
    address = parse_prefix(text)
    if twice == (typed is not None):
        raise UserError("Give either an ARN, an id or an address, or --twice.")
    query = None if typed is None else _parse(typed)
    guard = open_bucket(address.bucket)
    require_a_past(guard.bucket, address.key)
    data: dict[str, object] = {"bucket": address.bucket, "prefix": address.key}
    with Meter("Listing") as meter:
        if query:
            found, unread = who_tracks(guard, address.key, query, meter)
            data |= {"query": query.text, "matches": list(map(_as_json, found))}
            lines = list(_matches(found, query.text))
            if not any(each.tracked for each in found):
                data["not_searched"] = unseen = _UNSEEN_WITH_GUARD if guard.deployed else _UNSEEN
                lines.append(f"Not searched: {', '.join(unseen)}.")
        else:
            shared, unread = tracked_twice(guard.bucket, address.key, meter)
            data["twice"], lines = shared, list(_twice(shared))
    if unread:
        lines.append(f"{counted(len(unread), 'key')} can't be read, or is encrypted: {some_of(unread)}.")
    return print_json(data | {"unread": unread}) if as_json else say(*lines)


def _parse(typed: str) -> Query:
    text, address = typed.strip(), None
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        text = text[1:-1]  # As copied from a plan.
    if not text.encode():
        raise UserError("The query is empty. Give an ARN, an id or an address.")
    with suppress(UserError):
        address = as_meant(text)
    parts = without_keys(address or "").split(".")
    if parts[0] == "module" and parts[-2] == "module":
        raise UserError(
            f"{text} is a module. Give a resource in it, or follow it with `tfstate-guard history`."
        )
    return Query(text, address)


def _as_json(found: Sighting) -> dict[str, object]:
    key, entry, tracked, version, or_earlier, lock = found
    return {
        "key": key,
        **{name: getattr(entry, name) for name in ("address", "deposed", "type", "id", "arn")},
        "tracked": tracked,
        "time": iso_time(version.time),
        "or_earlier": or_earlier,
        "version": version.id,
        "who": lock.who if lock else None,
        "command": command(lock.operation) if lock else None,
    }


def _matches(found: list[Sighting], query: str) -> Iterator[str]:
    if not any(each.tracked for each in found):
        yield f"Found no state that tracks {query}{' now' if found else ''}."
    for key, entry, tracked, version, or_earlier, lock in found:
        time = f"{when(version.time)} UTC{' or earlier' if or_earlier else ''}"
        writer = f", by {lock.who or 'someone'} ({command(lock.operation)})" if lock else ""
        yield f"{key}  {entry.as_object().label}  {entry.id or entry.arn or ''}"
        yield f"  {'tracked since' if tracked else 'left at'} {time}{writer}, in version {version.id}"


def _twice(shared: list[Shared]) -> Iterator[str]:
    if not shared:
        yield "No object is tracked by more than one state."
    by_keys = grouped(shared, lambda each: tuple(dict.fromkeys(place.key for place in each.states)))
    for keys, group in by_keys.items():
        if group[0].copies:
            yield f"{some_of(keys)} are copies, with one lineage. They share {counted(len(group), 'object')}."
            continue
        for each in group:
            yield f"{each.type}  {each.id or each.arn or '(its id is sensitive)'}"
            yield from (f"  {place.key}  {place.address}" for place in each.states)
