"""`tfstate-guard status`."""

import shlex
from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from tfstate_guard.alerts.alert import Alert, iso_time
from tfstate_guard.backend.lock import LOCK_SUFFIX, Lock
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.parallel import in_order
from tfstate_guard.state.snapshot import Snapshot
from tfstate_guard.text import counted, printable
from tfstate_guard_cli.common.address import Address, parse_prefix
from tfstate_guard_cli.common.connect import open_bucket
from tfstate_guard_cli.common.near_keys import no_state_under
from tfstate_guard_cli.common.progress import Meter
from tfstate_guard_cli.common.terminal import print_json, say
from tfstate_guard_cli.history.standing import still_open, still_wrong
from tfstate_guard_cli.history.wording import cause_of, command, content_of, done, objects_in, when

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


def status(text: str, *, as_json: bool) -> None:
    address = parse_prefix(text)
    guard = open_bucket(address.bucket)
    states, opened = [], []
    with Meter("Listing") as meter:
        by_key, about_bucket = _incidents(guard, address.key)
        sizes = dict.fromkeys(by_key, 0) | _listed(guard, address.key)
        meter.say("Reading", len(sizes))
        for standing, alerts in in_order(
            lambda key: _look_at(guard, key, by_key.get(key, [])), sorted(sizes), _AT_ONCE, sizes.__getitem__
        ):
            meter.advance()
            states += [standing] if standing else []
            opened += alerts
    if address.key and not states:
        raise no_state_under(guard.bucket, address.key)
    opened = still_wrong(guard, about_bucket) + opened
    if as_json:
        where = {"bucket": address.bucket, "prefix": address.key, "guarded": guard.deployed is not None}
        print_json({**where, "states": states, "open": opened})
    else:
        say(*_table(states), *_open_incidents(opened), _summary(guard, address, states, opened))


def _incidents(guard: GuardedBucket, prefix: str) -> tuple[dict[str, list[Alert]], list[Alert]]:
    by_key, about_bucket = defaultdict(list), []
    for alert in guard.ledger.incidents.scan() if guard.deployed else ():
        alert.departed, alert.findings = [], []  # They can be large, and `show` has them.
        if alert.about_bucket:
            about_bucket.append(alert)
        elif alert.key.startswith(prefix):
            by_key[alert.key].append(alert)
    return by_key, about_bucket


def _listed(guard: GuardedBucket, prefix: str) -> dict[str, int]:
    """A key that is being written for the first time has only its lock."""
    sizes: dict[str, int] = {}
    for key, head in guard.bucket.keys(prefix):
        sizes.setdefault(key.removesuffix(LOCK_SUFFIX), head.size)
    return sizes


def _look_at(guard: GuardedBucket, key: str, alerts: list[Alert]) -> tuple[Standing | None, list[Alert]]:
    head, seen = guard.bucket.head(key), guard.locks(key).look()
    snapshot = guard.bucket.read(key, head) if head else None
    opened = still_open(alerts, head, seen)
    if not (opened or seen.locks or (snapshot and _like_a_state(key, snapshot))):
        return None, []
    watched = guard.deployed and not guard.policy.excludes(key)
    mode = guard.policy.for_key(key).mode if watched else None
    standing = Standing(key=key, mode=mode, hold=_taken(seen.hold), lock=_taken(seen.foreign))
    if snapshot:
        standing.content, standing.cause = content_of(snapshot), cause_of(snapshot)
        standing.version, standing.time = snapshot.version.id, iso_time(snapshot.version.time)
        standing.serial, standing.objects = snapshot.serial, objects_in(snapshot)
    return standing, opened


def _like_a_state(key: str, snapshot: Snapshot) -> bool:
    named = ".tfstate" in key and not snapshot.version.deleted
    return snapshot.is_state or named or snapshot.metadata.header.lineage is not None


def _taken(lock: Lock | None) -> Taken | None:
    brief = lock and lock.brief()
    return Taken(brief.id, brief.who, command(brief.operation), brief.created) if brief else None


def _table(states: list[Standing]) -> Iterator[str]:
    if not states:
        return
    layout = f"{{:{max(3, *(len(printable(s.key)) for s in states))}}}  {{:>7}}  {{:>6}}  {{:19}}  {{}}"
    yield layout.format("KEY", "OBJECTS", "SERIAL", "WRITTEN (UTC)", "NOTE")
    for state in states:
        objects, serial = ("-" if n is None else n for n in (state.objects, state.serial))
        yield layout.format(printable(state.key), objects, serial, when(state.time or "-"), _note(state))
    yield ""


def _note(state: Standing) -> str:
    lock = state.lock
    notes = [
        state.hold and "HELD by the guard",
        lock and f"locked by {lock.who or 'someone'} ({lock.command}) since {when(lock.since[:19]) or '?'}",
        state.cause or (state.content != "state" and state.content.replace("-", " ")),
    ]
    return "; ".join(note for note in notes if isinstance(note, str))


def _open_incidents(opened: list[Alert]) -> Iterator[str]:
    for alert in opened:
        where = alert.bucket if alert.about_bucket else alert.key
        yield f"{alert.severity.upper()}  {when(alert.time)}  {where}: {alert.verdict}, {done(alert)}"
        yield f"  {alert.reason}"
        yield f"  {shlex.join(['tfstate-guard', 'show', f's3://{alert.bucket}', alert.id])}"
        yield ""


def _summary(guard: GuardedBucket, address: Address, states: list[Standing], opened: list[Alert]) -> str:
    held, locked = sum(s.hold is not None for s in states), sum(s.lock is not None for s in states)
    counts = f"{counted(len(states), 'state')}, {held} held, {locked} locked by others"
    if guard.deployed is None:
        return f"{counts}. No guard watches {address.bucket}, so there is no record of incidents."
    modes = [state.mode for state in states]
    exceptions = ((modes.count("alert"), "in alert mode"), (modes.count(None), "left out of the guard"))
    apart = "".join(f", {number} {how}" for number, how in exceptions if number)
    return f"{counts}{apart}, {counted(len(opened), 'open incident')}."
