"""From what was asked to a plan for each key. Nothing here writes."""

import shlex
from dataclasses import dataclass
from datetime import datetime

from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.parallel import in_order
from tfstate_guard.state.model import Unreadable
from tfstate_guard.state.snapshot import Snapshot
from tfstate_guard.text import VERSIONING_FIX, counted
from tfstate_guard_cli.common.address import Address
from tfstate_guard_cli.common.past import KeyHistory
from tfstate_guard_cli.common.progress import Meter
from tfstate_guard_cli.common.terminal import UserError
from tfstate_guard_cli.common.times import describe
from tfstate_guard_cli.restore.last_good import LossSearch
from tfstate_guard_cli.restore.plan import Plan, plan_whole, why_no_state
from tfstate_guard_cli.restore.selection import plan_merge

_KEYS_AT_ONCE = 4


@dataclass(frozen=True)
class Request:
    """With neither a version nor a time, it asks for the last good version."""

    address: Address
    at: datetime | None
    only: list[str]
    missing: bool

    @property
    def prefix(self) -> bool:
        return not self.address.key or self.address.key.endswith("/")


def make_plans(guard: GuardedBucket, request: Request, meter: Meter) -> list[Plan]:
    if not guard.bucket.versioned():
        fix = VERSIONING_FIX.format(bucket=guard.bucket.name)
        raise UserError(f"Versioning is off, so a restore could erase a version. Turn it on: {fix}")
    if request.prefix and request.at:
        return _plan_prefix(guard, request.address, request.at, meter)
    return [_plan_key(guard, request, meter)]


def _plan_key(guard: GuardedBucket, request: Request, meter: Meter) -> Plan:
    bucket, key = guard.bucket, request.address.key
    address = Address(bucket.name, key)
    if (head := bucket.head(key)) is None:
        below = next(bucket.all_versions(f"{key}/"), None)
        raise UserError(
            f"{address} doesn't exist." + (" For all keys under it, end it with /." if below else "")
        )
    plan = Plan(key, head)
    _look_at_locks(guard, plan)
    if wanted := request.address.version:
        plan.source = next((version for version in bucket.versions(key) if version.id == wanted), None)
        if plan.source is None:
            raise UserError(f"{address} has no version {wanted}. `tfstate-guard history` lists them.")
    elif request.at:
        plan.source = bucket.version_at(key, request.at.timestamp())
        if plan.source is None:
            raise UserError(f"{address} has no version as old as {describe(request.at)}.")
    else:
        _choose_last_good(guard, plan, meter)
    if plan.source is None:
        return plan
    meter.say(f"Reading {address}")
    source = bucket.read(key, plan.source)
    if cause := why_no_state(source):
        then = f", the current one at {describe(request.at)}," if request.at else ""
        raise UserError(f"Version {plan.source.id} of {address}{then} is no state to restore: {cause}.")
    if request.only or request.missing:
        plan_merge(guard, plan, source, _read_head(bucket, plan, source), request.only, meter)
    else:
        plan_whole(bucket, plan, source, _read_head(bucket, plan, source))
    return plan


def _choose_last_good(guard: GuardedBucket, plan: Plan, meter: Meter) -> None:
    search = LossSearch(KeyHistory(guard, plan.key), meter)
    loss = search.latest_loss()
    if search.unverified:
        plan.warnings.append(
            f"Passed over {counted(search.unverified, 'change')} in which objects left that could not be "
            "checked in AWS. If that was the loss, find it with `tfstate-guard history`, and use --version."
        )
    if loss is None:
        plan.leave("Its history shows no loss.")
        return
    plan.warnings += [
        f"The same run, or one just before it, lost {counted(number, 'more object')}, not restored here. "
        f"For that, use --version={version} --missing."
        for version, number in search.beyond(loss).items()
    ]
    latest = f"The latest loss was at {describe(loss.at.written_at)}. {loss.reason}"
    if (healed := search.healed_by(loss)) is None:
        plan.source, plan.reason = loss.source, latest
    elif healed == plan.head:
        plan.leave(f"{latest} The current version already tracks it all again.")
    else:
        plan.leave(f"{latest} Version {healed.id} tracked it all again, and what has left since was no loss.")


def _plan_prefix(guard: GuardedBucket, prefix: Address, at: datetime, meter: Meter) -> list[Plan]:
    meter.say(f"Listing {prefix}")
    keys = sorted({key for key, _ in guard.bucket.all_versions(prefix.key) if not key.endswith("/")})
    if not keys:
        raise UserError(f"Nothing is or was under {prefix}.")
    plans = []
    planned = in_order(lambda key: _plan_one_of_many(guard, key, at), keys, _KEYS_AT_ONCE)
    for number, plan in enumerate(planned, 1):
        meter.say(f"Planned {number} of {len(keys)} keys")
        plans += [plan] if plan else []
    return plans


def _plan_one_of_many(guard: GuardedBucket, key: str, at: datetime) -> Plan | None:
    bucket = guard.bucket
    if (head := bucket.head(key)) is None:
        return None
    plan, then = Plan(key, head), bucket.version_at(key, at.timestamp())
    if then is None or then.deleted:
        plan.leave("It didn't exist then." if then else "It has no version that old.")
        return plan
    plan.source, source = then, bucket.read(key, then)
    if not (cause := why_no_state(source)):
        _look_at_locks(guard, plan)
        plan_whole(bucket, plan, source, _read_head(bucket, plan, source))
    elif isinstance(source.content, Unreadable) and then != head:
        plan.leave(f"The version of that time can't be read: {cause}.", "failed")
    else:
        plan.leave(f"It was no state then: {cause}.", "skipped")
    return plan


def _look_at_locks(guard: GuardedBucket, plan: Plan) -> None:
    seen = guard.locks(plan.key).look()
    if foreign := seen.foreign:
        address, lock = Address(guard.bucket.name, plan.key), foreign.brief()
        raise UserError(
            f"{address} is locked by {lock.who or 'someone'}, so nothing was changed. Try again when that "
            f"run ends. If it has died: terraform force-unlock {shlex.quote(lock.id or 'ID')}"
        )
    plan.held = seen.hold is not None


def _read_head(bucket: Bucket, plan: Plan, source: Snapshot) -> Snapshot:
    return source if source.version == plan.head else bucket.read(plan.key, plan.head)
