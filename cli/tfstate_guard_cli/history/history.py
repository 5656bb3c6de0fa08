"""`tfstate-guard history`, of a whole state or of one address in it."""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice

from tfstate_guard.errors import UserError
from tfstate_guard.queries.one_address import Event, Follower
from tfstate_guard.queries.past import KeyHistory
from tfstate_guard.queries.timeline import Row, rows_of
from tfstate_guard.queries.would_have import CAVEAT
from tfstate_guard.rules.rule import LOUD
from tfstate_guard.state.snapshot import RELEASED, Version
from tfstate_guard.text import command_line, counted, some_of, when
from tfstate_guard_cli.common.address import Address, parse_key
from tfstate_guard_cli.common.connect import open_bucket
from tfstate_guard_cli.common.near_keys import hint_for_key
from tfstate_guard_cli.common.progress import Meter
from tfstate_guard_cli.common.resource_addresses import as_meant, resolve
from tfstate_guard_cli.common.terminal import JsonStream, print_json, say

_HEADINGS = ("TIME (UTC)", "VERSION", "SERIAL", "LINEAGE", "OBJECTS", "CHANGE", "VERDICT", "WRITTEN BY")
_GUARD_WRITES = {
    "manual": "tfstate-guard restore",
    "undo": "tfstate-guard undo",
    RELEASED: "tfstate-guard release",
}
_PATHS_SHOWN = 20


def history(text: str, limit: int, *, as_json: bool) -> None:
    address = parse_key(text)
    past, head = _open(address)
    # The widths are fixed, since a row is printed before the next is known.
    layout = f"{{:19}}  {{:{max(len(head.id), 32)}}}  {{:>6}}  {{:8}}  {{:>7}}  {{:10}}  {{:16}}  {{}}"
    stream, rows = JsonStream("versions", bucket=address.bucket, key=address.key), list[Row]()
    with closing(past.stretches()) as stretches, Meter("Reading") as meter:
        for row in islice((row for each in stretches for row in rows_of(past, each)), limit or None):
            with meter.aside():
                if as_json:
                    stream.add(row)
                else:
                    say(*([] if rows else [layout.format(*_HEADINGS)]), *_row_lines(layout, row))
            rows.append(row)
    more = bool(limit and next(islice(past.bucket.versions(address.key), limit, None), None))
    if as_json:
        stream.end(more=more, caveat=CAVEAT)
    elif notes := list(_footnotes(address, rows, more=more)):
        say("", *notes)


def follow_address(text: str, typed: str, limit: int, *, as_json: bool) -> None:
    where, address = parse_key(text), as_meant(typed)
    past, _ = _open(where)
    follower = Follower(past, address)
    with Meter("Reading versions") as meter:
        found = list(islice(follower.versions(meter), limit + 1 if limit else None))
    for event in (event for _, events in found for event in events if event.id in follower.secret_ids):
        event.id = None
    if not found and not follower.newest and follower.unread:
        raise UserError(f"No version of {where} can be read as a state with objects.")
    if not found:
        resolve([address], follower.newest)  # It says what is close.
    more, found = bool(limit and found[limit:]), found[: limit or None]
    if as_json:
        fields = ("time", "version", "serial", "command", "who", "guard_write")
        versions = [
            {name: getattr(row, name) for name in fields} | {"events": events} for row, events in found
        ]
        about = {"bucket": where.bucket, "key": where.key, "address": address}
        return print_json(about | {"versions": versions, "more": more, "unread": follower.unread})
    for row, events in found:
        say(f"{when(row.time)} UTC  {row.version}  written by: {_written_by(row)}", *map(_event_line, events))
    if follower.unread:
        say(f"{counted(follower.unread, 'version')} could not be read.")
    return say("There are earlier changes. --limit 0 lists all.") if more else None


def _open(address: Address) -> tuple[KeyHistory, Version]:
    past = KeyHistory(open_bucket(address.bucket), address.key)
    if (head := past.bucket.head(address.key)) is None:
        hint = hint_for_key(past.bucket, address.key)
        raise UserError(f"{address} doesn't exist, and has no earlier versions.{hint}")
    return past, head


def _row_lines(layout: str, row: Row) -> Iterator[str]:
    serial, objects = ("-" if n is None else n for n in (row.serial, row.objects))
    cells = when(row.time), row.version, serial, (row.lineage or "-")[:8], objects
    yield layout.format(*cells, _change(row), _verdict(row), _written_by(row))
    if row.verdict and row.verdict.severity in LOUD:
        yield f"{'':19}  {row.verdict.reason} (incident {row.verdict.incident})"
    elif row.cause:
        yield f"{'':19}  It can't be read: {row.cause}."


def _footnotes(address: Address, rows: list[Row], *, more: bool) -> Iterator[str]:
    verdicts = [row.verdict for row in rows if row.verdict]
    if not all(verdict.recorded for verdict in verdicts):
        yield f"* Worked out now, not recorded by a guard. {CAVEAT}"
    if more:
        yield "There are earlier versions. --limit 0 lists all."
    if latest := next((verdict.incident for verdict in verdicts if verdict.severity in LOUD), None):
        yield f"For the evidence: {command_line('show', str(address), latest)}"


def _change(row: Row) -> str:
    if row.content != "state":
        return row.content.replace("-", " ")
    numbers = {"+": row.arrived, "-": row.departed, ">": row.moved, "~": row.values_lost}
    signed = [f"{sign}{n}" for sign, n in numbers.items() if n]
    return " ".join(signed) or ("?" if row.arrived is None else "none")


def _verdict(row: Row) -> str:
    if (verdict := row.verdict) is None:
        return "(same run)"
    if not verdict.recorded:
        return f"{verdict.name}*"
    acted = verdict.action != "none" and not row.guard_write
    return f"{verdict.name}, {verdict.action}" if acted else verdict.name


def _written_by(row: Row) -> str:
    if kind := row.guard_write:
        return ", ".join(filter(None, [_GUARD_WRITES.get(kind, f"the guard ({kind})"), row.who]))
    return ", ".join(filter(None, [row.command, row.who])) or "-"


def _event_line(event: Event) -> str:
    details = [event.id, event.moved_from and f"from {event.moved_from}", some_of(event.paths, _PATHS_SHOWN)]
    return "  ".join([f"  {event.what:7}", event.label, *filter(None, details)])
