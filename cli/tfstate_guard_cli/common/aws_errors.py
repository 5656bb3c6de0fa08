"""Errors that are really answers, such as "there is no such setting"."""

from collections.abc import Iterator
from contextlib import contextmanager

from botocore.exceptions import ClientError

from tfstate_guard.aws import error_code


@contextmanager
def ignoring(*codes: str) -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        if error_code(error) not in codes:
            raise
