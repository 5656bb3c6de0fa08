"""What `run` and `expect` share. It needs only the rights of Terraform's backend and the pipeline policy."""

import base64
import os
from typing import Any

from tfstate_guard.aws import Clients, ignoring
from tfstate_guard.errors import UserError
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.ledger.declarations import DeclaredPlan, PlannedChange
from tfstate_guard.state.read import SIZE_LIMIT, TOO_LARGE, read_state
from tfstate_guard.state.snapshot import NOTHING, UNVERSIONED, Snapshot, Version
from tfstate_guard_cli.common.address import Address
from tfstate_guard_cli.common.backend import TAKEN_FROM
from tfstate_guard_cli.common.connect import NoGuard, clients_for, require_guard
from tfstate_guard_cli.common.credentials import Access, access_for
from tfstate_guard_cli.common.terms import Terms, in_parts


def access_to(bucket: str, role_arn: str | None) -> Access:
    """With the caller's own credentials, unless the address is a backend's."""
    if backend := TAKEN_FROM.get():
        return access_for(backend.settings, role_arn)
    try:
        region = clients_for(bucket).session.region_name
    except UserError as error:
        raise NoGuard(error) from None
    return access_for({"region": region}, role_arn)


def guard_of(aws: Clients, bucket: str) -> GuardedBucket:
    return require_guard(aws, bucket, " For one in another account, give --role-arn.")


def customer_key(settings: dict[str, Any]) -> dict[str, Any]:
    """As arguments for S3, if the backend encrypts with a key of its own."""
    key = settings.get("encrypt") and (
        settings.get("sse_customer_key") or os.environ.get("AWS_SSE_CUSTOMER_KEY")
    )
    return {"SSECustomerAlgorithm": "AES256", "SSECustomerKey": base64.b64decode(key)} if key else {}


def current_state(aws: Clients, address: Address, settings: dict[str, Any]) -> Snapshot:
    """As Terraform gets it, with no right to list or read versions."""
    with ignoring("NoSuchKey"):
        found = aws("s3").get_object(Bucket=address.bucket, Key=address.key, **customer_key(settings))
        written, size = int(found["LastModified"].timestamp()), found["ContentLength"]
        version = Version(found.get("VersionId", UNVERSIONED), written, found["ETag"], size)
        with found["Body"] as body:
            return Snapshot(version, TOO_LARGE if size > SIZE_LIMIT else read_state(body.read()))
    return NOTHING


def as_declared(
    terms: Terms, key: str, state: Snapshot, changes: list[PlannedChange], journal: str | None = None
) -> list[DeclaredPlan]:
    parts = in_parts(changes)
    return [
        DeclaredPlan(
            **terms.for_declaration(key),
            version=state.version.id,
            lineage=state.lineage,
            objects=part,
            complete=part is parts[-1],
            journal=journal,
        )
        for part in parts
    ]
