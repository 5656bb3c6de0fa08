"""`--config FILE`: the same file, and the same checks, as the stack's."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import msgspec

from tfstate_guard.settings import Policy
from tfstate_guard_cli.common.terminal import UserError
from tfstate_guard_deploy.options import Options, SettingError, read_file, read_options


def read_policy(path: Path | None, bucket: str) -> Policy | None:
    return checked(read_config(path, bucket)).policy() if path else None


def read_config(path: Path, bucket: str) -> dict[str, Any]:
    """The settings that the file gives."""
    with refusing():
        given = {"bucket": bucket} | read_file(path)
    if (named := given["bucket"]) != bucket:
        raise UserError(f"{path} is for the bucket {named}, not {bucket}. To share it, leave 'bucket' out.")
    return cast("dict[str, Any]", msgspec.to_builtins(given))


def checked(settings: Mapping[str, object]) -> Options:
    with refusing():
        return read_options(settings)


@contextmanager
def refusing() -> Iterator[None]:
    try:
        yield
    except SettingError as error:
        raise UserError(str(error)) from None
