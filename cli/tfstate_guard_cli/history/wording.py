"""Who wrote a version, in words."""

from tfstate_guard.queries.timeline import Row
from tfstate_guard.state.snapshot import RELEASED

_GUARD_WRITES = {
    "manual": "tfstate-guard restore",
    "undo": "tfstate-guard undo",
    RELEASED: "tfstate-guard release",
}


def written_by(row: Row) -> str:
    if kind := row.guard_write:
        return ", ".join(filter(None, [_GUARD_WRITES.get(kind, f"the guard ({kind})"), row.who]))
    return ", ".join(filter(None, [row.command, row.who])) or "-"
