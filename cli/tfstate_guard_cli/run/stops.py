"""The two plans that do harm: one made in the wrong place, and one that builds again what was lost."""

import time
from collections import Counter
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile, ZipFile

from tfstate_guard.aws import Clients
from tfstate_guard.grouping import grouped
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.incident import Departed, Incident
from tfstate_guard.incidents.unsaved import as_listed, creates_in
from tfstate_guard.ledger.journals import SAVED
from tfstate_guard.probes.targets import locate
from tfstate_guard.problems.problem import is_fixable, main_problem
from tfstate_guard.problems.unsaved import not_among
from tfstate_guard.rules.departure import Status
from tfstate_guard.settings import DAY
from tfstate_guard.state.address import provider_name
from tfstate_guard.state.diff import diff, lacking
from tfstate_guard.state.merge import Draft, blank, mergeable
from tfstate_guard.state.model import NULL, Encrypted, State, StateObject, Unreadable
from tfstate_guard.state.read import read_state
from tfstate_guard.state.snapshot import Snapshot, Version
from tfstate_guard.text import command_line, counted, iso_time, some_of
from tfstate_guard_cli.common.plans import matching
from tfstate_guard_cli.common.plans.planned import PlanView
from tfstate_guard_cli.common.providers.asking import NEARLY_ALL, ask
from tfstate_guard_cli.common.providers.decrypting import DecryptingBucket
from tfstate_guard_cli.common.providers.in_aws import statuses_in_aws
from tfstate_guard_cli.common.providers.private_copy import PrivateCopy
from tfstate_guard_cli.common.terminal import warn
from tfstate_guard_cli.run.process import Stop

_RECENT_DAYS = 7


class Loss(NamedTuple):
    source: str
    look: list[str]  # The command that says more.
    listed: list[Departed]


def _going_on(flag: str) -> str:
    variable = f"TFSTATE_GUARD_{flag.replace('-', '_').upper()}"
    return f"add --{flag} to `tfstate-guard run`, or set {variable}=1."


def may_be_all_deleted(state: State, plan_file: Path) -> bool:
    """It only spares the wait for the plan's JSON. The file's layout is no promise, so doubt is a yes."""
    refreshed = None
    with suppress(BadZipFile, KeyError), ZipFile(plan_file) as archive:
        refreshed = read_state(archive.read("tfstate"))
    left = refreshed.objects if isinstance(refreshed, State) else []
    return any(_nearly_all(diff(state.objects, left).departed, state))


def _nearly_all(deleted: list[StateObject], state: State) -> Iterator[tuple[list[StateObject], int]]:
    """For each provider configuration of which that is true, its deleted objects and how many it has."""
    totals = Counter(o.provider for o in state.objects if o.remote)
    for provider, total in totals.items():
        if len(own := [o for o in deleted if o.remote and o.provider == provider]) >= total * NEARLY_ALL:
            yield own, total


def found_deleted(view: PlanView, state: State) -> list[StateObject]:
    """As far as the plan says so. It need not fit the state."""
    slots = {(p.moved_from or p.address, p.deposed) for p in view.objects if p.refreshed == NULL}
    return [found for found in state.objects if found.slot in slots]


def stop_if_all_is_deleted(state: State, deleted: list[StateObject], askers: list[Clients]) -> None:
    for own, total in _nearly_all(deleted, state):
        _stop_unless_gone(state, own, total, askers)


def _stop_unless_gone(state: State, deleted: list[StateObject], remote: int, askers: list[Clients]) -> None:
    statuses = statuses_in_aws(targets := locate(state, deleted), askers)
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
        f"That is how it looks when the provider {provider_name(deleted[0].provider)} has the wrong account, "
        "region, cluster or token." + (f" The state has them in {where}." if where else ""),
        f"Check the provider's credentials. If they really are deleted, {_going_on('accept-deleted')}",
    )


