"""Commands that need no guard and no AWS account."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from tfstate_guard.errors import UserError
from tfstate_guard_cli.commands.flags import AsJson


def diff(
    old: Annotated[str, typer.Argument(help="A file, or s3://BUCKET/KEY[?versionId=ID].")],
    new: Annotated[str, typer.Argument(help="The same, for the later state.")],
    as_json: AsJson = False,
) -> None:
    """Show which objects were removed, added and moved between two states.

    \b
    tfstate-guard diff terraform.tfstate.backup terraform.tfstate
    tfstate-guard diff 's3://acme-state/prod.tfstate?versionId=3sL4kq' s3://acme-state/prod.tfstate
    """
    from tfstate_guard_cli.history.diff import show_diff

    show_diff(old, new, as_json=as_json)


def sandbox(
    port: Annotated[int, typer.Option(min=0, max=65535, help="On loopback. 0 takes any free one.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Run the guard on a local imitation of AWS, to try your own terraform or the module on it.

    \b
    tfstate-guard sandbox --port 4566
    """
    with _needing_moto():
        from tfstate_guard_cli.sandbox.command import serve

        serve(port, as_json=as_json)


def demo() -> None:
    """Play six stories on a local imitation of AWS. If terraform is on the PATH, it ends with `fix`."""
    with _needing_moto():
        from tfstate_guard_cli.sandbox.demo.command import play

        if not play():
            raise typer.Exit(1)


@contextmanager
def _needing_moto() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise UserError(f"{error}. Install tfstate-guard again with its [sandbox] extra.") from None
