"""`--only` and `--missing`: which objects of a version go back into the head."""

import difflib
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile

import msgspec

from tfstate_guard.evidence.moves import find_moves
from tfstate_guard.evidence.other_states import Search
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.probes.imports import import_id
from tfstate_guard.probes.targets import locate
from tfstate_guard.rules.departure import Status
from tfstate_guard.state.address import within
from tfstate_guard.state.diff import diff
from tfstate_guard.state.import_blocks import ImportBlocks
from tfstate_guard.state.merge import fitting, merge, mergeable, tracked_as
from tfstate_guard.state.model import Absent, NotAState, State, StateObject
from tfstate_guard.state.read import read_details, read_state
from tfstate_guard.state.snapshot import Snapshot, Version
from tfstate_guard.text import counted
from tfstate_guard_cli.common.progress import Meter
from tfstate_guard_cli.common.resource_addresses import as_meant, resolve
from tfstate_guard_cli.common.terminal import UserError
from tfstate_guard_cli.restore.plan import LeftOut, Listed, Plan

_PATIENCE_SECONDS = 120


def plan_merge(
    guard: GuardedBucket, plan: Plan, source: Snapshot, head: Snapshot, only: Sequence[str], meter: Meter
) -> None:
    """Without `only`, all that is missing."""
    state = _mergeable(source, f"version {source.version.id}")
    gone = isinstance(head.content, Absent | NotAState)
    into = _emptied(state) if gone else _mergeable(head, "the current version")
    if into.lineage != state.lineage:
        _beware_of_lineage(guard, plan, into)
    absent = set(diff(state.objects, into.objects).departed)
    lacking = [o for o in (_named(state, only) if only else state.objects) if o in absent]
    twins = tracked_as(lacking, into.objects)
    lacking = [o for o in lacking if o not in twins]
    doubts = _reasons_against(guard, plan, source, state, lacking, meter)
    wanted = lacking if only else [o for o in lacking if o not in doubts]
    returning = fitting(wanted, into.objects)

    plan.comes_back = [Listed.of(o, doubts.get(o)) for o in returning]
    plan.left_out = _taken(state, wanted, returning, into)
    plan.left_out += [LeftOut(o.address, o.shown_id, f"{at} has its id") for o, at in twins.items()]
    if not only:
        plan.left_out += [LeftOut(o.address, o.shown_id, doubts[o]) for o in lacking if o in doubts]
    if not returning:
        plan.leave("Nothing can go back." if plan.left_out else "The current version already tracks it all.")
        return
    plan.merged = merge(into, [(state, returning)])


def _beware_of_lineage(guard: GuardedBucket, plan: Plan, into: State) -> None:
    """A fresh start after a loss has objects worth keeping. A copy of another state has that state's."""
    plan.warnings.append("The current version is of another lineage, and the result keeps that one.")
    if into.empty:
        return
    with suppress(TimeoutError):
        search = Search(plan.key, [], into.lineage, plan.head.time, _PATIENCE_SECONDS)
        for other, _ in guard.other_states.who_tracks(search):
            if other.lineage == into.lineage:
                raise UserError(
                    f"The current version has the lineage of {other.key}. A merge would keep that "
                    "state's objects here, where the next apply destroys them. Leave out --only and "
                    "--missing to restore the whole version."
                )
    plan.warnings.append(
        f"It keeps {counted(len(into.objects), 'object')} of that lineage, "
        f"such as {into.objects[0].address}. "
        "If that is another configuration's, the next apply DESTROYS it: restore the whole version instead."
    )


def _mergeable(snapshot: Snapshot, which: str) -> State:
    if mergeable(content := snapshot.content):
        return content
    raise UserError(
        f"Single objects go back only between readable, unencrypted states of Terraform 0.12 and later, and "
        f"{which} isn't one. Leave out --only and --missing to restore the whole version."
    )


def _emptied(state: State) -> State:
    document = msgspec.json.decode(state.data, type=dict[str, msgspec.Raw])
    emptied = read_state(msgspec.json.encode(document | {"resources": []}))
    assert isinstance(emptied, State)  # noqa: S101
    return emptied


def _named(state: State, only: Sequence[str]) -> list[StateObject]:
    """As in Terraform's commands, a module or a resource stands for all its instances."""
    chosen: set[int] = set()
    for given in map(str.strip, only):
        found = _at(state, given)
        if not found:
            with suppress(UserError):
                found = _at(state, *resolve([as_meant(given)], state.objects))
        if not found:
            near = difflib.get_close_matches(given, [o.address for o in state.objects], 1)
            hint = f" Did you mean '{near[0]}'?" if near else ""
            raise UserError(f"That version tracks no managed object at {given}.{hint}")
        chosen |= found
    return [o for o in state.objects if o.position in chosen]


def _at(state: State, address: str) -> set[int]:
    return {o.position for o in state.objects if within(o.address, address)}


def _reasons_against(
    guard: GuardedBucket, plan: Plan, source: Snapshot, state: State, objects: list[StateObject], meter: Meter
) -> dict[StateObject, str]:
    """For those that AWS shows gone or that another state tracks."""
    if not objects:
        return {}
    meter.say(f"Asking AWS about {counted(len(objects), 'object')}")
    targets = locate(state, objects, written=source.version.written_at)
    statuses = guard.prober.survey(targets, seconds=_PATIENCE_SECONDS, max_calls=None).statuses
    reasons = {o: "AWS shows it gone" for o, s in zip(objects, statuses, strict=True) if s is Status.GONE}
    if unknown := statuses.count(Status.UNKNOWN):
        plan.warnings.append(f"Could not check {unknown} of these objects in AWS.")
    if sought := [o for o in objects if o not in reasons]:
        meter.say("Looking for them in the bucket's other states")
        sources, loss = guard.sources(guard.reader(plan.key)), _successor(guard, plan, source.version)
        moves = find_moves(sources, source, loss, sought, _PATIENCE_SECONDS)
        reasons |= {o: f"{key} tracks it" for o, key in moves.tracked_by.items()}
        if not moves.complete:
            plan.warnings.append("There was time to look for them in only some of the bucket's states.")
    return reasons


def _successor(guard: GuardedBucket, plan: Plan, source: Version) -> Version:
    return [plan.head, *takewhile(lambda v: v.id != source.id, guard.bucket.versions(plan.key))][-1]


def _taken(
    state: State, wanted: list[StateObject], returning: list[StateObject], into: State
) -> list[LeftOut]:
    placed = set(returning)
    if not (homeless := [o for o in wanted if o not in placed]):
        return []
    details, blocks = read_details(state), ImportBlocks([*into.objects, *returning])
    why = "another object has taken its address"
    return [
        LeftOut(o.address, o.shown_id, why, blocks.block(o, import_id(o, details[o.position])))
        for o in homeless
    ]
