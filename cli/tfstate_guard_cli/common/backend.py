"""The S3 backend that `terraform init` has set up in a folder. Its settings can hold credentials."""

import os
import posixpath
import re
from collections.abc import Mapping
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from tfstate_guard.errors import UserError
from tfstate_guard_cli.common.address import SCHEME, Address

DEFAULT_WORKSPACE = "default"


class Backend(Struct, frozen=True):
    address: Address  # Of the selected workspace's state.
    workspace: str
    settings: dict[str, Any]  # Those that are set.

    def __repr__(self) -> str:
        return f"Backend({self.address})"


TAKEN_FROM = ContextVar[Backend | None]("backend", default=None)  # Where the command's address came from.


class _Recorded(Struct):
    type: str = ""
    config: dict[str, Any] = {}


class _DataFile(Struct):
    backend: _Recorded | None = None


def data_folder(folder: Path, environment: Mapping[str, str]) -> Path:
    return folder / (environment.get("TF_DATA_DIR") or ".terraform")


def state_or_here(typed: str | None, *, whole_bucket: bool = False) -> str:
    """With none typed, it is that of this folder's backend, whose credentials the command then takes."""
    if typed is not None:
        return typed
    if not (backend := backend_here()):
        raise UserError(
            "Give the address, as s3://BUCKET/KEY, or run this in an initialised configuration's folder."
        )
    TAKEN_FROM.set(backend)
    return f"{SCHEME}{backend.address.bucket}" if whole_bucket else str(backend.address)


def state_and_rest(first: str | None, second: str | None, form: str) -> tuple[str, str | None]:
    """In a configuration's folder, a lone word of this form is what would follow the state."""
    if (
        first
        and second is None
        and not first.startswith(SCHEME)
        and re.fullmatch(form, first)
        and backend_here()
    ):
        return state_or_here(None), first
    return state_or_here(first), second


def backend_here() -> Backend | None:
    """Terragrunt initialises a copy of the folder, in its cache."""
    copies = (data.parent for data in Path(".terragrunt-cache").glob("*/*/**/.terraform"))
    cached = {found.address: found for copy in copies if (found := initialised_backend(copy))}
    return initialised_backend(Path()) or (cached.popitem()[1] if len(cached) == 1 else None)


def initialised_backend(folder: Path, environment: Mapping[str, str] = os.environ) -> Backend | None:
    """None if it is of another type, or there is none yet."""
    data, recorded = data_folder(folder, environment), None
    with suppress(OSError, msgspec.DecodeError):
        recorded = msgspec.json.decode((data / "terraform.tfstate").read_bytes(), type=_DataFile).backend
    if not (recorded and recorded.type == "s3"):
        return None
    settings = {name: value for name, value in recorded.config.items() if value is not None}
    workspace = environment.get("TF_WORKSPACE", "")
    with suppress(FileNotFoundError):
        workspace = workspace or (data / "environment").read_text(encoding="utf-8").strip()
    workspace, key = workspace or DEFAULT_WORKSPACE, str(settings.get("key", ""))
    if workspace != DEFAULT_WORKSPACE:
        parts = settings.get("workspace_key_prefix", "env:"), workspace, key
        key = posixpath.normpath("/".join(filter(None, parts)))  # As Go's `path.Join`.
    return Backend(Address(str(settings.get("bucket", "")), key), workspace, settings)
