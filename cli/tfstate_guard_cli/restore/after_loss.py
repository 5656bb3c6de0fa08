"""`--last-good`: which versions give back what was lost."""

import shlex
from collections.abc import Iterator
from itertools import groupby

from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.queries.last_good import Loss, LossSearch
from tfstate_guard.settings import DAY
from tfstate_guard.state.address import enclosing
from tfstate_guard.state.diff import among, diff
from tfstate_guard.state.merge import mergeable
from tfstate_guard.state.model import State
from tfstate_guard.state.snapshot import Snapshot, Version
from tfstate_guard.state.values import differences
from tfstate_guard.text import counted, some_of
from tfstate_guard_cli.common.times import describe
from tfstate_guard_cli.restore.plan import LeftOut, Plan
from tfstate_guard_cli.restore.request import Request
from tfstate_guard_cli.restore.selection import Selection, objects_at, select

_RECENT_SECONDS = 7 * DAY


def choose_last_good(search: LossSearch, plan: Plan, request: Request) -> Loss | None:
    """Sets the plan's source, unless the latest loss has been made good."""
    named = (found for loss in search.losses() if (found := _version_with(request.only, loss)))
    loss, source = (next(named, None) if request.only else None) or (search.latest_loss(), None)
    if loss is None:
        plan.leave("Its history shows no loss.")
        return None
    if not (request.missing or source):
        plan.warnings += [
            f"The same run, or one just before it, lost {counted(number, 'more object')}, not restored here. "
            f"For that, use --version={version} --missing."
            for version, number in search.beyond(loss).items()
        ]
    latest = f"The latest loss was at {describe(loss.at.written_at)}. {loss.reason}"
    if (healed := search.healed_by(loss)) is None or (source and healed == plan.head):
        plan.source, plan.reason = source or loss.source, latest
    elif healed == plan.head:
        plan.leave(f"{latest} The current version already tracks it all again.")
        _name_other_secrets(search, plan, loss)
    else:
        plan.leave(f"{latest} Version {healed.id} tracked it all again, and what has left since was no loss.")
    return loss


def warn_of_unverified(search: LossSearch, plan: Plan) -> None:
    """Call it last: the search counts only what it has read."""
    if search.unverified:
        plan.warnings.append(
            f"Passed over {counted(search.unverified, 'change')} in which objects left that could not be "
            "checked in AWS. If that was a loss, find it with `tfstate-guard history`, and use --version."
        )


def every_loss(
    guard: GuardedBucket, search: LossSearch, plan: Plan, latest: Loss, head: Snapshot
) -> Iterator[Selection]:
    """For `--missing`, the newest first."""
    whole = latest.source if plan.source and (latest.lost or not latest.values) else None
    if whole:
        yield select(guard, plan, search.read(whole), head)
    for loss, objects in search.unrepaired(head):
        lacking, when = search.values_lacking(loss, head), describe(loss.at.written_at)
        vanished = [value.address for value in lacking if value.kind == "vanished"]
        if vanished and loss.source != whole and mergeable(search.read(loss.source).content):
            yield select(guard, plan, search.read(loss.source), head, vanished)
        if others := list(dict.fromkeys(value.address for value in lacking if value.kind != "vanished")):
            plan.warnings.append(f"Values were lost at {when}. {_how_to_overwrite(loss.source, others)}")
        meant = _why_meant(loss, latest)
        for version, group in groupby(objects, loss.lost.__getitem__):
            if version == whole:
                continue
            if meant or not mergeable((source := search.read(version)).content):
                how = meant or "left an older format of state"
                plan.left_out += [
                    LeftOut(o.address, o.shown_id, f"it {how} at {when}. Version {version.id} has it")
                    for o in group
                ]
                continue
            selection = select(guard, plan, source, head)
            selection.objects, selection.outputs = among(list(group), source.objects), []
            selection.earlier_loss = None if loss is latest else when
            yield selection


def _why_meant(loss: Loss, latest: Loss) -> str | None:
    """If its configuration has gone since, the next apply would destroy what came back."""
    if loss.lineage != latest.lineage:
        return "left another lineage"
    if loss.forgotten and not latest.forgotten:
        return "was forgotten on purpose"
    if latest.at.time - loss.at.time > _RECENT_SECONDS:
        return "left over a week before the latest loss,"
    return None


def _version_with(only: list[str], loss: Loss) -> tuple[Loss, Version] | None:
    if found := [o for given in only for o in objects_at(given, list(loss.lost))]:
        return loss, loss.lost[found[0]]
    addresses = {part for value in loss.values for part in enclosing(value.address)}
    return None if addresses.isdisjoint(only) else (loss, loss.source)


def _name_other_secrets(search: LossSearch, plan: Plan, loss: Loss) -> None:
    """An apply makes a lost password anew, and that looks like the same object."""
    secrets = {o.address for o in loss.lost if o.generated_secret}
    was, now = search.read(loss.source).content, search.read(plan.head).content
    if secrets and isinstance(was, State) and isinstance(now, State):
        changed = {value.address for value in differences(was, now, diff(was.objects, now.objects))}
        if others := sorted(secrets & changed):
            plan.warnings.append(
                f"A lost secret was generated anew. {_how_to_overwrite(loss.source, others)}"
            )


def _how_to_overwrite(version: Version, addresses: list[str]) -> str:
    flags = shlex.join([f"--version={version.id}", f"--only={addresses[0]}", "--overwrite"])
    more = ", and so on." if len(addresses) > 1 else ""
    return f"For the earlier values of {some_of(addresses)}, use: {flags}{more}"
