"""Flags that mean the same in every command."""

from collections.abc import Callable
from functools import wraps
from inspect import Signature, signature
from typing import Annotated, Any

import typer

from tfstate_guard_cli.common.terminal import Manner

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Don't ask first.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the plan, and change nothing.")]
BucketAddress = Annotated[str, typer.Argument(metavar="s3://BUCKET", help="The state bucket.")]
KeyOrPrefix = Annotated[
    str, typer.Argument(metavar="s3://BUCKET[/KEY]", help="A state, a prefix that ends in /, or a bucket.")
]
StateAddress = Annotated[str, typer.Argument(metavar="s3://BUCKET/KEY", help="The state.")]
RoleArn = Annotated[
    str | None,
    typer.Option(
        metavar="ARN", envvar="TFSTATE_GUARD_ROLE_ARN", help="A role in the guard's account, to reach it by."
    ),
]


def with_manner(command: Callable[..., None]) -> Callable[..., None]:
    """Shows typer a command's `manner` as the three flags that it is made of."""
    parameters = dict(signature(command).parameters)
    if not parameters.pop("manner", None):
        return command

    def with_flags(
        *, yes: Yes = False, dry_run: DryRun = False, as_json: AsJson = False, **given: Any
    ) -> None:
        command(**given, manner=Manner(yes, dry_run, as_json))

    *flags, _ = signature(with_flags).parameters.values()
    vars(with_flags)["__signature__"] = Signature([*parameters.values(), *flags])
    return wraps(command)(with_flags)
