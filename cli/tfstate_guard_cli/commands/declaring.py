"""Commands that say what will leave a state, and find what it left behind."""

from pathlib import Path
from typing import Annotated

import typer

from tfstate_guard.errors import UserError
from tfstate_guard_cli.commands.flags import OR_HERE, AsJson, DryRun, KeyOrPrefix, RoleArn
from tfstate_guard_cli.common.address import SCHEME
from tfstate_guard_cli.common.backend import state_and_rest, state_or_here
from tfstate_guard_cli.common.terminal import Manner

For = Annotated[
    str, typer.Option("--for", metavar="DURATION", help="How long it holds: 30m, 1h30m, 2d. At most 7 days.")
]


def expect(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="[s3://BUCKET/KEY] PLAN.json",
            help="The plan is from `terraform show -json PLANFILE`, up to 1 GB. `-` is stdin. "
            "With no state, it is that of this folder's backend.",
        ),
    ],
    duration: For = "1h",
    strict: Annotated[bool, typer.Option(help="Fail without the guard. Otherwise, only warn.")] = True,
    role_arn: RoleArn = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Implied: this command never asks.")] = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Declare a plan before applying it: what it removes passes, and any other loss is repaired.

    \b
    terraform show -json tfplan | tfstate-guard expect -
    tfstate-guard expect s3://acme-state/prod.tfstate plan.json --for 3h
    """
    from tfstate_guard_cli.declare.expect import expect_plan

    *state, plan = words
    if state[1:] or (not state and plan.startswith(SCHEME)):
        raise UserError("Give one plan: tfstate-guard expect [s3://BUCKET/KEY] PLAN.json")
    expect_plan(
        next(iter(state), None), plan, duration, role_arn, strict=strict, dry_run=dry_run, as_json=as_json
    )


def allow(
    state: Annotated[
        str | None,
        typer.Argument(
            metavar="[s3://BUCKET[/KEY]]",
            help=f"A state, a prefix that ends in / or *, or the whole bucket. {OR_HERE}",
        ),
    ] = None,
    addresses: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ADDRESS]...", help="Modules, resources or instances. Without: any change."),
    ] = None,
    duration: For = "1h",
    *,
    manner: Manner,
) -> None:
    """Let objects leave a state for a while, for work by hand.

    \b
    tfstate-guard allow s3://acme-state/prod.tfstate module.legacy 'aws_subnet.private["a"]'
    tfstate-guard allow s3://acme-state/retired/ --for 30m
    """
    from tfstate_guard_cli.declare.allow import allow_work

    where, first = state_and_rest(state, None, r".*\..*")
    allow_work(where, [*filter(None, [first]), *(addresses or [])], duration, manner)


def withdraw(
    state: Annotated[
        str | None,
        typer.Argument(
            metavar="[s3://BUCKET[/KEY]]", help=f"As it was given to `expect` or `allow`. {OR_HERE}"
        ),
    ] = None,
    role_arn: RoleArn = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """End what was declared or allowed. Writes that it has already covered stay covered.

    \b
    tfstate-guard withdraw s3://acme-state/prod.tfstate
    """
    from tfstate_guard_cli.declare.withdraw import withdraw_declarations

    withdraw_declarations(state_or_here(state), role_arn, dry_run=dry_run, as_json=as_json)


def audit(
    state: KeyOrPrefix = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the import blocks to this new file.")
    ] = None,
    probe_profile: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="An AWS profile for the objects in its account. Repeatable."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Find what a state once tracked that still exists and is tracked nowhere, with import blocks.

    \b
    tfstate-guard audit s3://acme-state/prod.tfstate
    tfstate-guard audit s3://acme-state/prod.tfstate --probe-profile prod --out imports.tf
    tfstate-guard audit s3://acme-state/prod/
    """
    from tfstate_guard_cli.audit.command import audit

    audit(state_or_here(state), out, probe_profile or [], as_json=as_json)


def probes(as_json: AsJson = False) -> None:
    """List the resource types that the guard can check in AWS, and how.

    \b
    tfstate-guard probes --json
    """
    from tfstate_guard_cli.audit.known_types import list_types

    list_types(as_json=as_json)
