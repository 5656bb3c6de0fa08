"""`s3://BUCKET/KEY`, as people type it."""

import re
from typing import NamedTuple
from urllib.parse import parse_qs, unquote, unquote_plus

from tfstate_guard.errors import UserError

SCHEME = "s3://"
_VERSION = "?versionId="
_CONSOLE = r"https://[\w.-]*console\.(?:aws\.amazon\.com|amazonaws[\w.-]+)/s3/(?:object|buckets)/"
_IN_S3 = r"s3[\w.-]*\.amazonaws\.com(?:\.cn)?"
_REST = r"/?([^?#]*)\??([^#]*).*"


class Address(NamedTuple):
    bucket: str
    key: str
    version: str | None = None

    def __str__(self) -> str:
        return f"{SCHEME}{self.bucket}/{self.key}" + (f"{_VERSION}{self.version}" if self.version else "")


def from_link(text: str) -> str:
    """The address in a link to the S3 console, or in an object's URL. Any other text stays as it is."""
    if found := re.fullmatch(rf"{_CONSOLE}([\w.-]+){_REST}", text):
        bucket, path, query = found[1], unquote(found[2]), parse_qs(found[3])
        key = query.get("prefix", [path])[0]
    elif found := re.fullmatch(rf"https://(?:([\w.-]+)\.{_IN_S3}|{_IN_S3}/([\w.-]+))(?![^/?]){_REST}", text):
        bucket, key, query = found[1] or found[2], unquote_plus(found[3]), parse_qs(found[4])
    else:
        return text
    return str(Address(bucket, key, query.get("versionId", [None])[0])) if key else SCHEME + bucket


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
