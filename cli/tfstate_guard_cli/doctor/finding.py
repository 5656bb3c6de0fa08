"""What a check says."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from botocore.exceptions import BotoCoreError, ClientError

from tfstate_guard.aws import denial, error_code, refused_for_good
from tfstate_guard.errors import UserError

Status = Literal["ok", "warning", "problem", "could-not-check"]


class Finding(NamedTuple):
    status: Status
    detail: str
    fix: str | None = None


def attempt(findings: Iterable[Finding], about: str = "") -> Iterator[Finding]:
    """A check that fails keeps what it had found, and stops no other."""
    try:
        yield from findings
    except ClientError as error:
        if refused_for_good(error) or error_code(error) == "AuthorizationError":
            yield Finding("could-not-check", f"{about}{denial(error)}.", "Run it as a role that may do that.")
        else:
            yield Finding("could-not-check", f"{about}{error}")
    except (BotoCoreError, UserError) as error:
        yield Finding("could-not-check", f"{about}{error}")
