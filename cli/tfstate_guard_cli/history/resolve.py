"""`tfstate-guard resolve`."""

import shlex

from tfstate_guard.alerts.advice import advise, both_ways
from tfstate_guard.alerts.alert import Alert
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.incidents.ending import is_held_for
from tfstate_guard.text import counted, some_of
from tfstate_guard_cli.common.address import Address, is_prefix, parse_prefix
from tfstate_guard_cli.common.connect import connect
from tfstate_guard_cli.common.near_keys import hint_for_key
from tfstate_guard_cli.common.open_incidents import end_incidents, open_incidents
from tfstate_guard_cli.common.terminal import UserError, as_text, confirm, print_result, warn
from tfstate_guard_cli.common.wording import when
from tfstate_guard_cli.history.incident_ids import id_start, refuse_several

_LONGEST_NOTE = 1000


def resolve(text: str, incident: str | None, note: str, *, yes: bool, dry_run: bool, as_json: bool) -> None:
    address, note = parse_prefix(text), note.strip()
    if not 0 < len(note) <= _LONGEST_NOTE:
        raise UserError(f"--note says why it needs no more work, in at most {_LONGEST_NOTE} characters.")
    note.encode()
    guard = connect(address.bucket)
    alerts = [_named(guard, address, incident)] if incident is not None else _under(guard, address)
    due, held = list[Alert](), list[Alert]()
    for alert in (alert for alert in alerts if alert.open):
        is_held = alert.held and is_held_for(alert, guard.locks_and_entry(alert.key))
        (held if is_held else due).append(alert)
    if held and not (due and is_prefix(address)):
        raise UserError(_about_holds(held))
    if held:
        warn(_about_holds(held))
    if due:
        lines = [f"  {a.id}  {a.severity:8}  {when(a.time)}  {a.key or a.bucket}: {a.reason}" for a in due]
        plan = [f"This closes {counted(len(due), 'incident')}, and changes no state:", *lines]
        confirm(as_text(plan), yes=yes or dry_run)
    if not dry_run:
        end_incidents(guard, due, "A person resolved it.", note)
    nothing = "It is closed already." if incident else "Nothing is open there."
    words = "Dry run: nothing changed." if dry_run else f"Resolved {counted(len(due), 'incident')}."
    data = {
        "bucket": address.bucket,
        "dry_run": dry_run,
        "resolved": [a.id for a in due],
        "held": [a.id for a in held],
    }
    print_result(data, words if due else nothing, as_json=as_json)


def _named(guard: GuardedBucket, address: Address, incident: str) -> Alert:
    start = id_start(incident, "`tfstate-guard status` lists the open ones.")
    if not (found := guard.ledger.incidents.with_id(start, address.key)):
        raise UserError(f"There is no incident {start} in {address}.")
    refuse_several(start, [alert.id for alert in found])
    return found[0]


def _under(guard: GuardedBucket, address: Address) -> list[Alert]:
    """A fault of the whole bucket is resolved only by its id."""
    alerts = [alert for alert in open_incidents(guard, address.key) if not alert.about_bucket]
    if is_prefix(address):
        return alerts
    alerts = [alert for alert in alerts if alert.key == address.key]
    if not alerts and guard.bucket.head(address.key) is None:
        raise UserError(
            f"{address} doesn't exist. End a prefix with /.{hint_for_key(guard.bucket, address.key)}"
        )
    return alerts


def _about_holds(held: list[Alert]) -> str:
    keys, ways = some_of(sorted({alert.key for alert in held})), both_ways(advise(held[0]))
    release = shlex.join(["tfstate-guard", "release", str(Address(held[0].bucket, held[0].key))])
    advice = " -- ".join(f"{step.purpose}: {step.command}" for step in ways) or f"To end it: {release}"
    return f"The guard holds {keys}, and a note ends no hold. {advice}"
