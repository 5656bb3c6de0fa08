"""What a command shows as one line, with no traceback."""


class CannotAnswer(Exception):
    """Its text says why, for a person."""
