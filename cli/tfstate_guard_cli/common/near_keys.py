"""What someone may have meant by a key or a prefix that the bucket doesn't have."""

from difflib import get_close_matches

from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.backend.lock import LOCK_SUFFIX
from tfstate_guard_cli.common.address import Address

_MOST_KEYS = 5000


def hint_for_key(bucket: Bucket, key: str) -> str:
    """A sentence to append, or nothing."""
    return _hint(bucket, key, _keys(bucket))


def hint_for_prefix(bucket: Bucket, prefix: str) -> str:
    depth = prefix.rstrip("/").count("/") + 1
    folders = {"/".join(key.split("/")[:depth]) + "/" for key in _keys(bucket) if key.count("/") >= depth}
    return _hint(bucket, prefix, sorted(folders))


def _keys(bucket: Bucket) -> list[str]:
    pages = bucket.s3.get_paginator("list_objects_v2").paginate(
        Bucket=bucket.name, PaginationConfig={"MaxItems": _MOST_KEYS}
    )
    keys = (item["Key"] for page in pages for item in page.get("Contents", []))
    return [key for key in keys if not key.endswith(LOCK_SUFFIX)]


def _hint(bucket: Bucket, typed: str, names: list[str]) -> str:
    close = get_close_matches(typed, names, n=1) or [n for n in names if typed and n.startswith(typed)]
    return f" Did you mean {Address(bucket.name, close[0])}?" if close else ""
