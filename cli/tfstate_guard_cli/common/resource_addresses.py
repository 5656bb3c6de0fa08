"""Resource addresses, as people type them."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from tfstate_guard.errors import UserError
from tfstate_guard.state.address import ADDRESS, as_stored, enclosing, is_data_source, with_quoted_keys
from tfstate_guard.state.model import StateObject


def as_meant(typed: str) -> str:
    address = with_quoted_keys(typed.strip().strip("'").removesuffix("[*]").removesuffix(".*"))
    if is_data_source(address):
        raise UserError(f"{typed} is a data source. Those may always leave a state.")
    if not re.fullmatch(ADDRESS, address):
        raise UserError(
            f"{typed} is not the address of a module, resource or instance. "
            "Write it as `terraform state list` does, in single quotes: 'aws_subnet.private[\"a\"]'."
        )
    return as_stored(address)


def resolve(addresses: Sequence[str], objects: Sequence[StateObject]) -> list[str]:
    """One that stands for no object is refused."""
    known = {part for found in objects for part in enclosing(found.address)}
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
