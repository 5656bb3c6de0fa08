"""Commands that read a bucket's history."""

from pathlib import Path
from typing import Annotated

import typer

from tfstate_guard_cli.commands.flags import OR_HERE, AsJson, KeyOrPrefix
from tfstate_guard_cli.common.backend import backend_here, state_and_rest, state_or_here
from tfstate_guard_cli.common.terminal import Manner

_Prefix = Annotated[
    str | None,
    typer.Argument(
        metavar="[s3://BUCKET[/PREFIX]]", help=f"A bucket, or the keys that start with PREFIX. {OR_HERE}"
    ),
]
_Config = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Judge by this file's settings, not a deployed guard's.")
]


def backtest(
    states: _Prefix = None,
    config: _Config = None,
    everything: Annotated[bool, typer.Option("--all", help="List every notice too.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show what the guard would have done in a bucket's past. Changes nothing.

    It needs no stack. AWS tells only what exists today, so a loss whose objects
    have since been destroyed reads as a destroy.

    \b
    tfstate-guard backtest s3://acme-state
    tfstate-guard backtest s3://acme-state/prod/ --config guard.toml
    """
    from tfstate_guard_cli.history.backtest import backtest

    backtest(state_or_here(states), config, everything=everything, as_json=as_json)


def history(
    state: Annotated[str | None, typer.Argument(metavar="[s3://BUCKET/KEY]", help=OR_HERE)] = None,
    address: Annotated[
        str | None,
        typer.Argument(metavar="[ADDRESS]", help="Only where this instance, resource or module changed."),
    ] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=0, help="How many versions. 0 lists all.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List a state's versions, newest first, with who wrote each and its verdict.

    \b
    tfstate-guard history s3://acme-state/prod.tfstate
    tfstate-guard history s3://acme-state/prod.tfstate --limit 0 --json
    tfstate-guard history s3://acme-state/prod.tfstate aws_db_instance.main
    """
    from tfstate_guard_cli.history.history import follow_address, history

    state, address = state_and_rest(state, address, ".+")
    if address is None:
        history(state, limit, as_json=as_json)
    else:
        follow_address(state, address, limit, as_json=as_json)


def find(
    states: _Prefix = None,
    query: Annotated[
        str | None, typer.Argument(metavar="[QUERY]", help="An ARN, an id or an address.")
    ] = None,
    twice: Annotated[bool, typer.Option("--twice", help="List what more than one state tracks.")] = False,
    as_json: AsJson = False,
) -> None:
    """Say which states track an object, since when and by whose run, or when it left.

    With no guard, it reads the bucket.

    \b
    tfstate-guard find s3://acme-state arn:aws:iam::123456789012:role/app
    tfstate-guard find s3://acme-state/prod/ module.db.aws_db_instance.main
    tfstate-guard find s3://acme-state --twice
    """
    from tfstate_guard_cli.find.command import find

    if query is None and not twice and states and backend_here():
        states, query = None, states
    find(state_or_here(states, whole_bucket=True), query, twice=twice, as_json=as_json)


def status(
    states: _Prefix = None,
    check: Annotated[bool, typer.Option("--check", help="Exit with 1 while anything is open.")] = False,
    as_json: AsJson = False,
) -> None:
    """List what needs a person, and then a bucket's states, holds and locks.

    \b
    tfstate-guard status s3://acme-state
    tfstate-guard status s3://acme-state/prod/ --check --json
    """
    from tfstate_guard_cli.incidents.status import status

    status(state_or_here(states), check=check, as_json=as_json)


def resolve(
    note: Annotated[str, typer.Option(metavar="TEXT", help="Why it needs no more work.")],
    where: KeyOrPrefix = None,
    incident: Annotated[
        str | None,
        typer.Argument(metavar="[ID]", help="The id, or its start. With none, all that are open there."),
    ] = None,
    *,
    manner: Manner,
) -> None:
    """Close an incident that needs no more work. It changes no state.

    \b
    tfstate-guard resolve s3://acme-state 9f2c41d07be3a655 --note "The removed block was meant."
    tfstate-guard resolve s3://acme-state/retired/ --note "Handed over to the data team."
    """
    from tfstate_guard_cli.incidents.resolve import resolve

    resolve(*state_and_rest(where, incident, "[0-9a-fA-F]+"), note, manner)


def show(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="[s3://BUCKET[/KEY]] ID",
            help="The id, or its start. With no bucket, it is this folder's, or any of this region.",
        ),
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Only write its import blocks, to this new file.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Tell what happened in an incident, with all its objects and what to run.

    \b
    tfstate-guard show 9f2c41d07be3a655
    tfstate-guard show s3://acme-state/prod.tfstate 9f2c
    tfstate-guard show s3://acme-state 9f2c --out imports.tf
    """
    from tfstate_guard_cli.incidents.show import show

    here = [state_or_here(None, whole_bucket=True)] if not words[1:] and backend_here() else []
    show([*here, *words], out, as_json=as_json)


def report(
    states: _Prefix = None,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="Where to write it.")] = Path(
        "tfstate-guard-report.html"
    ),
    config: _Config = None,
    as_json: AsJson = False,
) -> None:
    """Write one HTML page with what is held or open, and then each state's history.

    \b
    tfstate-guard report s3://acme-state
    tfstate-guard report s3://acme-state/prod/ --output prod.html
    """
    from tfstate_guard_cli.report.command import report

    report(state_or_here(states), output, config, as_json=as_json)
