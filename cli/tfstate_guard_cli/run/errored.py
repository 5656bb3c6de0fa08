"""Keeping the errored.tfstate of a failed upload, which would otherwise vanish with its runner."""

from contextlib import suppress
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from tfstate_guard.settings import ERRORED_SUFFIX
from tfstate_guard.state.snapshot import TERRAFORM_CONTENT_TYPE, UNVERSIONED
from tfstate_guard_cli.common.backend import Backend
from tfstate_guard_cli.common.credentials import Access
from tfstate_guard_cli.common.pipeline import customer_key


def keep_in_bucket(access: Access, backend: Backend, state: bytes) -> str:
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
        with suppress(BotoCoreError, ClientError):
            return str(access.state("s3").put_object(**put).get("VersionId", UNVERSIONED))
    return str(access.guard("s3").put_object(**put).get("VersionId", UNVERSIONED))


def _like_the_state(settings: dict[str, Any]) -> dict[str, Any]:
    options = {"ACL": settings["acl"]} if settings.get("acl") else {}
    if settings.get("encrypt") and settings.get("kms_key_id"):
        return options | {"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": settings["kms_key_id"]}
    return options | (
        customer_key(settings) or ({"ServerSideEncryption": "AES256"} if settings.get("encrypt") else {})
    )
