"""Plans, asks, writes and reports."""

from collections.abc import Sequence

import typer
from botocore.exceptions import BotoCoreError, ClientError

from tfstate_guard.errors import UserError
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.restore.manual import CannotRestore
from tfstate_guard.text import iso_time
from tfstate_guard_cli.common.address import Address
from tfstate_guard_cli.common.progress import Meter
from tfstate_guard_cli.common.terminal import Manner
from tfstate_guard_cli.common.times import describe
from tfstate_guard_cli.restore.opening import open_for_writing
from tfstate_guard_cli.restore.plan import Plan
from tfstate_guard_cli.restore.planner import make_plans
from tfstate_guard_cli.restore.request import Request
from tfstate_guard_cli.restore.show import as_data, outcome_lines, plan_lines
from tfstate_guard_cli.restore.write import carry_out


def restore(request: Request, lock_tables: Sequence[str], manner: Manner) -> None:
    bucket = request.address.bucket
    with Meter("Planning") as meter:
        guard, notes = open_for_writing(bucket, lock_tables)
        plans = make_plans(guard, request, meter)
    due = [plan for plan in plans if plan.outcome == "planned"]
    preface = [f"Time understood: {describe(request.at)}"] if request.at else []
    if lines := [*preface, *(notes if due else []), *plan_lines(bucket, plans)]:
        manner.confirm(lines, asks=bool(due))
    interrupt = None
    try:
        if not manner.dry_run:
            _write(guard, due, one_of_many=request.prefix)
    except KeyboardInterrupt as caught:
        interrupt = caught
    at, keys = request.at and iso_time(request.at.timestamp()), [as_data(plan) for plan in plans]
    data = {"bucket": bucket, "at": at, "dry_run": manner.dry_run, "notes": notes, "keys": keys}
    manner.report(data, *outcome_lines(bucket, plans))
    if interrupt:
        raise interrupt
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
