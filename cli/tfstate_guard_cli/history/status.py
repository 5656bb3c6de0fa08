"""`tfstate-guard status`."""

import shlex
from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from tfstate_guard.alerts.alert import Alert, iso_time
from tfstate_guard.backend.lock import LOCK_SUFFIX, Lock
from tfstate_guard.parallel import in_order
from tfstate_guard.state.snapshot import Snapshot
from tfstate_guard.text import counted, printable
from tfstate_guard_cli.common.address import Address, parse_prefix
from tfstate_guard_cli.common.terminal import print_json
from tfstate_guard_cli.history.contents import cause_of, content_of, objects_in
from tfstate_guard_cli.history.incidents import scan_incidents, still_open, still_wrong
from tfstate_guard_cli.history.output import Meter, say
from tfstate_guard_cli.history.site import Site, open_site
from tfstate_guard_cli.history.wording import command, done, when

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
    site = open_site(address.bucket)
    states, opened = [], []
    with Meter("Listing") as meter:
        by_key, about_bucket = _incidents(site, address.key)
        sizes = dict.fromkeys(by_key, 0) | _listed(site, address.key)
        meter.expect("Reading", len(sizes))
        for standing, alerts in in_order(
            lambda key: _look_at(site, key, by_key.get(key, [])), sorted(sizes), _AT_ONCE, sizes.__getitem__
        ):
            meter.advance()
            states += [standing] if standing else []
            opened += alerts
    if address.key and not states:
        raise site.no_state_under(address)
    opened = (still_wrong(site.guard, about_bucket) if site.guard else []) + opened
    if as_json:
        guarded = site.guard is not None
        print_json(
            {
                "bucket": address.bucket,
                "prefix": address.key,
                "guarded": guarded,
                "states": states,
                "open": opened,
            }
        )
    else:
        say(*_table(states), *_open_incidents(opened), _summary(site, address, states, opened))


def _incidents(site: Site, prefix: str) -> tuple[dict[str, list[Alert]], list[Alert]]:
    by_key, about_bucket = defaultdict(list), []
    for alert in scan_incidents(site.guard) if site.guard else ():
        alert.departed, alert.findings = [], []  # They can be large, and `show` has them.
        if alert.about_bucket:
            about_bucket.append(alert)
        elif alert.key.startswith(prefix):
            by_key[alert.key].append(alert)
    return by_key, about_bucket


def _listed(site: Site, prefix: str) -> dict[str, int]:
    """A key that is being written for the first time has only its lock."""
    sizes: dict[str, int] = {}
    pages = site.bucket.s3.get_paginator("list_objects_v2").paginate(Bucket=site.bucket.name, Prefix=prefix)
    for page in pages:
        for item in page.get("Contents", []):
            sizes.setdefault(item["Key"].removesuffix(LOCK_SUFFIX), item["Size"])
    return sizes


def _look_at(site: Site, key: str, alerts: list[Alert]) -> tuple[Standing | None, list[Alert]]:
    head, seen = site.bucket.head(key), site.locks(key).look()
    snapshot = site.bucket.read(key, head) if head else None
    opened = still_open(alerts, head, seen)
    if not (opened or seen.locks or (snapshot and _like_a_state(key, snapshot))):
        return None, []
    watched = site.guard and not site.policy.excludes(key)
    mode = site.policy.rules_for(key).mode if watched else None
    standing = Standing(key=key, mode=mode, hold=_taken(seen.hold), lock=_taken(seen.foreign))
    if snapshot:
        standing.content, standing.cause = content_of(snapshot), cause_of(snapshot)
        standing.version, standing.time = snapshot.version.id, iso_time(snapshot.version.time)
        standing.serial, standing.objects = snapshot.serial, objects_in(snapshot)
    return standing, opened


def _like_a_state(key: str, snapshot: Snapshot) -> bool:
    named = ".tfstate" in key and not snapshot.version.deleted
    return snapshot.is_state or named or snapshot.label.glimpse.lineage is not None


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


def _summary(site: Site, address: Address, states: list[Standing], opened: list[Alert]) -> str:
    held, locked = sum(s.hold is not None for s in states), sum(s.lock is not None for s in states)
    counts = f"{counted(len(states), 'state')}, {held} held, {locked} locked by others"
    if site.guard is None:
        return f"{counts}. No guard watches {address.bucket}, so there is no record of incidents."
    modes = [state.mode for state in states]
    exceptions = ((modes.count("alert"), "in alert mode"), (modes.count(None), "left out of the guard"))
    return (
        ", ".join(
            [counts, *(f"{n} {how}" for n, how in exceptions if n), counted(len(opened), "open incident")]
        )
        + "."
    )
