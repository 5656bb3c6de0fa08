"""The two plans that do harm: one made in the wrong place, and one that builds again what was lost."""

import shlex
from collections.abc import Container, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile, ZipFile

from tfstate_guard.aws import AWS_ERRORS, Clients
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.incident import Departed
from tfstate_guard.incidents.unsaved import as_listed, creates_in
from tfstate_guard.ledger.journals import SAVED
from tfstate_guard.probes.engine import Prober
from tfstate_guard.probes.targets import locate
from tfstate_guard.problems.unsaved import not_among
from tfstate_guard.rules.departure import Status
from tfstate_guard.state.diff import diff
from tfstate_guard.state.model import NULL, Content, Encrypted, State, StateObject
from tfstate_guard.state.read import read_state
from tfstate_guard.text import counted, some_of
from tfstate_guard_cli.common.connect import caller
from tfstate_guard_cli.common.plans import matching
from tfstate_guard_cli.common.plans.planned import PlanView
from tfstate_guard_cli.common.terminal import warn
from tfstate_guard_cli.run.process import Stop

_NEARLY_ALL = 4 / 5  # In the wrong account, a bucket or a type with nothing to read still seems to be there.


class Loss(NamedTuple):
    source: str
    look: list[str]  # The command that says more.
    listed: list[Departed]


def _going_on(flag: str) -> str:
    variable = f"TFSTATE_GUARD_{flag.replace('-', '_').upper()}"
    return f"add --{flag} to `tfstate-guard run`, or set {variable}=1."


def may_be_all_deleted(state: Content, plan_file: Path) -> bool:
    """It only spares the wait for the plan's JSON. The file's layout is no promise, so doubt is a yes."""
    if not isinstance(state, State):
        return isinstance(state, Encrypted)
    refreshed = None
    with suppress(BadZipFile, KeyError), ZipFile(plan_file) as archive:
        refreshed = read_state(archive.read("tfstate"))
    left = refreshed.objects if isinstance(refreshed, State) else []
    return _nearly_all(diff(state.objects, left).departed, state)


def _nearly_all(objects: list[StateObject], state: State) -> bool:
    return sum(o.remote for o in objects) >= max(1, sum(o.remote for o in state.objects) * _NEARLY_ALL)


def found_deleted(view: PlanView, state: State) -> list[StateObject]:
    """As far as the plan says so. It need not fit the state."""
    slots = {(p.moved_from or p.address, p.deposed) for p in view.objects if p.refreshed == NULL}
    return [found for found in state.objects if found.slot in slots]


def stop_if_all_is_deleted(state: State, deleted: list[StateObject], askers: Iterable[Clients]) -> None:
    if not _nearly_all(deleted, state):
        return
    deleted, remote = [o for o in deleted if o.remote], sum(o.remote for o in state.objects)
    targets = locate(state, deleted)
    statuses = [Status.UNKNOWN] * len(targets)
    for aws in askers if any(target.place.account for target in targets) else ():
        with suppress(*AWS_ERRORS):  # A prober asks only about its own account's objects.
            answers = Prober(aws.session, caller(aws)["Account"]).survey(targets, max_calls=None).statuses
            statuses = [
                new if old is Status.UNKNOWN else old for old, new in zip(statuses, answers, strict=True)
            ]
    alive = [o.address for o, status in zip(deleted, statuses, strict=True) if status is Status.ALIVE]
    if not alive and statuses.count(Status.GONE) > statuses.count(Status.UNKNOWN):
        return
    accounts, regions = (
        some_of(sorted({*parts} - {""})) for parts in zip(*(t.place for t in targets), strict=True)
    )
    where = ", ".join(filter(None, [accounts and f"account {accounts}", regions]))
    raise Stop(
        f"The refresh found {len(deleted)} of {counted(remote, 'remote object')} deleted, "
        + (f"but AWS still has {some_of(alive)}." if alive else "and nothing confirms that they are."),
        "That is what the wrong account, region or token looks like."
        + (f" The state has them in {where}." if where else ""),
        f"Check the provider's credentials. If they really are deleted, {_going_on('accept-deleted')}",
    )


def stop_if_lost_is_created(losses: list[Loss], view: PlanView, creates: Container[str]) -> None:
    """What the plan imports, or finds tracked again, is no longer lost."""
    present = [p for p in view.objects if p.refreshed != NULL]
    tracked = [matching.as_object(p, p.refreshed, p.address, number) for number, p in enumerate(present)]
    addresses = {found.address for found in tracked}
    for source, look, listed in losses:
        listed = [each for each in listed if each.address in creates and not (each.deposed or each.put_back)]
        lost = not_among(tracked, listed, addresses)
        if alive := [each.address for each in lost if each.status == "alive"]:
            raise Stop(
                f"The plan creates {some_of(alive)}, which {source} lists as lost and alive.",
                f"That would build duplicates. For the originals, see: tfstate-guard {shlex.join(look)}",
                f"If new ones are what you want, {_going_on('accept-duplicates')}",
            )
        if unsure := [each.address for each in lost if each.status == "unknown"]:
            warn(f"The plan creates {some_of(unsure)}, which may still exist, says {source}.")


def losses_of(guard: GuardedBucket, key: str) -> list[Loss]:
    """Journals are read first: the guard records an incident before it stops watching one."""
    journals, bucket = guard.ledger.journals, f"s3://{guard.bucket.name}"
    source, look = "the journal of an unfinished apply, whose incident is on its way,", ["status", bucket]
    unsettled = [
        Loss(source, look, [as_listed(step) for step in creates_in(journals.steps(journal))])
        for _, id in journals.watched(key)
        if (journal := journals.get(key, id)) and journal.outcome != SAVED
    ]
    opened = (
        incident
        for incident in guard.ledger.incidents.of(key)
        if incident.open and incident.action != "restored"
    )
    return [
        *(Loss(f"the open incident {a.id}", ["show", bucket, a.id], a.departed) for a in opened),
        *unsettled,
    ]
