"""A row for each of a key's versions, with its writer and its verdict."""

from msgspec import Struct

from tfstate_guard.backend.lock import command
from tfstate_guard.backend.lock_history import writing_lock
from tfstate_guard.incident import Request, alert_id
from tfstate_guard.queries.past import KeyHistory, Stretch
from tfstate_guard.state.diff import diff_states
from tfstate_guard.state.snapshot import Snapshot, Version
from tfstate_guard.state.summary import summary_of
from tfstate_guard.state.values import lost_values
from tfstate_guard.text import iso_time


class Judgement(Struct):
    name: str
    rule: str
    reason: str
    severity: str | None
    recorded: bool  # Otherwise it was worked out just now.
    incident: str | None
    action: str | None = None


class Row(Struct, kw_only=True):
    time: str
    version: str
    size: int
    content: str
    cause: str | None
    serial: int | None
    lineage: str | None
    objects: int | None
    arrived: int | None = None
    departed: int | None = None
    moved: int | None = None
    values_lost: int | None = None
    command: str | None = None
    who: str | None = None
    guard_write: str | None = None
    verdict: Judgement | None = None  # Only the last snapshot of a run has one.


def rows_of(past: KeyHistory, stretch: Stretch) -> list[Row]:
    """Newest first."""
    rows, last = dict[str, Row](), stretch[0]

    def read(version: Version) -> Snapshot:
        nonlocal last
        before, last = last, past.sources.reader.read(version)
        rows[version.id] = row_for(past, before, last)
        return last

    for found in past.assess(stretch, read, skip=past.recorded):
        verdict, version = found.verdict, found.after.version.id
        id = alert_id(past.bucket.name, past.key, version) if verdict.severity else None
        rows[version].verdict = Judgement(
            verdict.name, verdict.rule.name, verdict.reason, verdict.severity, False, id
        )
    return list(rows.values())[::-1]


def row_for(past: KeyHistory, before: Snapshot, snapshot: Snapshot) -> Row:
    """With only the verdict that a guard recorded."""
    version, summary = snapshot.version, summary_of(snapshot)
    row = Row(
        time=iso_time(version.time),
        version=version.id,
        size=version.size,
        content=summary.content,
        cause=summary.cause,
        serial=snapshot.serial,
        lineage=snapshot.lineage or snapshot.metadata.header.lineage,
        objects=summary.objects,
    )
    if row.objects is not None and summary_of(before).objects is not None:
        change = diff_states(before.content, snapshot.content)
        row.arrived, row.departed, row.moved = len(change.arrived), len(change.departed), len(change.moved)
        row.values_lost = len(lost_values(before.content, snapshot.content, change))
    if snapshot.metadata.mark and snapshot.by_guard(before.version):
        row.guard_write = snapshot.metadata.mark.kind
    elif lock := writing_lock(past.sources.locks, version):
        row.command, row.who = command(lock.operation), lock.who
    if found := past.recorded.get(version.id):
        row.verdict = Judgement(
            found.verdict, found.rule, found.reason, found.severity, True, found.id, found.action
        )
        if found.writer:  # The guard also sees a table's locks, which leave no trace.
            row.command, row.who = command(found.writer.operation), found.writer.who
        elif request := found.request:
            row.command = request.operation
            row.who = Request(request.requester, request.source_ip).in_words()
    return row
