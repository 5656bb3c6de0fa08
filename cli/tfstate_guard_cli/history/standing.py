"""How each key under a prefix stands now. With a guard, it reads only those that are locked or unjudged."""

import shlex
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from tfstate_guard.alerts.advice import DESTROYS, Step, as_it_stands
from tfstate_guard.alerts.alert import Alert, iso_time
from tfstate_guard.alerts.notices import NOTICES
from tfstate_guard.aws import DENIED, ignoring
from tfstate_guard.backend.lock import LOCK_SUFFIX, Lock
from tfstate_guard.backend.locks import CurrentLocks
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.ledger.lease import Judged, is_indexed
from tfstate_guard.parallel import in_order
from tfstate_guard.state.summary import Summary, summary_of
from tfstate_guard.text import common_folder
from tfstate_guard_cli.common.address import Address
from tfstate_guard_cli.common.holds import locks_in_tables
from tfstate_guard_cli.common.open_incidents import open_incidents
from tfstate_guard_cli.common.progress import Meter
from tfstate_guard_cli.common.wording import command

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
    open: list[Alert]  # The most urgent first.


def survey(guard: GuardedBucket, prefix: str, meter: Meter) -> Survey:
    keys = _Keys(guard, prefix)
    meter.say("Reading", len(keys.names))
    found = dict(keys.look_at_all(keys.names, meter))

    def up_to_date(alert: Alert) -> bool:
        standing = found.get(alert.key)
        held = not alert.held or bool(standing and standing.hold)
        return alert.rule not in NOTICES and held and keys.summary(alert.key) is not None

    opened = open_incidents(guard, prefix, up_to_date, keys.unindexed)
    # A deleted key stays in view while its incident is open.
    with_incident = {alert.key for alert in opened if not alert.about_bucket}
    found |= keys.look_at_all(sorted(key for key in with_incident if not found.get(key)), meter, always=True)
    for number, alert in enumerate(opened):
        now = found.get(alert.key)
        head = now.version if now and now.objects else None
        opened[number] = as_it_stands(alert, held=bool(now and now.hold), head=head)
    return Survey([standing for _, standing in sorted(found.items()) if standing], opened)


def for_all_holds(prefix: Address, held: list[str], opened: list[Alert]) -> list[Step]:
    """Both ways, if one command ends these holds and no other, and is right for each."""
    folder, restored = common_folder(held), {alert.key for alert in opened if alert.held and alert.wrote}
    unrestored = any(alert.held and not alert.wrote for alert in opened)
    if len(held) < 2 or not folder.startswith(prefix.key) or not restored >= set(held) or unrestored:
        return []
    where = str(Address(prefix.bucket, folder))
    return [
        Step(
            f"If they were accidents, fix the cause, then end the holds. {DESTROYS.format('came')}",
            shlex.join(["tfstate-guard", "release", where]),
        ),
        Step(
            "If they were meant, undo them. What came back leaves the states again",
            shlex.join(["tfstate-guard", "undo", where, "--held"]),
        ),
    ]


def for_a_bare_hold(bucket: str, key: str) -> Step:
    """A hold can outlast its incident or its guard, and a copy of a held state has the entry too."""
    purpose = "End the hold. It first names what an apply may destroy, and how to keep that out of the state"
    return Step(purpose, shlex.join(["tfstate-guard", "release", str(Address(bucket, key))]))


class _Keys:
    def __init__(self, guard: GuardedBucket, prefix: str) -> None:
        self._guard, self._judged = guard, dict[str, Judged]()
        self._heads = dict(guard.bucket.keys(prefix))
        # A key that is being written for the first time has only its lock.
        locked = {key.removesuffix(LOCK_SUFFIX) for key in self._heads if key.endswith(LOCK_SUFFIX)}
        with ignoring(*DENIED):
            self._judged = guard.ledger.keys.heads() if guard.deployed else {}
        locked |= {key for key, _ in locks_in_tables(guard, prefix, [*self._heads, *self._judged])}
        self._locked = locked
        self.unindexed = [
            key for key, each in self._judged.items() if key.startswith(prefix) and not each.summary
        ]
        self.names = sorted(locked | {key for key in self._heads if not key.endswith(LOCK_SUFFIX)})

    def summary(self, key: str) -> Summary | None:
        """The guard's, if it is of the head. What the guard can't read, the caller may."""
        judged = self._judged.get(key)
        summary = judged.summary if judged and is_indexed(judged, self._heads.get(key)) else None
        return summary if summary and summary.content != "unreadable" else None

    def look_at_all(
        self, keys: list[str], meter: Meter, *, always: bool = False
    ) -> Iterable[tuple[str, Standing | None]]:
        def size(key: str) -> int:
            return head.size if (head := self._heads.get(key)) and not self.summary(key) else 0

        looks = in_order(lambda key: self._look_at(key, always=always), keys, _AT_ONCE, size)
        for key, standing in zip(keys, looks, strict=True):
            meter.advance()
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
