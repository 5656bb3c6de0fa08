"""What a command shows as one line, with no traceback."""


class UserError(Exception):
    """It names the cause, and what to do about it."""
