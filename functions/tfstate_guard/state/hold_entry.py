"""The hold on a key that has no lock: one entry in the state, whose provider no configuration has.

Terraform then refuses to plan, apply, refresh or destroy, and prints the entry's address and the provider's
alias. The entry is no object, so the reader leaves it out of everything but `State.hold`.
"""

import re

from msgspec import Struct

TYPE, NAME = "terraform_data", "held_by_tfstate_guard"
ADDRESS = f"{TYPE}.{NAME}"
_ID = re.compile(r"([0-9a-f]{16})-([0-9]{1,10})")


class HoldEntry(Struct, frozen=True, array_like=True):
    incident: str = ""  # The latest under this hold.
    since: int = 0  # The time of the first loss under it.


def is_entry(mode: object, module: object, kind: object, name: object) -> bool:
    return name == NAME and kind == TYPE and mode == "managed" and not module


def entry_with_id(id: object) -> HoldEntry:
    """One that was edited by hand still stops Terraform."""
    parts = _ID.fullmatch(id) if isinstance(id, str) else None
    return HoldEntry(parts[1], int(parts[2])) if parts else HoldEntry()
