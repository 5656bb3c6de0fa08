"""From what was asked to a plan for each key. Nothing here writes."""

import shlex
from collections.abc import Iterable
from datetime import datetime

from tfstate_guard.backend.bucket import READ_AHEAD
from tfstate_guard.backend.lock import as_lock
from tfstate_guard.errors import UserError
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.parallel import in_order
from tfstate_guard.queries.last_good import LossSearch
from tfstate_guard.queries.past import KeyHistory
from tfstate_guard.restore.at_risk import at_risk
from tfstate_guard.rules.change import Change
from tfstate_guard.settings import ERRORED_SUFFIX
from tfstate_guard.state.model import Unreadable
from tfstate_guard.state.snapshot import NOTHING, Snapshot, Version
from tfstate_guard.text import VERSIONING_FIX
from tfstate_guard_cli.common.address import Address
from tfstate_guard_cli.common.progress import Meter
from tfstate_guard_cli.common.times import describe
from tfstate_guard_cli.restore.after_loss import choose_last_good, every_loss, warn_of_unverified
from tfstate_guard_cli.restore.merging import Merging
from tfstate_guard_cli.restore.plan import Plan, plan_whole, why_no_state
from tfstate_guard_cli.restore.request import Request
from tfstate_guard_cli.restore.selection import Selection, select


def make_plans(guard: GuardedBucket, request: Request, meter: Meter) -> list[Plan]:
    if not guard.bucket.versioned():
        fix = VERSIONING_FIX.format(bucket=guard.bucket.name)
        raise UserError(f"Versioning is off, so a restore could erase a version. Turn it on: {fix}")
    if request.prefix and request.at:
        return _plan_prefix(guard, request, request.at, meter)
    return [(_plan_errored if request.errored else _plan_key)(guard, request, meter)]


def _plan_errored(guard: GuardedBucket, request: Request, meter: Meter) -> Plan:
    bucket, address, source_key = guard.bucket, request.address, request.address.key + ERRORED_SUFFIX
    if (version := bucket.head(source_key)) is None:
        raise UserError(
            f"The bucket has no errored.tfstate for {address}. Only `tfstate-guard run` keeps one."
        )
    plan = Plan(address.key, bucket.head(address.key) or NOTHING.version, version, source_key)
    source = bucket.read(source_key, version)
    if cause := why_no_state(source):
        raise UserError(f"The errored.tfstate of {address} is no state to restore: {cause}.")
    look_at_locks(guard, plan)
    now = _read_head(guard, plan, source)
    if (change := Change(now.content, source.content)).other_lineage and plan.head.time <= version.time:
        raise UserError(
            f"That errored.tfstate is of another lineage than {address}, so it is another state's."
        )
    if request.merges:
        _plan_merge(guard, plan, request, now, [select(guard, plan, source, now, request.only)], meter)
        return plan
    plan_whole(bucket, plan, source, now)
    overtaken = plan.head.time > version.time or change.stale
    if plan.outcome == "planned" and overtaken:
        raise UserError(
            f"{address} has been written since that upload failed, and this would undo that. To add only "
            "what it lacks, add --missing."
        )
    plan.reason = plan.reason or "From the errored.tfstate that Terraform could not upload."
    return plan


def _plan_key(guard: GuardedBucket, request: Request, meter: Meter) -> Plan:
    bucket, key = guard.bucket, request.address.key
    address = Address(bucket.name, key)
    if (head := bucket.head(key)) is None:
        below = next(bucket.all_versions(f"{key}/"), None)
        raise UserError(
            f"{address} doesn't exist." + (" For all keys under it, end it with /." if below else "")
        )
    plan = Plan(key, head)
    look_at_locks(guard, plan)
    if wanted := request.address.version:
        plan.source = next((version for version in bucket.versions(key) if version.id == wanted), None)
        if plan.source is None:
            raise UserError(f"{address} has no version {wanted}. `tfstate-guard history` lists them.")
    elif request.at:
        plan.source = bucket.version_at(key, request.at.timestamp())
        if plan.source is None:
            raise UserError(f"{address} has no version as old as {describe(request.at)}.")
    else:
        search = LossSearch(KeyHistory(guard, key), meter)
        now = _read_head(guard, plan, search.read(head))
        if (loss := choose_last_good(search, plan, request)) and request.missing:
            _plan_merge(guard, plan, request, now, every_loss(guard, search, plan, loss, now), meter)
        warn_of_unverified(search, plan)
        if loss and request.missing:
            return plan
    if plan.source is None:
        return plan
    meter.say(f"Reading {address}")
    source = bucket.read(key, plan.source)
    if cause := why_no_state(source):
        then = f", the current one at {describe(request.at)}," if request.at else ""
        raise UserError(f"Version {plan.source.id} of {address}{then} is no state to restore: {cause}.")
    now = _read_head(guard, plan, source)
    if request.merges:
        _plan_merge(guard, plan, request, now, [select(guard, plan, source, now, request.only)], meter)
    else:
        plan_whole(bucket, plan, source, now)
    return plan


