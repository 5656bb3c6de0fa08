"""A command's last word, for a program or for a person."""

import typer

from tfstate_guard_cli.common.terminal import as_text, print_json


def print_result(data: object, *lines: str, as_json: bool) -> None:
    if as_json:
        print_json(data)
    else:
        typer.echo(as_text(lines))
