"""Resource addresses, as Terraform prints them, as the guard keeps them, and as people type them."""

import json
import re
from collections.abc import Sequence
from difflib import get_close_matches

from tfstate_guard.state.model import StateObject
from tfstate_guard_cli.common.terminal import UserError

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_NAME = rf"[^\W\d][\w-]*(?:\[(?:[0-9]+|{_QUOTED})\])?"
_ADDRESS = re.compile(rf"(?:module\.{_NAME}\.)*[^\W\d][\w-]*\.{_NAME}")
_DATA_SOURCE = re.compile(rf"(?:module\.{_NAME}\.)*data\.")
_INDEX = re.compile(rf"\[(?:({_QUOTED})|([^\]]*))\]")
_STEP = re.compile(rf"{_QUOTED}|([.\[])")
_LAST_KEY = re.compile(rf"(?<=\[){_QUOTED}(?=\]$)")
_ESCAPE = re.compile(r"\\U(00(?:0[0-9a-f]|10)[0-9a-f]{4})|\\.")


def as_stored(address: str) -> str:
    """Terraform quotes an instance's key as HCL, and the guard as JSON. A module's key stays as it is."""

    def requoted(key: re.Match[str]) -> str:
        text = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)) if escape[1] else escape[0], key[0])
        try:
            return json.dumps(json.loads(text.replace("$${", "${").replace("%%{", "%{")), ensure_ascii=False)
        except ValueError:
            return key[0]

    return _LAST_KEY.sub(requoted, address)


def as_meant(typed: str) -> str:
    """A shell turns `a["blue"]` into `a[blue]`, which can mean nothing else."""

    def quoted(index: re.Match[str]) -> str:
        bare = index[2]
        return index[0] if bare is None or bare.isdigit() else '["{}"]'.format(bare.strip("'\"\\"))

    address = _INDEX.sub(quoted, typed.strip().strip("'").removesuffix("[*]").removesuffix(".*"))
    if _DATA_SOURCE.match(address):
        raise UserError(f"{typed} is a data source. Those may always leave a state.")
    if not _ADDRESS.fullmatch(address):
        raise UserError(
            f"{typed} is not the address of a module, resource or instance. "
            "Write it as `terraform state list` does, in single quotes: 'aws_subnet.private[\"a\"]'."
        )
    return as_stored(address)


def resolve(addresses: Sequence[str], objects: Sequence[StateObject]) -> list[str]:
    """One that stands for no object is refused."""
    known = {part for found in objects for part in _enclosing(found.address)}
    resolved = []
    for address in addresses:
        # `a[80]` may be `a["80"]`, less the quotes that the shell took.
        unquoted = address.replace('"', "")
        matches = (
            [address] if address in known else sorted(a for a in known if a.replace('"', "") == unquoted)
        )
        if len(matches) != 1:
            close = matches or get_close_matches(address, known, n=1)
            hint = f"Did you mean '{close[0]}'?" if close else "`terraform state list` shows what it has."
            raise UserError(f"The state has nothing at {address}. {hint}")
        resolved.append(matches[0])
    return resolved


def _enclosing(address: str) -> list[str]:
    """The address, its resource and its modules."""
    starts = (address[: step.start()] for step in _STEP.finditer(address) if step[1])
    return [address, *filter(_ADDRESS.fullmatch, starts)]
