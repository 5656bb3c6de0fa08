"""`tfstate-guard run`."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import typer

from tfstate_guard.errors import UserError
from tfstate_guard_cli.common.backend import initialised_backend
from tfstate_guard_cli.common.terminal import as_text
from tfstate_guard_cli.run.apply import FAILED, Apply, Choices
from tfstate_guard_cli.run.arguments import read_arguments
from tfstate_guard_cli.run.process import Interrupted, Processes, Stop, become


def run_program(command: Sequence[str], choices: Choices) -> int:
    if not shutil.which(command[0]):
        raise UserError(f"There is no program {command[0]}. Write: tfstate-guard run -- terraform apply")
    arguments = read_arguments(command)
    if arguments is None or (backend := initialised_backend(arguments.folder)) is None:
        return become(command)
    try:
        with Processes() as processes, tempfile.TemporaryDirectory(prefix="tfstate-guard-") as private:
            status = Apply(arguments, backend, choices, processes, Path(private)).run()
    except Interrupted:
        typer.echo("\nInterrupt received. Nothing was applied.", err=True)
        return FAILED
    except Stop as stop:
        heading = "Error: tfstate-guard stopped this apply, and nothing was changed"
        typer.echo(as_text(["", heading, "", *stop.args]), err=True)
        return FAILED
    return become(command) if status is None else status