def stop_if_lost_is_created(
    losses: list[Loss], view: PlanView, creates: Container[str]
) -> dict[str, list[str]]:
    """What the plan imports, or finds tracked again, is no longer lost. Returns those that may exist."""
    present = [p for p in view.objects if p.refreshed != NULL]
    tracked = [matching.as_object(p, p.refreshed, p.address, number) for number, p in enumerate(present)]
    addresses, unsure = {found.address for found in tracked}, {}
    for source, look, listed in losses:
        listed = [each for each in listed if each.address in creates and not (each.deposed or each.put_back)]
        lost = not_among(tracked, listed, addresses)
        if alive := [each.address for each in lost if each.status == "alive"]:
            raise Stop(
                f"The plan creates {some_of(alive)}, which {source} lists as lost and alive.",
                f"That would build duplicates. For the originals, see: {command_line(*look)}",
                "To track them again, run here: tfstate-guard fix",
                f"If new ones are what you want, {_going_on('accept-duplicates')}",
            )
        unsure[source] = [each.address for each in lost if each.status == "unknown"]
    return unsure


def stop_if_it_exists(
    bucket: DecryptingBucket, copy: PrivateCopy, head: Snapshot, removals: list[Incident], creates: set[str]
) -> set[str]:
    """Asks the providers about what left unexplained, if the plan creates it. Returns those addresses."""
    draft, asked = Draft(head.content) if mergeable(head.content) else None, set[str]()
    taken = {o.address for o in head.objects}
    for incident in reversed(removals):
        named = {each.address for each in incident.departed}
        if not (sought := creates - taken - asked) or (named and named.isdisjoint(sought)):
            continue
        source = bucket.read(incident.key, Version(str(incident.versions.before), 0, ""))
        if isinstance(source.content, Unreadable | Encrypted):
            warn(f"The provider can't be asked about what left the state: {source.content.cause}.")
        elif mergeable(state := source.content):
            lost = [
                o
                for o in lacking(state.objects, state, head.content)
                if o.address in sought and not o.deposed
            ]
            (draft := draft or Draft(blank(state))).add(state, lost)
            asked.update(o.address for o in lost)
            copy.encrypted |= bool(bucket.was_encrypted)
    if not (draft and asked and isinstance(union := read_state(draft.encode()), State)):
        return set()
    answers = ask(copy, union).by_slot
    if alive := sorted(address for address in asked if answers[address, None].status is Status.ALIVE):
        raise Stop(
            f"The plan creates {some_of(alive)}, which left the state, and which the provider still finds.",
            "That would build duplicates, or fail. To track them again, run here: tfstate-guard fix",
            f"If new ones are what you want, {_going_on('accept-duplicates')}",
        )
    unknown = sorted(each for each in asked if answers[each, None].status is Status.UNKNOWN)
    for why, addresses in grouped(unknown, lambda address: answers[address, None].why).items():
        warn(f"The plan creates {some_of(addresses)}, which left the state and may still exist. {why}")
    return asked


def losses_of(guard: GuardedBucket, key: str, head: Snapshot) -> tuple[list[Loss], list[Incident]]:
    """With the incidents in which objects left that the guard could not ask about.

    Journals are read first: the guard records an incident before it stops watching one.
    """
    journals, bucket = guard.ledger.journals, f"s3://{guard.bucket.name}"
    source, look = "the journal of an unfinished apply, whose incident is on its way,", ["status", bucket]
    unsettled = [
        Loss(source, look, [as_listed(step) for step in creates_in(journals.steps(journal))])
        for _, id in journals.watched(key)
        if (journal := journals.get(key, id)) and journal.outcome != SAVED
    ]
    standing = [each for each in guard.ledger.incidents.of(key) if each.action != "restored"]
    opened = [
        Loss(f"the open incident {a.id}", ["show", bucket, a.id], a.departed) for a in standing if a.open
    ]
    # Any other would make each apply wait for the plan's JSON, for good.
    lately = iso_time(time.time() - _RECENT_DAYS * DAY)
    removals = [
        each
        for each in standing
        if each.open or each.time > lately or each.versions.after == head.version.id
        if is_fixable(each) and main_problem(each).in_a_version and (each.counts.unknown or not each.departed)
    ]
    return [*opened, *unsettled], removals
