"""`tfstate-guard resolve`."""

from tfstate_guard.alerts.advice import advise, both_ways
from tfstate_guard.errors import UserError
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.incident import Incident
from tfstate_guard.queries.open_incidents import open_incidents
from tfstate_guard.text import command_line, counted, some_of, when
from tfstate_guard_cli.common.address import Address, is_prefix, parse_prefix
from tfstate_guard_cli.common.connect import connect
from tfstate_guard_cli.common.ending import end_incidents
from tfstate_guard_cli.common.near_keys import hint_for_key
from tfstate_guard_cli.common.terminal import DRY_RUN, Manner, warn
from tfstate_guard_cli.incidents.incident_ids import id_start, refuse_several

_LONGEST_NOTE = 1000


def resolve(text: str, id: str | None, note: str, manner: Manner) -> None:
    address, note = parse_prefix(text), note.strip()
    if not 0 < len(note) <= _LONGEST_NOTE:
        raise UserError(f"--note says why it needs no more work, in at most {_LONGEST_NOTE} characters.")
    note.encode()
    guard = connect(address.bucket)
    incidents = [_named(guard, address, id)] if id is not None else _under(guard, address)
    due, held = list[Incident](), list[Incident]()
    for incident in (incident for incident in incidents if incident.open):
        is_held = incident.held and incident.is_held_by(guard.locks_and_entry(incident.key).hold)
        (held if is_held else due).append(incident)
    if held and not (due and is_prefix(address)):
        raise UserError(_about_holds(held))
    if held:
        warn(_about_holds(held))
    if due:
        lines = [f"  {a.id}  {a.severity:8}  {when(a.time)}  {a.key or a.bucket}: {a.reason}" for a in due]
        plan = [f"This closes {counted(len(due), 'incident')}, and changes no state:", *lines]
        manner.confirm(plan)
    if not manner.dry_run:
        end_incidents(guard, due, "A person resolved it.", note)
    nothing = "It is closed already." if id else "Nothing is open there."
    words = DRY_RUN if manner.dry_run else f"Resolved {counted(len(due), 'incident')}."
    data = {
        "bucket": address.bucket,
        "dry_run": manner.dry_run,
        "resolved": [a.id for a in due],
        "held": [a.id for a in held],
    }
    manner.report(data, words if due else nothing)


def _named(guard: GuardedBucket, address: Address, id: str) -> Incident:
    start = id_start(id, "`tfstate-guard status` lists the open ones.")
    if not (found := guard.ledger.incidents.with_id(start, address.key)):
        raise UserError(f"There is no incident {start} in {address}.")
    refuse_several(start, [incident.id for incident in found])
    return found[0]


def _under(guard: GuardedBucket, address: Address) -> list[Incident]:
    """A fault of the whole bucket is resolved only by its id."""
    incidents = [incident for incident in open_incidents(guard, address.key) if not incident.about_bucket]
    if is_prefix(address):
        return incidents
    incidents = [incident for incident in incidents if incident.key == address.key]
    if not incidents and guard.bucket.head(address.key) is None:
        raise UserError(
            f"{address} doesn't exist. End a prefix with /.{hint_for_key(guard.bucket, address.key)}"
        )
    return incidents


def _about_holds(held: list[Incident]) -> str:
    keys, ways = some_of(sorted({incident.key for incident in held})), both_ways(advise(held[0]))
    release = command_line("release", held[0].address)
    advice = " -- ".join(f"{step.purpose}: {step.command}" for step in ways) or f"To end it: {release}"
    return f"The guard holds {keys}, and a note ends no hold. {advice}"
