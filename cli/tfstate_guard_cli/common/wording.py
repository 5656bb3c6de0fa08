"""Words that the reading commands share."""

from tfstate_guard.queries.standing import Taken
from tfstate_guard.text import when


def locked_by(lock: Taken) -> str:
    return f"by {lock.who or 'someone'} ({lock.command}) since {when(lock.since[:19]) or '?'}"
