"""The `tfstate-guard` command."""

import sys
from typing import Annotated

import typer

from tfstate_guard_cli.commands import checking, declaring, deploying, inspecting, recovering, running, trying
from tfstate_guard_cli.commands.flags import with_manner
from tfstate_guard_cli.common.terminal import clear_errors

app = typer.Typer(
    help="Restores a lost Terraform or OpenTofu state in S3, and leaves a real destroy alone.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # They can print local variables, and so a state's secrets.
    rich_markup_mode=None,
)
for command in (
    *(trying.diff, trying.sandbox, trying.demo),
    *(deploying.deploy, deploying.remove, deploying.module, deploying.probe_role),
    *(checking.doctor, checking.subscribe, checking.unsubscribe, checking.subscriptions),
    *(inspecting.backtest, inspecting.history, inspecting.status, inspecting.show, inspecting.report),
    inspecting.find,
    *(recovering.restore, recovering.release, recovering.undo, inspecting.resolve),
    *(declaring.expect, declaring.allow, declaring.withdraw, declaring.audit, declaring.probes),
):
    app.command()(clear_errors()(with_manner(command)))
app.command(context_settings=running.UP_TO_THE_PROGRAM)(clear_errors()(running.run))


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version  # Slow to import, and no command needs it.

        typer.echo(f"tfstate-guard {version('tfstate-guard')}")
        raise typer.Exit


@app.callback()
def _own_flags(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None: ...


def as_terraform() -> None:
    """For tools that take the path of one binary. The flags then come from the environment."""
    app(["run", "--", "terraform", *sys.argv[1:]])


def as_tofu() -> None:
    app(["run", "--", "tofu", *sys.argv[1:]])
