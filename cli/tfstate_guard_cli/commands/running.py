"""The command that stands in for terraform and tofu."""

from typing import Annotated

import typer

from tfstate_guard_cli.commands.flags import RoleArn

# What follows the program's name is the program's, with or without `--`.
UP_TO_THE_PROGRAM = {"allow_interspersed_args": False}


def run(
    command: Annotated[
        list[str], typer.Argument(metavar="-- PROGRAM [ARGS]...", help="As you would type it without this.")
    ],
    strict: Annotated[
        bool,
        typer.Option("--strict", envvar="TFSTATE_GUARD_STRICT", help="Refuse to go on without the guard."),
    ] = False,
    role_arn: RoleArn = None,
    accept_deleted: Annotated[
        bool,
        typer.Option(
            "--accept-deleted",
            envvar="TFSTATE_GUARD_ACCEPT_DELETED",
            help="Go on although the refresh found nearly everything deleted.",
        ),
    ] = False,
    accept_duplicates: Annotated[
        bool,
        typer.Option(
            "--accept-duplicates",
            envvar="TFSTATE_GUARD_ACCEPT_DUPLICATES",
            help="Go on although the plan creates what was lost and still exists.",
        ),
    ] = False,
) -> None:
    """Run terraform or tofu. An apply is declared and journalled, and stops before it does harm.

    \b
    tfstate-guard run -- terraform apply
    tfstate-guard run --strict -- tofu apply tfplan
    """
    from tfstate_guard_cli.run.apply import Choices
    from tfstate_guard_cli.run.command import run_program

    raise typer.Exit(run_program(command, Choices(strict, role_arn, accept_deleted, accept_duplicates)))
