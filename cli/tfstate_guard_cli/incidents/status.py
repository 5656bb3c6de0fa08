"""`tfstate-guard status`."""

from collections.abc import Iterator

import typer

from tfstate_guard.alerts.account import account_of
from tfstate_guard.alerts.advice import for_a_bare_hold, for_all_holds
from tfstate_guard.alerts.alert import Fields, as_alert
from tfstate_guard.alerts.text import steps_under, told
from tfstate_guard.errors import UserError
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.incident import Incident
from tfstate_guard.queries.standing import Standing, survey
from tfstate_guard.text import counted, printable, when
from tfstate_guard_cli.common.address import Address, parse_prefix
from tfstate_guard_cli.common.connect import open_bucket
from tfstate_guard_cli.common.near_keys import no_state_under
from tfstate_guard_cli.common.progress import Meter
from tfstate_guard_cli.common.terminal import print_json, say, warn


def status(text: str, *, check: bool, as_json: bool) -> None:
    address = parse_prefix(text)
    guard = open_bucket(address.bucket)
    if check and not guard.deployed:
        raise UserError(f"--check can't tell what is open: it finds no guard for {address.bucket}.")
    with Meter("Listing") as meter:
        states, opened = survey(guard, address.key, meter, warn)
    if address.key and not states:
        raise no_state_under(guard.bucket, address.key)
    if as_json:
        where = {"bucket": address.bucket, "prefix": address.key, "guarded": guard.deployed is not None}
        by_key = sorted(opened, key=lambda incident: (not incident.about_bucket, incident.key, incident.time))
        brief: Fields = {"departed": [], "findings": []}  # They can be large, and `show` has them.
        print_json({**where, "states": states, "open": [as_alert(incident) | brief for incident in by_key]})
    else:
        lines = *_open_incidents(opened, states), *_all_holds(address, states, opened), *_table(states)
        say(*lines, _summary(guard, address, states, opened))
    if check and (opened or any(state.hold for state in states)):
        raise typer.Exit(1)


def _all_holds(address: Address, states: list[Standing], opened: list[Incident]) -> Iterator[str]:
    held = [state.key for state in states if state.hold]
    for key in sorted(set(held) - {incident.key for incident in opened if incident.held}):
        heading = f"HELD  The guard holds {key}, though no incident is open for it."
        yield from (*steps_under(heading, [for_a_bare_hold(address.bucket, key)]), "")
    if steps := for_all_holds(address.bucket, address.key, held, opened):
        yield from (*steps_under(f"For all {len(held)} holds at once:", steps), "")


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
        lock and f"locked {lock.in_words}",
        state.cause or (state.content != "state" and state.content.replace("-", " ")),
    ]
    return "; ".join(note for note in notes if isinstance(note, str))


def _open_incidents(opened: list[Incident], states: list[Standing]) -> Iterator[str]:
    versions = {state.key: state.version for state in states}
    for incident in opened:
        account = account_of(incident, current=versions.get(incident.key))
        yield f"{incident.severity.upper()}  {account.headline}: {incident.address}"
        for heading, *lines in told(account):
            yield from (f"  {heading}", *(f"    {line.lstrip()}" for line in lines))
        yield from (f"    # For the objects and more commands, run: tfstate-guard show {incident.id}", "")


def _summary(guard: GuardedBucket, address: Address, states: list[Standing], opened: list[Incident]) -> str:
    held, locked = sum(s.hold is not None for s in states), sum(s.lock is not None for s in states)
    counts = f"{counted(len(states), 'state')}, {held} held, {locked} locked by others"
    if guard.deployed is None:
        return f"{counts}. No guard watches {address.bucket}, so there is no record of incidents."
    modes = [state.mode for state in states]
    exceptions = ((modes.count("alert"), "in alert mode"), (modes.count(None), "left out of the guard"))
    apart = "".join(f", {number} {how}" for number, how in exceptions if number)
    return f"{counts}{apart}, {counted(len(opened), 'open incident')}."
