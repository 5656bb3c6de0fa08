"""How each key under a prefix stands now. With a guard, it reads few of the states."""

from msgspec import Struct
from msgspec.structs import replace

from tfstate_guard.aws import DENIED, ignoring
from tfstate_guard.backend.lock import Lock, command
from tfstate_guard.backend.lock_tables import in_words
from tfstate_guard.backend.locks import CurrentLocks
from tfstate_guard.evidence.later_work import with_later_work
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.incident import Incident
from tfstate_guard.ledger.lease import Judged, is_indexed
from tfstate_guard.parallel import in_order
from tfstate_guard.problems.faults import Notice
from tfstate_guard.problems.problem import main_problem
from tfstate_guard.queries.asking import Progress, Warn
from tfstate_guard.queries.open_incidents import open_incidents
from tfstate_guard.settings import LOCK_SUFFIX, Policy
from tfstate_guard.state.summary import Summary, summary_of
from tfstate_guard.text import iso_time, when


class Taken(Struct):
    id: str
    who: str
    command: str
    since: str

    @property
    def in_words(self) -> str:
        return f"by {self.who or 'someone'} ({self.command}) since {self.date}"

    @property
    def date(self) -> str:
        return when(self.since[:19]) or "?"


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


class _Listing:
    """What is known of the keys under a prefix without reading a state."""

    def __init__(self, guard: GuardedBucket, prefix: str, warn: Warn) -> None:
        self._guard, self.heads, self._judged = guard, dict(guard.bucket.keys(prefix)), dict[str, Judged]()
        with ignoring(*DENIED):
            self._judged = guard.ledger.keys.heads() if guard.deployed else {}
        # These are asked for one by one in a table that the credentials may not scan.
        known = {
            key.removesuffix(LOCK_SUFFIX) for key in (*self.heads, *self._judged) if key.startswith(prefix)
        }
        in_tables = guard.lock_tables.locks(sorted(known))
        for reason in in_words(guard.lock_tables.unread()):
            warn(f"{reason} Any lock or hold there is left out.")
        self.locked = {key.removesuffix(LOCK_SUFFIX) for key in self.heads if key.endswith(LOCK_SUFFIX)}
        self.locked |= {key for key, _ in in_tables if key.startswith(prefix)}
        # A key that is being written for the first time has only its lock.
        self.names = sorted(self.locked | {key for key in self.heads if not Policy().excludes(key)})

    def summary(self, key: str) -> Summary | None:
        """The guard's, if it is of the head. What the guard can't read, the caller may."""
        judged = self._judged.get(key)
        summary = judged.summary if judged and is_indexed(judged, self.heads.get(key)) else None
        return summary if summary and summary.content != "unreadable" else None

    def standings(self, keys: list[str], progress: Progress, *, always: bool = False) -> dict[str, Standing]:
        def size(key: str) -> int:
            return self.heads[key].size if key in self.heads and not self.summary(key) else 0

        found = {}
        for standing in in_order(lambda key: _look_at(self._guard, self, key, always), keys, size):
            progress.advance()
            if standing:
                found[standing.key] = standing
        return found


def standings(guard: GuardedBucket, prefix: str, progress: Progress, warn: Warn) -> list[Standing]:
    listing = _Listing(guard, prefix, warn)
    return list(listing.standings(listing.names, progress).values())


def survey(
    guard: GuardedBucket, prefix: str, progress: Progress, warn: Warn
) -> tuple[list[Standing], list[Incident]]:
    """With the open incidents, the most urgent first."""
    listing = _Listing(guard, prefix, warn)
    progress.say("Reading", len(listing.names))
    found = listing.standings(listing.names, progress)

    def up_to_date(incident: Incident) -> bool:
        standing = found.get(incident.key)
        held = not incident.held or bool(standing and standing.hold)
        return not isinstance(main_problem(incident), Notice) and held and bool(listing.summary(incident.key))

    opened = open_incidents(guard, prefix, up_to_date)
    # A deleted key stays in view while its incident is open.
    with_incident = {incident.key for incident in opened if not incident.about_bucket}
    found |= listing.standings(sorted(with_incident - found.keys()), progress, always=True)

    def as_it_stands(incident: Incident) -> Incident:
        now, versions = found.get(incident.key), incident.versions
        incident = replace(incident, held=incident.held and bool(now and now.hold))
        listed = None if incident.about_bucket else listing.heads.get(incident.key)
        if not (listed and now and now.version) or now.version in (versions.after, versions.restored):
            return incident
        head = guard.bucket.read(incident.key, replace(listed, id=now.version))
        return with_later_work(guard.reader(incident.key), incident, head)

    def size(incident: Incident) -> int:
        return listing.heads[incident.key].size if incident.key in listing.heads else 0

    return [found[key] for key in sorted(found)], list(in_order(as_it_stands, opened, size))


def _look_at(guard: GuardedBucket, listing: _Listing, key: str, always: bool) -> Standing | None:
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
