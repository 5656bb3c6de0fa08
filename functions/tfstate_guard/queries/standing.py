"""How each key under a prefix stands now. With a guard, it reads only those that are locked or unjudged."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from tfstate_guard.aws import DENIED, ignoring
from tfstate_guard.backend.lock import Lock, command
from tfstate_guard.backend.locks import CurrentLocks
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.incident import Incident
from tfstate_guard.ledger.lease import Judged, is_indexed
from tfstate_guard.parallel import in_order
from tfstate_guard.problems.faults import Notice
from tfstate_guard.problems.problem import main_problem
from tfstate_guard.queries.asking import Progress, Warn
from tfstate_guard.queries.holds import locks_in_tables
from tfstate_guard.queries.open_incidents import open_incidents
from tfstate_guard.settings import LOCK_SUFFIX
from tfstate_guard.state.summary import Summary, summary_of
from tfstate_guard.text import iso_time

_AT_ONCE = 10


class Taken(Struct):
    id: str
    who: str
    command: str
    since: str


class Standing(Struct, kw_only=True):
    key: str
    content: str = "absent"
    cause: str | None = None
    version: str | None = None
    time: str | None = None
    serial: int | None = None
    objects: int | None = None
    mode: str | None  # None if no guard watches it.
    hold: Taken | None
    lock: Taken | None  # Another's.


class Survey(NamedTuple):
    states: list[Standing]
    open: list[Incident]  # The most urgent first.


def survey(guard: GuardedBucket, prefix: str, progress: Progress, warn: Warn) -> Survey:
    keys = _Keys(guard, prefix, warn)
    progress.say("Reading", len(keys.names))
    found = dict(keys.look_at_all(keys.names, progress))

    def up_to_date(incident: Incident) -> bool:
        standing = found.get(incident.key)
        held = not incident.held or bool(standing and standing.hold)
        return (
            not isinstance(main_problem(incident), Notice) and held and keys.summary(incident.key) is not None
        )

    opened = open_incidents(guard, prefix, up_to_date)
    # A deleted key stays in view while its incident is open.
    with_incident = {incident.key for incident in opened if not incident.about_bucket}
    found |= keys.look_at_all(
        sorted(key for key in with_incident if not found.get(key)), progress, always=True
    )
    for number, incident in enumerate(opened):
        now = found.get(incident.key)
        head = now.version if now and now.objects else None
        opened[number] = incident.as_it_stands(held=bool(now and now.hold), head=head)
    return Survey([standing for _, standing in sorted(found.items()) if standing], opened)


class _Keys:
    def __init__(self, guard: GuardedBucket, prefix: str, warn: Warn) -> None:
        self._guard, self._judged = guard, dict[str, Judged]()
        self._heads = dict(guard.bucket.keys(prefix))
        # A key that is being written for the first time has only its lock.
        locked = {key.removesuffix(LOCK_SUFFIX) for key in self._heads if key.endswith(LOCK_SUFFIX)}
        with ignoring(*DENIED):
            self._judged = guard.ledger.keys.heads() if guard.deployed else {}
        locked |= {key for key, _ in locks_in_tables(guard, prefix, [*self._heads, *self._judged], warn)}
        self._locked = locked
        self.names = sorted(locked | {key for key in self._heads if not key.endswith(LOCK_SUFFIX)})

    def summary(self, key: str) -> Summary | None:
        """The guard's, if it is of the head. What the guard can't read, the caller may."""
        judged = self._judged.get(key)
        summary = judged.summary if judged and is_indexed(judged, self._heads.get(key)) else None
        return summary if summary and summary.content != "unreadable" else None

    def look_at_all(
        self, keys: list[str], progress: Progress, *, always: bool = False
    ) -> Iterable[tuple[str, Standing | None]]:
        def size(key: str) -> int:
            return head.size if (head := self._heads.get(key)) and not self.summary(key) else 0

        looks = in_order(lambda key: self._look_at(key, always=always), keys, _AT_ONCE, size)
        for key, standing in zip(keys, looks, strict=True):
            progress.advance()
            yield key, standing

    def _look_at(self, key: str, *, always: bool) -> Standing | None:
        guard, head = self._guard, self._heads.get(key)
        seen = guard.locks(key).look() if key in self._locked else CurrentLocks()
        if not (head and (summary := self.summary(key))):
            head = guard.bucket.head(key)
            summary = summary_of(guard.bucket.read(key, head)) if head else None
        seen.entry = summary.hold if summary else None
        named = ".tfstate" in key and head and not head.deleted
        if not (always or seen.locks or named or (summary and summary.like_a_state)):
            return None
        watched = guard.deployed and not guard.policy.excludes(key)
        mode = guard.policy.for_key(key).mode if watched else None
        standing = Standing(key=key, mode=mode, hold=_taken(seen.hold), lock=_taken(seen.foreign))
        if head and summary:
            standing.content, standing.cause = summary.content, summary.cause
            standing.version, standing.time = summary.version, iso_time(head.time)
            standing.serial, standing.objects = summary.serial, summary.objects
        return standing


def _taken(lock: Lock | None) -> Taken | None:
    brief = lock and lock.brief()
    return Taken(brief.id, brief.who, command(brief.operation), brief.created) if brief else None
