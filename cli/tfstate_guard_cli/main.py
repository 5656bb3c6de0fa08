"""The `tfstate-guard` command."""

from collections.abc import Callable
from functools import wraps
from inspect import Signature, signature
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from tfstate_guard_cli.commands import checking, declaring, deploying, inspecting, recovering, running, trying
from tfstate_guard_cli.commands.flags import AsJson, DryRun, Yes
from tfstate_guard_cli.common.address import from_link
from tfstate_guard_cli.common.backend import TAKEN_FROM
from tfstate_guard_cli.common.terminal import Manner, clear_errors
from tfstate_guard_cli.overview import overview

_ADDRESSES = ("state", "states", "where", "bucket", "old", "new", "words")  # The parameters' names.


def _with_manner(command: Callable[..., None]) -> Callable[..., None]:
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


def _taking_links(command: Callable[..., None]) -> Callable[..., None]:
    """Wherever a command takes an address, a link from the S3 console will do."""

    @wraps(command)
    def with_addresses(**given: Any) -> None:
        for name in given.keys() & _ADDRESSES:
            typed = given[name]
            given[name] = [*map(from_link, typed)] if isinstance(typed, list) else typed and from_link(typed)
        command(**given)

    return with_addresses


class _Commands(TyperGroup):
    def format_help(self, _: Any, formatter: Any) -> None:
        formatter.write(overview())


app = typer.Typer(
    cls=_Commands,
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
    *(recovering.fix, recovering.restore, recovering.release, recovering.undo, inspecting.resolve),
    *(declaring.expect, declaring.allow, declaring.withdraw, declaring.audit, declaring.probes),
):
    app.command()(clear_errors()(_taking_links(_with_manner(command))))
app.command(context_settings=running.UP_TO_THE_PROGRAM)(clear_errors()(running.run))


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version  # Slow to import, and no command needs it.

        typer.echo(f"tfstate-guard {version('tfstate-guard')}")
        raise typer.Exit


@app.callback()
def _own_flags(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    TAKEN_FROM.set(None)
