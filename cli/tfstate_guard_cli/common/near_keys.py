"""What someone may have meant by a key or a prefix that the bucket doesn't have."""

from difflib import get_close_matches
from itertools import islice

from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.errors import UserError
from tfstate_guard.settings import LOCK_SUFFIX, Policy
from tfstate_guard_cli.common.address import Address

_MOST_KEYS = 5000


def hint_for_key(bucket: Bucket, key: str) -> str:
    """A sentence to append, or nothing."""
    return _hint(bucket, key, _keys(bucket))


def require_a_past(bucket: Bucket, prefix: str) -> None:
    if prefix and not any(bucket.all_versions(prefix)):
        raise no_state_under(bucket, prefix)


def no_state_under(bucket: Bucket, prefix: str, policy: Policy | None = None) -> UserError:
    """`policy` is given by a command that skips the keys which it excludes."""
    place, keys = Address(bucket.name, prefix), _keys(bucket, prefix)
    if policy and (skipped := [key for key in keys if policy.excludes(key) and not Policy().excludes(key)]):
        return UserError(
            f"The setting `exclude` covers every state under {place}, such as {skipped[0]}. "
            "To judge them all the same, give --config with a file that doesn't exclude them."
        )
    hint = "" if keys else hint_for_prefix(bucket, prefix)
    return UserError(f"No key that starts with {place} is a state.{hint}")


def hint_for_prefix(bucket: Bucket, prefix: str) -> str:
    depth = prefix.rstrip("/").count("/") + 1
    folders = {"/".join(key.split("/")[:depth]) + "/" for key in _keys(bucket) if key.count("/") >= depth}
    return _hint(bucket, prefix, sorted(folders))


def _keys(bucket: Bucket, prefix: str = "") -> list[str]:
    return [key for key, _ in islice(bucket.keys(prefix), _MOST_KEYS) if not key.endswith(LOCK_SUFFIX)]


def _hint(bucket: Bucket, typed: str, names: list[str]) -> str:
    names = [name for name in names if name != typed]
    close = get_close_matches(typed, names, n=1) or [n for n in names if typed and n.startswith(typed)]
    return f" Did you mean {Address(bucket.name, close[0])}?" if close else ""
