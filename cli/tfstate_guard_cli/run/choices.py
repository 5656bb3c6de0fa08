"""What the user allows a run to do, and how it stops short of the rest."""

from typing import NamedTuple


class Choices(NamedTuple):
    strict: bool
    role_arn: str | None
    accept_deleted: bool
    accept_duplicates: bool


class Stop(Exception):
    """The cause, and the way to go on anyway, a line each."""
