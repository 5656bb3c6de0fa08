"""`--config FILE`: the same file, and the same checks, as the stack's."""

from pathlib import Path
from typing import Any, cast

import msgspec

from tfstate_guard.settings import Policy
from tfstate_guard_deploy.options import SettingError, read_file, read_options


def read_policy(path: Path | None, bucket: str) -> Policy | None:
    return read_options(read_config(path, bucket)).policy() if path else None


def read_config(path: Path, bucket: str) -> dict[str, Any]:
    """The settings that the file gives."""
    given = {"bucket": bucket} | read_file(path)
    if (named := given["bucket"]) != bucket:
        advice = "To share it, leave 'bucket' out."
        raise SettingError(f"{path} is for the bucket {named}, not {bucket}. {advice}")
    return cast("dict[str, Any]", msgspec.to_builtins(given))
