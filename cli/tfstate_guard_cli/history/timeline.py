"""One key's versions, newest first, each with its writer and verdict. It reads only as far as it is asked."""

from collections.abc import Generator, Iterator
from contextlib import closing
from copy import copy
from functools import partial
from itertools import dropwhile, pairwise, tee

from msgspec import Struct

from tfstate_guard.alerts.alert import Alert, alert_id, iso_time
from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.backend.lock_history import LockHistory
from tfstate_guard.backend.versions import CLOCK_SLACK_SECONDS, Version
from tfstate_guard.evidence.assess import Inquiry, Sources
from tfstate_guard.evidence.other_states import OtherStates
from tfstate_guard.evidence.runs import Run, runs_in
from tfstate_guard.parallel import in_order
from tfstate_guard.state.diff import diff
from tfstate_guard.state.model import Encrypted, State
from tfstate_guard.state.snapshot import Snapshot
from tfstate_guard_cli.common.cached_bucket import ReadOnce
from tfstate_guard_cli.history.contents import NOTHING, cause_of, content_of, objects_in
from tfstate_guard_cli.history.scratch import Scratch
from tfstate_guard_cli.history.site import Site
from tfstate_guard_cli.history.wording import command

_AHEAD = 4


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
    command: str | None = None
    who: str | None = None
    guard_write: str | None = None
    verdict: Judgement | None = None  # Only the last snapshot of a run has one.


class _ListedOnce(ReadOnce):
    """Each step back in time asks for the same listings again, and goes a little further in them."""

    def __init__(self, bucket: Bucket, scratch: Scratch) -> None:
        super().__init__(bucket, scratch)
        self._listings: dict[str, Iterator[Version]] = {}

    def versions(self, key: str) -> Iterator[Version]:
        if key not in self._listings:
            [self._listings[key]] = tee(super().versions(key), 1)
        return copy(self._listings[key])


class Timeline:
    def __init__(self, site: Site, key: str, scratch: Scratch) -> None:
        self._site, self._key = site, key
        self.bucket = _ListedOnce(site.bucket, scratch)
        self._neighbours = OtherStates(site.bucket, site.policy.excludes)
        self.recorded = site.recorded(key)

    def rows(self) -> Generator[Row, None, None]:
        fetch = partial(self.bucket.fetch_ahead, self._key)
        with closing(in_order(fetch, self.bucket.versions(self._key), _AHEAD, lambda v: v.size)) as versions:
            for previous, stretch in self._stretches(versions):
                yield from reversed(self._rows_of(previous, stretch))

    def inquiry_into(self, version: Version) -> Inquiry:
        """Into the run that ended with this version."""
        previous, stretch = next(self._stretches(self._back_from(version)))
        locks, read = self._locks(stretch[0]), partial(self.bucket.read, self._key)
        *_, run = runs_in(
            read(previous) if previous else NOTHING, stretch, read, locks.covering, lambda: False
        )
        return self._inquire(run, locks)

    def _stretches(self, versions: Iterator[Version]) -> Iterator[tuple[Version | None, list[Version]]]:
        """Versions under one lock, oldest first, with the one before them. No run spans two stretches."""
        stretch: list[Version] = []
        for version in versions:
            if stretch:
                covering = self._locks(version).covering
                if set(covering(version)).isdisjoint(covering(stretch[-1])):
                    yield version, stretch[::-1]
                    stretch = []
            stretch.append(version)
        if stretch:
            yield None, stretch[::-1]

    def _rows_of(self, previous: Version | None, stretch: list[Version]) -> list[Row]:
        rows: dict[str, Row] = {}
        locks = self._locks(stretch[0])
        last = self.bucket.read(self._key, previous) if previous else NOTHING

        def read(version: Version) -> Snapshot:
            nonlocal last
            if version != last.version:
                before, last = last, self.bucket.read(self._key, version)
                rows[version.id] = _row(before, last, locks)
            return last

        for run in runs_in(last, stretch, read, locks.covering, lambda: False):
            if run.after.version.id not in self.recorded:
                rows[run.after.version.id].verdict = self._work_out(run, locks)
        for row in rows.values():
            if alert := self.recorded.get(row.version):
                _add_record(row, alert)
        return list(rows.values())

    def _work_out(self, run: Run, locks: LockHistory) -> Judgement:
        verdict = self._inquire(run, locks).verdict
        incident = alert_id(self.bucket.name, self._key, run.after.version.id) if verdict.severity else None
        return Judgement(verdict.name, verdict.rule, verdict.reason, verdict.severity, False, incident)

    def _inquire(self, run: Run, locks: LockHistory) -> Inquiry:
        view = self._site.view(self.bucket, self._key)
        if run.remote_departure_times:
            view.entry.last_departure = self._departure_shortly_before(run)
        return Inquiry(view, Sources(self._site.prober, self._neighbours), locks, run)

    def _departure_shortly_before(self, run: Run) -> int | None:
        """A guard going forwards remembers this. It tells a sudden wipe from the end of a destroy."""
        read = partial(self.bucket.read, self._key)
        for later, earlier in pairwise(self._back_from(run.before.version)):
            if later.time < run.first.time - CLOCK_SLACK_SECONDS:
                break
            step = Run(read(earlier))
            step.add(read(later))
            if step.remote_departure_times:
                return later.time
        return None

    def _back_from(self, version: Version) -> Iterator[Version]:
        return dropwhile(lambda later: later.id != version.id, self.bucket.versions(self._key))

    def _locks(self, since: Version) -> LockHistory:
        return LockHistory(self.bucket, self._key, since.time, [])


def _row(before: Snapshot, snapshot: Snapshot, locks: LockHistory) -> Row:
    version, content = snapshot.version, snapshot.content
    row = Row(
        time=iso_time(version.time),
        version=version.id,
        size=version.size,
        content=content_of(snapshot),
        cause=cause_of(snapshot),
        serial=snapshot.serial,
        lineage=content.lineage if isinstance(content, State | Encrypted) else snapshot.label.glimpse.lineage,
        objects=objects_in(snapshot),
    )
    if row.objects is not None and objects_in(before) is not None:
        change = diff(before.objects, snapshot.objects)
        row.arrived, row.departed, row.moved = len(change.arrived), len(change.departed), len(change.moved)
    if snapshot.label.mark and snapshot.by_guard(before.version):
        row.guard_write = snapshot.label.mark.kind
    elif not version.deleted and (lock := next(reversed(locks.covering(version)), None)):
        row.command, row.who = command(lock.brief().operation), lock.brief().who
    return row


def _add_record(row: Row, alert: Alert) -> None:
    row.verdict = Judgement(
        alert.verdict, alert.rule, alert.reason, alert.severity, True, alert.id, alert.action
    )
    if alert.writer:  # The guard also sees a table's locks, which leave no trace.
        row.command, row.who = command(alert.writer.operation), alert.writer.who
