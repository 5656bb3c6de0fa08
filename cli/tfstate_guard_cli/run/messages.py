"""What `terraform apply -json` prints, one message a line."""

from collections.abc import Iterator
from decimal import Decimal
from typing import IO, Any

import msgspec
from msgspec import Raw, Struct, field

from tfstate_guard.state.address import as_stored

PLANNED = "planned_change"  # These come once Terraform has the lock, and has found that the plan fits.
START, COMPLETE, ERRORED = "apply_start", "apply_complete", "apply_errored"


class Resource(Struct):
    addr: str = ""


class Hook(Struct):
    resource: Resource = field(default_factory=Resource)
    action: str = ""
    id_key: str = ""
    id_value: str = ""
    provisioner: str = ""
    output: str | None = None

    @property
    def address(self) -> str:
        return as_stored(self.resource.addr)

    @property
    def id(self) -> str | None:
        return self.id_value or None if self.id_key == "id" else None


class Message(Struct):
    type: str = ""  # Empty for a line that is no message.
    text: str = field(name="@message", default="")
    hook: Hook = field(default_factory=Hook)
    diagnostic: dict[str, Any] = {}
    changes: dict[str, Any] = {}
    outputs: dict[str, Any] = {}
    state: Raw = Raw()  # Terraform's last resort, if it can't write errored.tfstate either.

    def __repr__(self) -> str:
        return f"Message({self.type!r})"


_DECODER = msgspec.json.Decoder(Message, float_hook=Decimal)


class Log:
    """Terraform writes to a file. With a pipe, it would stall while we do, and die if we did."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._unfinished = file, b""

    def new(self) -> Iterator[tuple[bytes, Message]]:
        *lines, self._unfinished = (self._unfinished + self._file.read()).split(b"\n")
        for line in lines:
            try:
                yield line, _DECODER.decode(line)
            except (msgspec.DecodeError, UnicodeDecodeError):
                yield line, Message(text=line.decode(errors="replace"))
