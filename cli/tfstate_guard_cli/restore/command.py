"""Checks the flags, then plans, asks, writes and reports."""

from collections.abc import Sequence

import typer
from botocore.exceptions import BotoCoreError, ClientError

from tfstate_guard.alerts.alert import iso_time
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.restore.manual import CannotRestore
from tfstate_guard_cli.common.address import SCHEME, Address, parse_address, parse_prefix
from tfstate_guard_cli.common.progress import Meter
from tfstate_guard_cli.common.terminal import UserError, confirm, print_json
from tfstate_guard_cli.common.times import describe, parse_moment
from tfstate_guard_cli.restore.opening import open_for_writing
from tfstate_guard_cli.restore.plan import Plan
from tfstate_guard_cli.restore.planner import Request, make_plans
from tfstate_guard_cli.restore.show import as_data, outcome_text, plan_text
from tfstate_guard_cli.restore.write import carry_out


def read_request(
    words: Sequence[str],
    version: str | None,
    at: str | None,
    only: Sequence[str],
    *,
    last_good: bool,
    missing: bool,
) -> Request:
    """`words` holds the state, and every address of `--only A B` but the first."""
    more = list(words)
    more.remove(text := next((word for word in words if word.startswith(SCHEME)), words[0]))
    if more and not only:
        hint = 'Put a time in quotes: --at "2026-03-01 14:00".' if at else "Name objects after --only."
        raise UserError(f"{more[0]} is one word too many. {hint}")
    key = text.removeprefix(SCHEME).partition("/")[2]
    address = parse_prefix(text) if text.startswith(SCHEME) and not key else parse_address(text)
    if sum(given is not None for given in (version, address.version, at)) + last_good != 1 or version == "":
        raise UserError("Say which version, with one of --version ID, --at TIME and --last-good.")
    if only and missing:
        raise UserError("Give --only or --missing, not both.")
    address = address._replace(version=address.version or (version and version.strip()))
    request = Request(address, None if at is None else parse_moment(at), [*only, *more], missing)
    if request.prefix and (at is None or only or missing):
        raise UserError(f"{text} is a prefix, which is restored whole, with --at TIME. Or name one key.")
    return request


def restore(request: Request, lock_tables: Sequence[str], *, yes: bool, dry_run: bool, as_json: bool) -> None:
    bucket = request.address.bucket
    with Meter("Planning") as meter:
        guard, notes = open_for_writing(bucket, lock_tables)
        plans = make_plans(guard, request, meter)
    due = [plan for plan in plans if plan.outcome == "planned"]
    preface = [f"Time understood: {describe(request.at)}"] if request.at else []
    if text := plan_text(bucket, plans, preface + (notes if due else [])):
        confirm(text, yes=yes or dry_run or not due)
    try:
        if not dry_run:
            _write(guard, due, one_of_many=request.prefix)
    except KeyboardInterrupt:
        _report(notes, request, plans, dry_run=dry_run, as_json=as_json)
        raise
    _report(notes, request, plans, dry_run=dry_run, as_json=as_json)
    if any(plan.outcome == "failed" or (request.only and plan.left_out) for plan in plans):
        raise typer.Exit(1)


def _write(guard: GuardedBucket, plans: Sequence[Plan], *, one_of_many: bool) -> None:
    with Meter("Restoring") as meter:
        for number, plan in enumerate(plans, 1):
            meter.say(f"Restoring {plan.key} ({number} of {len(plans)})")
            try:
                if plan.source:
                    carry_out(guard, plan, plan.source)
            except (CannotRestore, UserError, BotoCoreError, ClientError) as error:
                cause = str(error).rstrip(".")
                if not one_of_many:
                    raise UserError(
                        f"Can't restore {Address(guard.bucket.name, plan.key)}: {cause}."
                    ) from None
                plan.leave(f"Can't restore it: {cause}.", "failed")
            except KeyboardInterrupt:
                plan.leave("Interrupted. `tfstate-guard history` shows whether it was written.", "failed")
                for untouched in plans[number:]:
                    untouched.leave("Interrupted before its turn.", "skipped")
                raise


def _report(
    notes: list[str], request: Request, plans: Sequence[Plan], *, dry_run: bool, as_json: bool
) -> None:
    bucket = request.address.bucket
    if as_json:
        at = request.at and iso_time(request.at.timestamp())
        keys = [as_data(plan) for plan in plans]
        print_json({"bucket": bucket, "at": at, "dry_run": dry_run, "notes": notes, "keys": keys})
    else:
        typer.echo(outcome_text(bucket, plans))
