"""The S3 backend that `terraform init` has set up in a folder. Its settings can hold credentials."""

import os
import posixpath
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from tfstate_guard_cli.common.address import Address

DEFAULT_WORKSPACE = "default"


class Backend(Struct, frozen=True):
    address: Address  # Of the selected workspace's state.
    workspace: str
    settings: dict[str, Any]  # Those that are set.

    def __repr__(self) -> str:
        return f"Backend({self.address})"


class _Recorded(Struct):
    type: str = ""
    config: dict[str, Any] = {}


class _DataFile(Struct):
    backend: _Recorded | None = None


def initialised_backend(folder: Path) -> Backend | None:
    """None if it is of another type, or there is none yet."""
    data, recorded = folder / (os.environ.get("TF_DATA_DIR") or ".terraform"), None
    with suppress(OSError, msgspec.DecodeError):
        recorded = msgspec.json.decode((data / "terraform.tfstate").read_bytes(), type=_DataFile).backend
    if not (recorded and recorded.type == "s3"):
        return None
    settings = {name: value for name, value in recorded.config.items() if value is not None}
    workspace = os.environ.get("TF_WORKSPACE", "")
    with suppress(FileNotFoundError):
        workspace = workspace or (data / "environment").read_text(encoding="utf-8").strip()
    workspace, key = workspace or DEFAULT_WORKSPACE, str(settings.get("key", ""))
    if workspace != DEFAULT_WORKSPACE:
        parts = settings.get("workspace_key_prefix", "env:"), workspace, key
        key = posixpath.normpath("/".join(filter(None, parts)))  # As Go's `path.Join`.
    return Backend(Address(str(settings.get("bucket", "")), key), workspace, settings)
