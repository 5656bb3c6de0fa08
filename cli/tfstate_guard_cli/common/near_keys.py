"""What someone may have meant by a key or a prefix that the bucket doesn't have."""

from difflib import get_close_matches
from itertools import islice

from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.errors import UserError
from tfstate_guard.settings import LOCK_SUFFIX
from tfstate_guard_cli.common.address import Address

_MOST_KEYS = 5000


def hint_for_key(bucket: Bucket, key: str) -> str:
    """A sentence to append, or nothing."""
    return _hint(bucket, key, _keys(bucket))


def require_a_past(bucket: Bucket, prefix: str) -> None:
    if prefix and not any(bucket.all_versions(prefix)):
        raise no_state_under(bucket, prefix)


def no_state_under(bucket: Bucket, prefix: str) -> UserError:
    hint = hint_for_prefix(bucket, prefix)
    return UserError(f"No key that starts with {Address(bucket.name, prefix)} is a state.{hint}")


def hint_for_prefix(bucket: Bucket, prefix: str) -> str:
    depth = prefix.rstrip("/").count("/") + 1
    folders = {"/".join(key.split("/")[:depth]) + "/" for key in _keys(bucket) if key.count("/") >= depth}
    return _hint(bucket, prefix, sorted(folders))


def _keys(bucket: Bucket) -> list[str]:
    return [key for key, _ in islice(bucket.keys(), _MOST_KEYS) if not key.endswith(LOCK_SUFFIX)]


def _hint(bucket: Bucket, typed: str, names: list[str]) -> str:
    close = get_close_matches(typed, names, n=1) or [n for n in names if typed and n.startswith(typed)]
    return f" Did you mean {Address(bucket.name, close[0])}?" if close else ""
