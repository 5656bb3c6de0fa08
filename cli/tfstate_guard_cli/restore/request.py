"""What `restore` was asked for, with its flags checked against each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple

from tfstate_guard_cli.common.address import SCHEME, Address, is_prefix, parse_address, parse_prefix
from tfstate_guard_cli.common.terminal import UserError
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
    deleted: bool = False
    errored: bool = False

    @property
    def prefix(self) -> bool:
        return is_prefix(self.address)


def read_request(
    words: Sequence[str],
    version: str | None,
    at: str | None,
    only: Sequence[str],
    *,
    last_good: bool,
    missing: bool,
    overwrite: bool,
    aside: Aside | None,
    deleted: bool = False,
    errored: bool = False,
) -> Request:
    """`words` holds the state, and every address of `--only A B` but the first."""
    more = list(words)
    more.remove(text := next((word for word in words if word.startswith(SCHEME)), words[0]))
    if more and not only:
        hint = 'Put a time in quotes: --at "2026-03-01 14:00".' if at else "Name objects after --only."
        raise UserError(f"{more[0]} is one word too many. {hint}")
    key = text.removeprefix(SCHEME).partition("/")[2]
    address = parse_prefix(text) if text.startswith(SCHEME) and not key else parse_address(text)
    if (
        sum(given is not None for given in (version, address.version, at)) + last_good + errored != 1
        or version == ""
    ):
        raise UserError("Say which version, with one of --version ID, --at TIME, --last-good and --errored.")
    if only and missing:
        raise UserError("Give --only or --missing, not both.")
    if overwrite and not only:
        raise UserError("--overwrite needs --only ADDRESS, to say whose values go back.")
    if aside and not (only or missing):
        raise UserError(f"--{aside.which} needs --missing or --only.")
    address = address._replace(version=address.version or (version and version.strip()))
    moment, named = None if at is None else parse_moment(at), [each.strip() for each in (*only, *more)]
    request = Request(address, moment, named, missing, overwrite, aside, deleted, errored)
    if deleted and not request.prefix:
        raise UserError("--deleted takes a bucket, or a prefix that ends in /. For one key, use --last-good.")
    if request.prefix and (at is None or only or missing):
        raise UserError(f"{text} is a prefix, which is restored whole, with --at TIME. Or name one key.")
    return request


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
