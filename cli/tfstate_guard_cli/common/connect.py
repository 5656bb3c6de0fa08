"""Finding a bucket's guard, and getting its leave to work on a key."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import boto3
import msgspec
from botocore.exceptions import ClientError

from tfstate_guard.aws import Clients, denial, error_code, ignoring, refused_for_good
from tfstate_guard.backend.lock_tables import CallersLockTables
from tfstate_guard.errors import UserError
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.ledger.keys import KeyWriter
from tfstate_guard.ledger.lease import RetryLater
from tfstate_guard.probes.engine import Prober
from tfstate_guard.settings import SETTINGS_FORMAT, AlteredKeys, Policy, Settings, keys_path, parameter_name
from tfstate_guard_cli.common.backend import TAKEN_FROM
from tfstate_guard_cli.common.credentials import access_for
from tfstate_guard_cli.common.terminal import ending_like_ctrl_c, warn

_PATIENCE_SECONDS = 30

# A failed probe shows in the results, as an unknown object.
logging.getLogger(Prober.__module__).addHandler(logging.NullHandler())


class NoGuard(UserError):
    pass


class AsCaller(GuardedBucket):
    _LOCK_TABLES = CallersLockTables

    @property
    def account(self) -> str:
        return caller(self.aws)["Account"]


@cache
def caller(aws: Clients) -> dict[str, str]:
    return dict(aws("sts").get_caller_identity())


def clients_for(bucket: str) -> Clients:
    """The guard lives in its bucket's region, whatever the profile's is."""
    if backend := TAKEN_FROM.get():
        return access_for(backend.settings, None).state
    try:
        region = Clients()("s3").head_bucket(Bucket=bucket).get("BucketRegion")
    except ClientError as error:
        if error_code(error) == "404":
            raise UserError(f"The bucket {bucket} doesn't exist.") from None
        raise UserError(
            f"The bucket {bucket} refuses these credentials ({error_code(error)}). "
            "They may have expired, or lack s3:ListBucket."
        ) from None
    return Clients(boto3.Session(region_name=region))


def find_guard(aws: Clients, bucket: str, *, to_replace: bool = False) -> GuardedBucket | None:
    """Without its stored keys, which a pipeline may not read. To judge a state, use `look_for_guard`."""
    with ignoring("ParameterNotFound"):
        stored = aws("ssm").get_parameter(Name=parameter_name(bucket))["Parameter"]["Value"]
        return AsCaller(aws, bucket, fitting_settings(stored, to_replace=to_replace))
    return None


def fitting_settings(text: str, *, to_replace: bool = False) -> Settings:
    """The one check that this command and a guard fit. Any older guard can be deployed over, or removed."""
    stored = msgspec.json.decode(text, type=dict[str, Any])
    guard = f"The guard of {stored.get('bucket')}"
    if stored.get("format", 1) > SETTINGS_FORMAT:
        raise UserError(f"{guard} is newer than this command. Upgrade tfstate-guard here.")
    settings = msgspec.convert(stored, Settings)
    # The first release's settings have neither.
    if not ("format" in stored or stored.get("journals") or to_replace):
        raise UserError(f"{guard} is too old for this command. Upgrade it, by deploying it again.")
    return settings


def look_for_guard(bucket: str, aws: Clients | None = None) -> tuple[GuardedBucket, ClientError | None]:
    """For commands that work without one. It comes with the denial, if the caller may not look."""
    aws = aws or clients_for(bucket)
    try:
        found = find_guard(aws, bucket)
    except ClientError as error:
        if not refused_for_good(error):
            raise
        return AsCaller(aws, bucket, None), error
    return AsCaller(aws, bucket, _with_keys(aws, found.settings) if found else None), None


def _with_keys(aws: Clients, settings: Settings) -> Settings:
    """A state can still be restored by hand without them."""
    try:
        return settings.with_stored_keys(aws("ssm").get_parameter)
    except (AlteredKeys, ClientError) as error:
        warn(f"Going on without the setting `keys`, from {keys_path(settings.bucket)}*: {error}")
        return settings


def open_bucket(bucket: str, policy: Policy | None = None) -> GuardedBucket:
    guard, denied = look_for_guard(bucket)
    if denied:
        warn(f"Going on as if {bucket} had no guard, since {denial(denied)}.")
    return AsCaller(guard.aws, bucket, guard.deployed, policy)


def connect(bucket: str) -> GuardedBucket:
    return require_guard(clients_for(bucket), bucket)


def require_guard(aws: Clients, bucket: str, hint: str = "") -> GuardedBucket:
    if (guard := find_guard(aws, bucket)) is None:
        raise NoGuard(f"This account has no guard for {bucket} in {aws.session.region_name}.{hint}")
    return guard


@contextmanager
def lease(guard: GuardedBucket, key: str) -> Iterator[KeyWriter]:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    with ending_like_ctrl_c(), ExitStack() as stack:
        while True:
            try:
                writer = stack.enter_context(guard.lease(key))
                break
            except RetryLater as wait:
                if time.monotonic() > deadline:
                    raise UserError(f"{wait} Try again in a few minutes.") from None
                time.sleep(0.5)
        yield writer
    # It finished a restore that the guard had begun. What can't be sent now, the guard sends later.
    if guard.deployed and key in guard.ledger.outbox.added:
        guard.delivery(lambda cause: warn(f"The guard will send an alert that failed at {cause}.")).send(key)
