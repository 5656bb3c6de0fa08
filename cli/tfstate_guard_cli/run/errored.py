"""Keeping the errored.tfstate of a failed upload, which would otherwise vanish with its runner."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from tfstate_guard.aws import AWS_ERRORS
from tfstate_guard.rules.change import Change
from tfstate_guard.settings import ERRORED_SUFFIX
from tfstate_guard.state.read import read_state
from tfstate_guard.state.snapshot import TERRAFORM_CONTENT_TYPE, UNVERSIONED
from tfstate_guard.text import command_line
from tfstate_guard_cli.common.backend import Backend
from tfstate_guard_cli.common.credentials import Access
from tfstate_guard_cli.common.pipeline import customer_key
from tfstate_guard_cli.common.terminal import warn
from tfstate_guard_cli.run.guarding import Guarding


def keep_errored(guarding: Guarding, errored: Path | bytes) -> str | None:
    """Returns the copy's version, or None if it is no state of this key."""
    state, backend = errored.read_bytes() if isinstance(errored, Path) else errored, guarding.to.backend
    if Change(guarding.state.content, read_state(state)).other_lineage:
        warn(f"errored.tfstate is of another lineage than {backend.address}. Keep that file.")
        return None
    version = _put(guarding.to.access, backend, state)
    command = command_line("restore", str(backend.address), "--errored")
    warn(f"The bucket has a copy of errored.tfstate. Once uploads work again, run: {command}")
    return version


def _put(access: Access, backend: Backend, state: bytes) -> str:
    """Returns its version. Beside the state, it falls under the same prefix in a policy."""
    bucket, key, _ = backend.address
    put = {
        "Bucket": bucket,
        "Key": key + ERRORED_SUFFIX,
        "ContentType": TERRAFORM_CONTENT_TYPE,
        "Body": state,
    }
    put |= _like_the_state(backend.settings)
    if access.guard is not access.state:
        with suppress(*AWS_ERRORS):
            return str(access.state("s3").put_object(**put).get("VersionId", UNVERSIONED))
    return str(access.guard("s3").put_object(**put).get("VersionId", UNVERSIONED))


def _like_the_state(settings: dict[str, Any]) -> dict[str, Any]:
    options = {"ACL": settings["acl"]} if settings.get("acl") else {}
    if settings.get("encrypt") and settings.get("kms_key_id"):
        return options | {"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": settings["kms_key_id"]}
    return options | (
        customer_key(settings) or ({"ServerSideEncryption": "AES256"} if settings.get("encrypt") else {})
    )
