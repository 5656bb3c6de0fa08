"""What `restore` was asked for, with its flags checked against each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple

from tfstate_guard.errors import UserError
from tfstate_guard_cli.common.address import (
    SCHEME,
    Address,
    is_prefix,
    is_whole_bucket,
    parse_address,
    parse_prefix,
)
from tfstate_guard_cli.common.times import parse_moment


class Aside(NamedTuple):
    """Which of two objects that claim one address goes to a file."""

    which: Literal["duplicates", "originals"]
    file: Path


@dataclass(frozen=True)
class Request:
    """With neither a version nor a time, it asks for the last good version."""

    address: Address
    at: datetime | None
    only: list[str]
    missing: bool
    overwrite: bool
    aside: Aside | None
    deleted: bool
    errored: bool

    def __post_init__(self) -> None:
        if self.only and self.missing:
            raise UserError("Give --only or --missing, not both.")
        if self.overwrite and not self.only:
            raise UserError("--overwrite needs --only ADDRESS, to say whose values go back.")
        if self.aside and not self.merges:
            raise UserError(f"--{self.aside.which} needs --missing or --only.")
        if self.deleted and not self.prefix:
            raise UserError(
                "--deleted takes a bucket, or a prefix that ends in /. For one key, use --last-good."
            )
        if self.prefix and (self.at is None or self.merges):
            raise UserError(
                f"{self.address} is a prefix, which is restored whole, with --at TIME. Or name one key."
            )

    @property
    def prefix(self) -> bool:
        return is_prefix(self.address)

    @property
    def merges(self) -> bool:
        return bool(self.only or self.missing)


def read_words(
    words: Sequence[str], only: Sequence[str], version: str | None, at: str | None, other_ways: int
) -> tuple[Address, datetime | None, list[str]]:
    """`words` holds the state, and every address of `--only A B` but the first."""
    more = list(words)
    more.remove(text := next((word for word in words if word.startswith(SCHEME)), words[0]))
    if more and not only:
        hint = 'Put a time in quotes: --at "2026-03-01 14:00".' if at else "Name objects after --only."
        raise UserError(f"{more[0]} is one word too many. {hint}")
    address = parse_prefix(text) if is_whole_bucket(text) else parse_address(text)
    if sum(given is not None for given in (version, address.version, at)) + other_ways != 1 or version == "":
        raise UserError("Say which version, with one of --version ID, --at TIME, --last-good and --errored.")
    address = address._replace(version=address.version or (version and version.strip()))
    return address, None if at is None else parse_moment(at), [each.strip() for each in (*only, *more)]


def read_aside(duplicates: str | None, originals: str | None) -> Aside | None:
    if duplicates is not None and originals is not None:
        raise UserError("Give --duplicates or --originals, not both.")
    if (typed := originals if duplicates is None else duplicates) is None:
        return None
    aside = Aside("originals" if duplicates is None else "duplicates", Path(typed).expanduser())
    if typed.startswith(SCHEME) or typed.endswith("/") or typed in ("", "-"):
        raise UserError(f"--{aside.which} takes a local file, such as {aside.which}/terraform.tfstate.")
    if aside.file.exists() or aside.file.is_symlink():
        raise UserError(f"{aside.file} exists, and is never overwritten. Give another file.")
    return aside
