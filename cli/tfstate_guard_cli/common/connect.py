"""Finding a bucket's guard, and getting its leave to work on a key."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import boto3
import msgspec
from botocore.exceptions import ClientError

from tfstate_guard.aws import Clients, error_code, refused_for_good
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.ledger.keys import KeyWriter
from tfstate_guard.ledger.ledger import RetryLater
from tfstate_guard.settings import Settings, parameter_name
from tfstate_guard_cli.common.terminal import UserError

_PATIENCE_SECONDS = 30


def clients_for(bucket: str) -> Clients:
    """The guard lives in its bucket's region, whatever the profile's is."""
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


def find_guard(aws: Clients, bucket: str) -> GuardedBucket | None:
    try:
        stored = aws("ssm").get_parameter(Name=parameter_name(bucket))["Parameter"]["Value"]
    except ClientError as error:
        if error_code(error) != "ParameterNotFound":
            raise
        return None
    return GuardedBucket(msgspec.json.decode(stored, type=Settings), aws)


def look_for_guard(aws: Clients, bucket: str) -> tuple[GuardedBucket | None, ClientError | None]:
    """For commands that work without one. It comes with the denial, if the caller may not look."""
    try:
        return find_guard(aws, bucket), None
    except ClientError as error:
        if not refused_for_good(error):
            raise
        return None, error


def connect(bucket: str) -> GuardedBucket:
    aws = clients_for(bucket)
    if (deployment := find_guard(aws, bucket)) is None:
        raise UserError(f"This account has no guard for {bucket} in {aws.session.region_name}.")
    return deployment


@contextmanager
def turn(deployment: GuardedBucket, key: str) -> Iterator[KeyWriter]:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    with ExitStack() as stack:
        while True:
            try:
                leased = stack.enter_context(deployment.lease(key))
                break
            except RetryLater as wait:
                if time.monotonic() > deadline:
                    raise UserError(f"{wait} Try again in a few minutes.") from None
                time.sleep(0.5)
        yield leased
