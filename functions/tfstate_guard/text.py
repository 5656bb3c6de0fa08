"""Wording shared by alerts and the CLI."""


def printable(text: str) -> str:
    """Keys, addresses and lock fields come from users. They must not start a line or drive a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def with_deposed(address: str, deposed: str | None) -> str:
    return f"{address} (deposed {deposed})" if deposed else address
