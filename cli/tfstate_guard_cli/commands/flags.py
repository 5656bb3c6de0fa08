"""Flags that mean the same in every command."""

from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Don't ask first.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the plan, and change nothing.")]
BucketAddress = Annotated[str, typer.Argument(metavar="s3://BUCKET", help="The state bucket.")]
OR_HERE = "With none, the state of this folder's backend."
KeyOrPrefix = Annotated[
    str | None,
    typer.Argument(
        metavar="[s3://BUCKET[/KEY]]", help=f"A state, a prefix that ends in /, or a bucket. {OR_HERE}"
    ),
]
RoleArn = Annotated[
    str | None,
    typer.Option(
        metavar="ARN", envvar="TFSTATE_GUARD_ROLE_ARN", help="A role in the guard's account, to reach it by."
    ),
]
