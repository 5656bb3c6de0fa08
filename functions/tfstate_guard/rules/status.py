"""What AWS says about a departed object."""

from enum import StrEnum


class Status(StrEnum):
    ALIVE = "alive"
    GONE = "gone"
    UNKNOWN = "unknown"  # Any doubt.
    KEPT = "kept"  # A real destroy leaves it in place, so it is evidence of nothing.
    STATE_ONLY = "state-only"  # Nothing remote is behind it.
    MOVED = "moved"  # Another state tracks it.
    DECLARED = "declared"  # A plan or a person said that it would depart, so AWS wasn't asked.
