"""How each key under a prefix stands now. With a guard, it reads only those that are locked or unjudged."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from tfstate_guard.backend.lock import Lock, command
from tfstate_guard.backend.locks import CurrentLocks
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.incident import Incident
from tfstate_guard.parallel import in_order
from tfstate_guard.problems.faults import Notice
from tfstate_guard.problems.problem import main_problem
from tfstate_guard.queries.asking import Progress, Warn
from tfstate_guard.queries.holds import Listing
from tfstate_guard.queries.open_incidents import open_incidents
from tfstate_guard.state.summary import summary_of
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
    listing = Listing(guard, prefix, dict(guard.bucket.keys(prefix)), warn)

    def size(key: str) -> int:
        return 0 if listing.summary(key) else listing.size(key)

    def look_at_all(keys: list[str], *, always: bool) -> Iterable[tuple[str, Standing]]:
        for standing in in_order(lambda key: _look_at(guard, listing, key, always), keys, _AT_ONCE, size):
            progress.advance()
            if standing:
                yield standing.key, standing

    progress.say("Reading", len(listing.names))
    found = dict(look_at_all(listing.names, always=False))

    def up_to_date(incident: Incident) -> bool:
        standing = found.get(incident.key)
        held = not incident.held or bool(standing and standing.hold)
        return not isinstance(main_problem(incident), Notice) and held and bool(listing.summary(incident.key))

    opened = open_incidents(guard, prefix, up_to_date)
    # A deleted key stays in view while its incident is open.
    with_incident = {incident.key for incident in opened if not incident.about_bucket}
    found |= look_at_all(sorted(with_incident - found.keys()), always=True)
    for number, incident in enumerate(opened):
        now = found.get(incident.key)
        head = now.version if now and now.objects else None
        opened[number] = incident.as_it_stands(held=bool(now and now.hold), head=head)
    return Survey([found[key] for key in sorted(found)], opened)


def _look_at(guard: GuardedBucket, listing: Listing, key: str, always: bool) -> Standing | None:
    head = listing.heads.get(key)
    seen = guard.locks(key).look() if key in listing.locked else CurrentLocks()
    if not (head and (summary := listing.summary(key))):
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
