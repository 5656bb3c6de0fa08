"""JSON that appears as it is found."""

import msgspec
import typer


class JsonStream:
    """One JSON object, whose list is printed item by item. An early failure leaves stdout empty."""

    def __init__(self, name: str, **fields: object) -> None:
        self._opening: bytes | None = msgspec.json.encode(fields | {name: []}).removesuffix(b"]}")

    def add(self, item: object) -> None:
        typer.echo((self._opening or b",") + msgspec.json.encode(item))
        self._opening = None

    def end(self, **fields: object) -> None:
        typer.echo((self._opening or b"") + b"]," + msgspec.json.encode(fields).removeprefix(b"{"))
