"""Commands that write a state or end a hold."""

from typing import Annotated

import typer

from tfstate_guard_cli.commands.flags import OR_HERE, KeyOrPrefix, RoleArn
from tfstate_guard_cli.common.address import SCHEME
from tfstate_guard_cli.common.backend import backend_here, state_or_here
from tfstate_guard_cli.common.terminal import Manner

LockTables = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="The backend's DynamoDB table, if it isn't found. Repeatable."),
]


def fix(
    var_file: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="As Terraform's -var-file. Repeatable.")
    ] = None,
    var: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="As its -var. Repeatable.")
    ] = None,
    program: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="Terraform or OpenTofu, if not the one that the folder shows."),
    ] = None,
    role_arn: RoleArn = None,
    *,
    manner: Manner,
) -> None:
    """Put this folder's state right, by what its providers find and its configuration has.

    It shows its plan and asks, ends any hold and incident, and then checks that `terraform plan` neither
    destroys what came back nor builds again what exists. It never applies, and needs no deployed guard.

    \b
    tfstate-guard fix
    tfstate-guard fix --var-file prod.tfvars --dry-run
    """
    from tfstate_guard_cli.fix import command

    variables = [*(f"-var-file={file}" for file in var_file or ()), *(f"-var={each}" for each in var or ())]
    command.fix(program, variables, role_arn, manner)


def restore(
    state: Annotated[
        list[str] | None,
        typer.Argument(metavar="[s3://BUCKET/KEY]", help=f"The state, or a prefix that ends in /. {OR_HERE}"),
    ] = None,
    version: Annotated[str | None, typer.Option(metavar="ID", help="Restore this version.")] = None,
    at: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Restore what was current then. Local, unless it has a zone."),
    ] = None,
    last_good: Annotated[
        bool, typer.Option("--last-good", help="Restore the last version before the latest loss.")
    ] = False,
    errored: Annotated[
        bool, typer.Option("--errored", help="Restore the errored.tfstate that `run` kept in the bucket.")
    ] = False,
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ADDRESS...", help="Put back only these instances, resources, modules or output.NAME."
        ),
    ] = None,
    missing: Annotated[
        bool,
        typer.Option(
            "--missing", help="Put back only what is lacking, unless it is gone or in another state."
        ),
    ] = False,
    deleted: Annotated[
        bool,
        typer.Option("--deleted", help="With a prefix and --at: bring back only the keys deleted since."),
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="With --only: put their earlier values over the current ones.")
    ] = False,
    duplicates: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Take their addresses back, and write what had taken them here."),
    ] = None,
    originals: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Keep what has taken their addresses, and write them here."),
    ] = None,
    lock_table: LockTables = None,
    *,
    manner: Manner,
) -> None:
    """Put an earlier version of a state back, whole or in part. It needs no deployed guard.

    \b
    tfstate-guard restore s3://acme-state/prod.tfstate --last-good
    tfstate-guard restore s3://acme-state/prod.tfstate --last-good --missing
    tfstate-guard restore s3://acme-state/prod.tfstate --last-good --missing --duplicates dup.tfstate
    tfstate-guard restore s3://acme-state/prod.tfstate --last-good --only random_password.db --overwrite
    tfstate-guard restore s3://acme-state/prod.tfstate --at "2h ago" --only aws_vpc.main module.db
    tfstate-guard restore s3://acme-state/prod.tfstate --version 3HL4kqtJ
    tfstate-guard restore s3://acme-state/prod.tfstate --errored
    tfstate-guard restore s3://acme-state/prod/ --at "2026-03-01 14:00 UTC" --dry-run
    tfstate-guard restore s3://acme-state --deleted --at "2h ago"
    """
    from tfstate_guard_cli.restore import command
    from tfstate_guard_cli.restore.request import Request, read_aside, read_words

    words = state or []
    if not any(word.startswith(SCHEME) for word in words) and (not words or (only and backend_here())):
        words.insert(0, state_or_here(None))
    asked = read_words(words, only or [], version, at, last_good + errored)
    request = Request(*asked, missing, overwrite, read_aside(duplicates, originals), deleted, errored)
    command.restore(request, lock_table or [], manner)


def release(state: KeyOrPrefix = None, lock_table: LockTables = None, *, manner: Manner) -> None:
    """End the guard's hold on a state, and keep the restore.

    It first names what came back. The next apply destroys any of it that has no block in the configuration.

    \b
    tfstate-guard release s3://acme-state/prod.tfstate
    tfstate-guard release s3://acme-state/prod/
    """
    from tfstate_guard_cli.restore import decide

    decide.release(state_or_here(state), lock_table or [], manner)


def undo(
    state: KeyOrPrefix = None,
    held: Annotated[bool, typer.Option("--held", help="Undo only where the guard holds the state.")] = False,
    lock_table: LockTables = None,
    *,
    manner: Manner,
) -> None:
    """Put back what a restore replaced, the guard's or your own, and end any hold.

    \b
    tfstate-guard undo s3://acme-state/prod.tfstate
    tfstate-guard undo s3://acme-state/retired/ --held
    """
    from tfstate_guard_cli.restore import decide

    decide.undo(state_or_here(state), lock_table or [], manner, held=held)
