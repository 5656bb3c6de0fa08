"""`tfstate-guard allow`."""

from collections.abc import Sequence

from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.errors import UserError
from tfstate_guard.ledger.declarations import Allowance
from tfstate_guard.state.model import Encrypted, NotAState, StateObject, Unreadable
from tfstate_guard_cli.common.address import Address, parse_key, parse_prefix
from tfstate_guard_cli.common.connect import connect
from tfstate_guard_cli.common.near_keys import hint_for_key, hint_for_prefix
from tfstate_guard_cli.common.resource_addresses import as_meant, resolve
from tfstate_guard_cli.common.terminal import DRY_RUN, Manner
from tfstate_guard_cli.common.terms import in_parts, terms_from_now
from tfstate_guard_cli.common.times import seconds_in


def allow_work(text: str, typed: Sequence[str], duration: str, manner: Manner) -> None:
    (target, is_prefix), seconds = parse_target(text), seconds_in(duration)
    addresses = [as_meant(address) for address in typed]
    guard = connect(target.bucket)
    if is_prefix:
        _require_keys(guard.bucket, target)
    else:
        objects = _objects(guard.bucket, target, needed=bool(addresses))
        addresses = resolve(addresses, objects)
    addresses = list(dict.fromkeys(addresses))
    result = {"bucket": target.bucket, "key": target.key, "prefix": is_prefix, "addresses": addresses}
    if not is_prefix and guard.settings.excludes(target.key):
        reason = "The guard's settings exclude this key."
        result |= {"recorded": False, "reason": reason}
        return manner.report(result, f"Nothing to allow. {reason}")

    manner.confirm(_plan(target, is_prefix, addresses, duration))
    terms = terms_from_now(guard.aws, seconds)
    for part in [] if manner.dry_run else in_parts(addresses):
        guard.ledger.declarations.add(
            Allowance(**terms.for_declaration(target.key), prefix=is_prefix, addresses=tuple(part))
        )
    words = DRY_RUN if manner.dry_run else f"Allowed by {terms.who} until {terms.until}."
    result |= {"recorded": not manner.dry_run, "who": terms.who, "until": terms.until}
    return manner.report(result, words)


def parse_target(text: str) -> tuple[Address, bool]:
    target = parse_prefix(text)
    if target.key and not target.key.endswith(("/", "*")):
        return parse_key(text), False
    return Address(target.bucket, target.key.rstrip("*")), True


def _require_keys(bucket: Bucket, target: Address) -> None:
    if target.key and not any(bucket.all_versions(target.key)):
        hint = _stray_star(target) or hint_for_prefix(bucket, target.key)
        raise UserError(f"No key starts with {target}.{hint}")


def _objects(bucket: Bucket, target: Address, *, needed: bool) -> list[StateObject]:
    if (head := bucket.head(target.key)) is None:
        if any(bucket.keys(f"{target.key}/")):
            raise UserError(f"{target} is not a state. For every state under it, write {target}/")
        raise UserError(f"{target} doesn't exist.{_stray_star(target) or hint_for_key(bucket, target.key)}")
    if not needed:
        return []
    snapshot = bucket.read(target.key, head)
    if isinstance(content := snapshot.content, Encrypted | NotAState | Unreadable):
        cause = content.cause
        raise UserError(f"Can't see the addresses in {target}: {cause}. Leave them out to allow any change.")
    return snapshot.objects


def _stray_star(target: Address) -> str:
    return " A * works only at the end." if "*" in target.key else ""


def _plan(target: Address, is_prefix: bool, addresses: list[str], duration: str) -> list[str]:
    where = f"any state whose address starts with {target}" if is_prefix else str(target)
    if not addresses:
        return [f"For {duration}, the guard will let any change to {where} stand, even a delete."]
    opening = f"For {duration}, the guard will let these leave {where}:"
    return [opening, *(f"  {address}" for address in addresses)]
