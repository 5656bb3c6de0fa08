"""`tfstate-guard find`."""

from collections.abc import Iterator

from tfstate_guard.text import counted, some_of, with_deposed
from tfstate_guard_cli.common.address import parse_prefix
from tfstate_guard_cli.common.connect import open_bucket
from tfstate_guard_cli.common.near_keys import no_state_under
from tfstate_guard_cli.common.progress import Meter
from tfstate_guard_cli.common.terminal import UserError, print_json, say
from tfstate_guard_cli.common.wording import when
from tfstate_guard_cli.find.query import Query
from tfstate_guard_cli.find.search import Match, Search
from tfstate_guard_cli.find.twice import Shared, by_keys, tracked_twice

_UNSEEN = ("sensitive ids (give the address)", "other buckets")
_UNSEEN_WITH_GUARD = ("encrypted, unreadable and excluded states", "runs still under way", *_UNSEEN)


def find(text: str, typed: str | None, *, twice: bool, as_json: bool) -> None:
    address = parse_prefix(text)
    if twice == (typed is not None):
        raise UserError("Give either an ARN, an id or an address, or --twice.")
    query = None if typed is None else Query(typed)
    if query and query.is_module:
        raise UserError(
            f"{query.text} is a module. Give a resource in it, or follow it with `tfstate-guard history`."
        )
    guard = open_bucket(address.bucket)
    if address.key and next(guard.bucket.all_versions(address.key), None) is None:
        raise no_state_under(guard.bucket, address.key)
    data: dict[str, object] = {"bucket": address.bucket, "prefix": address.key}
    with Meter("Listing") as meter:
        if query:
            search = Search(guard, address.key, query)
            matches, unread = search.run(meter), sorted(search.unread)
            data |= {"query": query.text, "matches": matches}
            lines = list(_matches(matches, query.text))
            if not any(match.tracked for match in matches):
                data["not_searched"] = unseen = _UNSEEN_WITH_GUARD if guard.deployed else _UNSEEN
                lines.append(f"Not searched: {', '.join(unseen)}.")
        else:
            shared, unread = tracked_twice(guard.bucket, address.key, meter)
            data["twice"], lines = shared, list(_twice(shared))
    if unread:
        lines.append(f"{counted(len(unread), 'key')} can't be read, or is encrypted: {some_of(unread)}.")
    return print_json(data | {"unread": unread}) if as_json else say(*lines)


def _matches(matches: list[Match], query: str) -> Iterator[str]:
    if not any(match.tracked for match in matches):
        yield f"Found no state that tracks {query}{' now' if matches else ''}."
    for match in matches:
        time = f"{when(match.time)} UTC{' or earlier' if match.or_earlier else ''}"
        writer = f", by {match.who or 'someone'} ({match.command})" if match.command is not None else ""
        yield f"{match.key}  {with_deposed(match.address, match.deposed)}  {match.id or match.arn or ''}"
        what = "tracked since" if match.tracked else "left at"
        yield f"  {what} {time}{writer}, in version {match.version}"


def _twice(shared: list[Shared]) -> Iterator[str]:
    if not shared:
        yield "No object is tracked by more than one state."
    for keys, group in by_keys(shared).items():
        if group[0].copies:
            yield f"{some_of(keys)} are copies, with one lineage. They share {counted(len(group), 'object')}."
            continue
        for each in group:
            yield f"{each.type}  {each.id or each.arn or '(its id is sensitive)'}"
            yield from (f"  {place.key}  {place.address}" for place in each.states)
