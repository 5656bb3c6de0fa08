"""`tfstate-guard probes`."""

from collections import Counter

import typer

from tfstate_guard.catalogue.known import how_known
from tfstate_guard_cli.common.terminal import print_json

_MEANINGS = {
    "probed": "AWS is asked about the object itself.",
    "parent": "gone if its parent is gone, and otherwise unknown.",
    "kept": "a real destroy leaves it in place, so it is evidence of nothing.",
}


def list_types(*, as_json: bool) -> None:
    known = how_known()
    if as_json:
        print_json([{"type": name, "how": how} for name, how in known.items()])
        return
    for name, how in known.items():
        typer.echo(f"{how:8}{name}")
    counts = Counter(known.values())
    typer.echo("".join(f"\n{counts[how]} {how}: {meaning}" for how, meaning in _MEANINGS.items()), err=True)
