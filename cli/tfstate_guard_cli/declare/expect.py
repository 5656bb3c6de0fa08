"""`tfstate-guard expect`."""

from collections import Counter
from pathlib import Path
from typing import Any, get_args

import typer
from botocore.exceptions import BotoCoreError, ClientError

from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.errors import UserError
from tfstate_guard.rules.departure import PlannedAction
from tfstate_guard.state.model import Absent, Encrypted, State
from tfstate_guard.state.read import TOO_LARGE
from tfstate_guard.text import counted
from tfstate_guard_cli.common.address import Address, parse_key
from tfstate_guard_cli.common.backend import initialised_backend
from tfstate_guard_cli.common.connect import NoGuard
from tfstate_guard_cli.common.credentials import Access, access_for
from tfstate_guard_cli.common.near_keys import hint_for_key
from tfstate_guard_cli.common.pipeline import access_to, as_declared, current_state, guard_of
from tfstate_guard_cli.common.plans.garbling import is_garbled
from tfstate_guard_cli.common.plans.matching import Mismatch, Outlook, foresee
from tfstate_guard_cli.common.plans.plan_file import read_plan
from tfstate_guard_cli.common.plans.planned import PlanView, view_of
from tfstate_guard_cli.common.terminal import DRY_RUN, as_text, in_words, print_result, warn
from tfstate_guard_cli.common.terms import terms_from_now
from tfstate_guard_cli.common.times import seconds_in

_MOST_SHOWN = 30

Result = tuple[dict[str, object], str]  # For a program, and for a person.


def expect_plan(
    text: str | None,
    source: str,
    duration: str,
    role_arn: str | None,
    *,
    strict: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Without `text`, the key and the credentials are those of this folder's backend."""
    backend = initialised_backend(Path()) if text is None else None
    if text is None and backend is None:
        raise UserError("This folder has no S3 backend. Run `terraform init`, or give s3://BUCKET/KEY first.")
    address, seconds = backend.address if backend else parse_key(text or ""), seconds_in(duration)
    view, settings = view_of(read_plan(source)), backend.settings if backend else {}
    try:
        access = access_for(settings, role_arn) if backend else access_to(address.bucket, role_arn)
        fields, words = _declare(access, address, settings, view, seconds, dry_run=dry_run)
    except (NoGuard, BotoCoreError, ClientError) as error:
        if strict:
            raise
        warn(f"The plan is not declared. {in_words(error)}")
        fields, words = _needless(address, in_words(error))
    print_result({"bucket": address.bucket, "key": address.key, **fields}, words, as_json=as_json)


def _declare(
    access: Access, address: Address, settings: dict[str, Any], view: PlanView, seconds: int, *, dry_run: bool
) -> Result:
    guard, key = guard_of(access.guard, address.bucket), address.key
    if guard.settings.excludes(key):
        return _needless(address, "The guard's settings exclude this key.")
    state = current_state(access.state, address, settings)
    if isinstance(content := state.content, Absent):
        _require_first_apply(Bucket(access.state("s3"), address.bucket), address, view)
        return _needless(address, "There is no state yet, so nothing can be lost.")
    if not isinstance(content, State):
        if isinstance(content, Encrypted) or content == TOO_LARGE:
            return _needless(address, f"No plan can be matched with this state: {content.cause}.")
        raise UserError(f"Can't read {address}: {content.cause}.")

    outlook = _matched(address, view, content)
    typer.echo(as_text(_shown(address, content, outlook)), err=True)
    terms = terms_from_now(guard.aws, seconds)
    for part in [] if dry_run else as_declared(terms, key, state, outlook.foreseen):
        guard.ledger.declarations.add(part)
    counts = Counter(fate for fate, _ in outlook.fates)
    fields: dict[str, object] = {
        "recorded": not dry_run,
        "version": state.version.id,
        "serial": content.serial,
        "who": terms.who,
        "until": terms.until,
        "counts": {fate: counts[fate] for fate in get_args(PlannedAction)},
        "objects": [
            {"address": o.address, "deposed": o.deposed, "type": o.type, "id": o.shown_id, "fate": fate}
            for fate, o in outlook.fates
        ],
    }
    done = f"Declared by {terms.who} until {terms.until}. Any other loss in this apply is certain."
    return fields, DRY_RUN if dry_run else done


def _require_first_apply(bucket: Bucket, address: Address, view: PlanView) -> None:
    if existing := sum(not planned.imported for planned in view.objects):
        hint = hint_for_key(bucket, address.key) or " Check the key against the backend and the workspace."
        raise UserError(
            f"There is no state at {address}, but the plan starts from {counted(existing, 'object')}.{hint}"
        )


def _matched(address: Address, view: PlanView, state: State) -> Outlook:
    try:
        return foresee(view, state)
    except Mismatch as mismatch:
        if is_garbled(view, state):
            raise UserError(
                "The plan's non-ASCII text is garbled, as happens when PowerShell redirects or pipes it. "
                'Save it with `cmd /c "terraform show -json tfplan > plan.json"`, and give that file.'
            ) from None
        refresh = " If only a refresh changed it, run `terraform apply -refresh-only` first."
        raise UserError(
            f"The plan is for another state, or for another serial than {state.serial} of {address}: "
            f"{mismatch}. Check the key and the workspace, or run `terraform plan -out=tfplan` again."
            + (refresh if view.hides_refresh else "")
        ) from None


def _shown(address: Address, state: State, outlook: Outlook) -> list[str]:
    leaving = [(fate, found) for fate, found in outlook.fates if fate != "unsure"]
    lines = [
        f"The plan fits serial {state.serial} of {address}, and removes {counted(len(leaving), 'object')}."
    ]
    lines += [f"  {fate}  {found.label}" for fate, found in leaving[:_MOST_SHOWN]]
    if len(leaving) > _MOST_SHOWN:
        lines.append(f"  and {len(leaving) - _MOST_SHOWN} more")
    if outlook.vanished:
        lines.append(
            f"Its refresh found {counted(len(outlook.vanished), 'object')} already deleted. That is not "
            "declared: a plan in the wrong account finds the same."
        )
    return lines


def _needless(address: Address, reason: str) -> Result:
    """No reason to stop a pipeline."""
    return {"recorded": False, "reason": reason}, f"Nothing was declared for {address}. {reason}"
