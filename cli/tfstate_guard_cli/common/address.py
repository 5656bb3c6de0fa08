"""`s3://BUCKET/KEY`, as people type it."""

from typing import NamedTuple

from tfstate_guard.errors import UserError

SCHEME = "s3://"
_VERSION = "?versionId="


class Address(NamedTuple):
    bucket: str
    key: str
    version: str | None = None

    def __str__(self) -> str:
        return f"{SCHEME}{self.bucket}/{self.key}" + (f"{_VERSION}{self.version}" if self.version else "")


def parse_address(text: str) -> Address:
    """The key is taken as typed, as the AWS CLI takes it: `?`, `#` and `%` are legal in keys."""
    path, marked, version = text.rpartition(_VERSION)
    bucket, _, key = (path if marked else text).removeprefix(SCHEME).partition("/")
    if not (text.startswith(SCHEME) and bucket and key):
        raise UserError(f"{text} is not the address of a state. Write it as s3://BUCKET/KEY.")
    if marked and not version:
        raise UserError(f"{text} has nothing after {_VERSION}")
    return Address(bucket, key, version if marked else None)


def parse_key(text: str) -> Address:
    address = parse_address(text)
    if address.version:
        raise UserError(f"This command takes a key, not one version of it. Leave out {_VERSION}.")
    return address


def parse_prefix(text: str) -> Address:
    """A bucket, with or without the start of a key."""
    bucket, _, prefix = text.removeprefix(SCHEME).partition("/")
    if not bucket or ":" in bucket:
        raise UserError(f"{text} is not the address of a bucket. Write it as s3://BUCKET.")
    return Address(bucket, prefix)


def is_prefix(address: Address) -> bool:
    """For commands that also take one key."""
    return not address.key or address.key.endswith("/")


def is_whole_bucket(text: str) -> bool:
    return text.startswith(SCHEME) and not text.removeprefix(SCHEME).partition("/")[2]


def parse_key_or_prefix(text: str) -> Address:
    return parse_prefix(text) if is_whole_bucket(text) else parse_key(text)
