"""`tfstate-guard status`."""

from collections.abc import Iterator

import typer

from tfstate_guard.alerts.alert import Alert
from tfstate_guard.alerts.text import steps_under
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.text import counted, printable
from tfstate_guard_cli.common.address import Address, parse_prefix
from tfstate_guard_cli.common.connect import open_bucket
from tfstate_guard_cli.common.near_keys import no_state_under
from tfstate_guard_cli.common.progress import Meter
from tfstate_guard_cli.common.terminal import UserError, print_json, say
from tfstate_guard_cli.common.wording import when
from tfstate_guard_cli.history.standing import Standing, for_a_bare_hold, for_all_holds, survey
from tfstate_guard_cli.history.wording import done


def status(text: str, *, check: bool, as_json: bool) -> None:
    address = parse_prefix(text)
    guard = open_bucket(address.bucket)
    if check and not guard.deployed:
        raise UserError(f"--check can't tell what is open: it finds no guard for {address.bucket}.")
    with Meter("Listing") as meter:
        states, opened = survey(guard, address.key, meter)
    if address.key and not states:
        raise no_state_under(guard.bucket, address.key)
    for alert in opened:
        alert.departed, alert.findings = [], []  # They can be large, and `show` has them.
    if as_json:
        where = {"bucket": address.bucket, "prefix": address.key, "guarded": guard.deployed is not None}
        by_key = sorted(opened, key=lambda alert: (not alert.about_bucket, alert.key, alert.time))
        print_json({**where, "states": states, "open": by_key})
    else:
        lines = *_open_incidents(opened), *_all_holds(address, states, opened), *_table(states)
        say(*lines, _summary(guard, address, states, opened))
    if check and (opened or any(state.hold for state in states)):
        raise typer.Exit(1)


def _all_holds(address: Address, states: list[Standing], opened: list[Alert]) -> Iterator[str]:
    held = [state.key for state in states if state.hold]
    for key in sorted(set(held) - {alert.key for alert in opened if alert.held}):
        heading = f"HELD  {key}: no open incident explains this hold."
        yield from (*steps_under(heading, [for_a_bare_hold(address.bucket, key)]), "")
    if steps := for_all_holds(address, held, opened):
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
        lock and f"locked by {lock.who or 'someone'} ({lock.command}) since {when(lock.since[:19]) or '?'}",
        state.cause or (state.content != "state" and state.content.replace("-", " ")),
    ]
    return "; ".join(note for note in notes if isinstance(note, str))


def _open_incidents(opened: list[Alert]) -> Iterator[str]:
    for alert in opened:
        where = alert.bucket if alert.about_bucket else alert.key
        what = f"{alert.verdict}, {done(alert)} (incident {alert.id})"
        yield f"{alert.severity.upper()}  {when(alert.time)}  {where}: {what}"
        yield f"  {alert.reason}"
        if all(way.command != alert.next[0] for way in alert.ways.values()):
            yield f"  {alert.next[0]}"
        for way in alert.ways.values():
            yield from (f"  # {way.advice}", f"  {way.command}")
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