def _plan_merge(
    guard: GuardedBucket,
    plan: Plan,
    request: Request,
    head: Snapshot,
    selections: Iterable[Selection],
    meter: Meter,
) -> None:
    merging = None
    for selection in selections:
        if merging is None:
            plan.outcome, plan.source = "planned", selection.source.version
            merging = Merging(guard, plan, request, head, selection.state, meter)
        merging.take(selection)
    if merging:
        merging.finish()
    elif plan.outcome == "planned":
        plan.leave(f"{plan.reason} No object is missing.")


def _plan_prefix(guard: GuardedBucket, request: Request, at: datetime, meter: Meter) -> list[Plan]:
    prefix, deleted = request.address, request.deleted
    meter.say(f"Listing {prefix}")
    keys = guard.bucket.past_keys(prefix.key)
    if not keys:
        raise UserError(f"Nothing is or was under {prefix}.")
    if deleted:
        keys = sorted(set(keys) - {key for key, _ in guard.bucket.keys(prefix.key)})
    plans = []
    planned = in_order(
        lambda key: _plan_one_of_many(guard, key, at, deleted=deleted), keys, at_once=READ_AHEAD
    )
    for number, plan in enumerate(planned, 1):
        meter.say(f"Planned {number} of {len(keys)} keys")
        plans += [plan] if plan else []
    return plans


def _plan_one_of_many(guard: GuardedBucket, key: str, at: datetime, *, deleted: bool) -> Plan | None:
    bucket = guard.bucket
    if (head := bucket.head(key)) is None:
        return None
    plan, then = Plan(key, head), bucket.version_at(key, at.timestamp())
    if deleted:
        if not head.deleted or head.time < at.timestamp():
            return None
        if _was_meant(guard, key, head):
            plan.leave("The guard found its delete harmless, or a person resolved it.", "skipped")
            return plan
        # Its very last version, so that no work since that time is lost.
        then = next((version for version in bucket.versions(key) if not version.deleted), None)
    if then is None or then.deleted:
        plan.leave("It didn't exist then." if then else "It has no version that old.")
        return plan
    plan.source, source = then, bucket.read(key, then)
    if not (cause := why_no_state(source)):
        look_at_locks(guard, plan)
        plan_whole(bucket, plan, source, _read_head(guard, plan, source))
    elif isinstance(source.content, Unreadable) and then != head:
        plan.leave(f"The version of that time can't be read: {cause}.", "failed")
    else:
        plan.leave(f"It was no state then: {cause}.", "skipped")
    return plan


def _was_meant(guard: GuardedBucket, key: str, delete: Version) -> bool:
    """A key that was renamed or retired meanwhile must stay deleted."""
    judged = guard.ledger.keys.judged(key) if guard.deployed else None
    if not (judged and judged.summary and judged.summary.version == delete.id):
        return False
    return not any(incident.open for incident in guard.ledger.incidents.of(key))


def look_at_locks(guard: GuardedBucket, plan: Plan) -> None:
    seen = guard.locks(plan.key).look()
    if foreign := seen.foreign:
        address, lock = Address(guard.bucket.name, plan.key), foreign.brief()
        raise UserError(
            f"{address} is locked by {lock.who or 'someone'}, so nothing was changed. Try again when that "
            f"run ends. If it has died: terraform force-unlock {shlex.quote(lock.id or 'ID')}"
        )
    plan.hold = seen.hold


def _read_head(guard: GuardedBucket, plan: Plan, at_hand: Snapshot) -> Snapshot:
    """A restore ends the hold, so the plan names what only the hold has kept from an apply."""
    head = at_hand if at_hand.version == plan.head else guard.bucket.read(plan.key, plan.head)
    plan.hold = plan.hold or as_lock(head.hold)
    if plan.hold and not plan.under_hold:
        plan.under_hold = at_risk(guard.bucket, plan.key, plan.hold, head, head)
    return head
