"""`tfstate-guard history`."""

import shlex
from contextlib import closing
from itertools import islice

from tfstate_guard.queries.past import KeyHistory
from tfstate_guard.queries.timeline import Row, rows_of
from tfstate_guard.queries.would_have import CAVEAT
from tfstate_guard_cli.common.address import Address, parse_key
from tfstate_guard_cli.common.connect import open_bucket
from tfstate_guard_cli.common.near_keys import hint_for_key
from tfstate_guard_cli.common.progress import Meter
from tfstate_guard_cli.common.terminal import JsonStream, UserError, say
from tfstate_guard_cli.common.wording import when
from tfstate_guard_cli.history.wording import written_by

_HEADINGS = ("TIME (UTC)", "VERSION", "SERIAL", "LINEAGE", "OBJECTS", "CHANGE", "VERDICT", "WRITTEN BY")
_WORKED_OUT = f"* Worked out now, not recorded by a guard. {CAVEAT}"


def history(text: str, limit: int, *, as_json: bool) -> None:
    address = parse_key(text)
    past = KeyHistory(open_bucket(address.bucket), address.key)
    if (head := past.bucket.head(address.key)) is None:
        hint = hint_for_key(past.bucket, address.key)
        raise UserError(f"{address} doesn't exist, and has no earlier versions.{hint}")
    table = _Table(address, max(len(head.id), 32))
    stream = JsonStream("versions", bucket=address.bucket, key=address.key)
    with closing(past.stretches()) as stretches, Meter("Reading") as meter:
        for row in islice((row for each in stretches for row in rows_of(past, each)), limit or None):
            with meter.aside():
                (stream if as_json else table).add(row)
    more = bool(limit and next(islice(past.bucket.versions(address.key), limit, None), None))
    if as_json:
        stream.end(more=more, caveat=CAVEAT)
    else:
        table.end(more=more)


class _Table:
    """Its widths are fixed, since a row is printed before the next is known."""

    def __init__(self, address: Address, version_width: int) -> None:
        self._address = address
        self._layout = f"{{:19}}  {{:{version_width}}}  {{:>6}}  {{:8}}  {{:>7}}  {{:10}}  {{:16}}  {{}}"
        self._begun = self._worked_out = False
        self._incident: str | None = None

    def add(self, row: Row) -> None:
        if not self._begun:
            say(self._layout.format(*_HEADINGS))
        serial, objects = ("-" if n is None else n for n in (row.serial, row.objects))
        lineage, verdict = (row.lineage or "-")[:8], row.verdict
        cells = when(row.time), row.version, serial, lineage, objects
        say(self._layout.format(*cells, _change(row), _verdict(row), written_by(row)))
        if verdict and verdict.severity in ("warning", "critical"):
            say(f"{'':19}  {verdict.reason} (incident {verdict.incident})")
            self._incident = self._incident or verdict.incident
        elif row.cause:
            say(f"{'':19}  It can't be read: {row.cause}.")
        self._begun = True
        self._worked_out |= verdict is not None and not verdict.recorded

    def end(self, *, more: bool) -> None:
        show = shlex.join(["tfstate-guard", "show", str(self._address), self._incident or ""])
        notes = [
            self._worked_out and _WORKED_OUT,
            more and "There are earlier versions. --limit 0 lists all.",
            self._incident and f"For the evidence: {show}",
        ]
        if any(notes):
            say("", *(note for note in notes if note))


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
