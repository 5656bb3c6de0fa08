"""An incident's id, or its start, as people type it."""

import re

from tfstate_guard.errors import UserError
from tfstate_guard.text import some_of


def id_start(typed: str, hint: str) -> str:
    if not re.fullmatch("[0-9a-f]{1,16}", start := typed.strip().lower()):
        raise UserError(f"{typed} is not an incident's id. {hint}")
    return start


def refuse_several(start: str, matches: list[str]) -> None:
    if len(matches) > 1:
        raise UserError(f"{len(matches)} ids start with {start}: {some_of(sorted(matches))}. Give more.")
