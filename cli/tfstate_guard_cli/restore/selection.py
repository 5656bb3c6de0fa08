"""What a version offers the head: the objects and outputs that were asked for, and doubts about them."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile

from tfstate_guard.errors import UserError
from tfstate_guard.evidence.moves import find_moves
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.probes.targets import judged_by_age, locate
from tfstate_guard.rules.change import Change
from tfstate_guard.rules.departure import Status
from tfstate_guard.state.address import within
from tfstate_guard.state.diff import diff, diff_states
from tfstate_guard.state.merge import mergeable
from tfstate_guard.state.model import State, StateObject
from tfstate_guard.state.snapshot import Snapshot, Version
from tfstate_guard.state.values import OUTPUT, outputs_of
from tfstate_guard.text import counted
from tfstate_guard_cli.common.progress import Meter
from tfstate_guard_cli.common.resource_addresses import as_meant, resolve
from tfstate_guard_cli.restore.plan import Plan

PATIENCE_SECONDS = 120


@dataclass
class Selection:
    source: Snapshot
    successor: Snapshot
    objects: list[StateObject]
    outputs: list[str]
    named: bool = False  # By `--only`.
    earlier_loss: str | None = None  # When it was, if it isn't the latest.
    alive: set[StateObject] = field(default_factory=set)
    doubts: dict[StateObject, str] = field(default_factory=dict)

    @property
    def state(self) -> State:
        return as_mergeable(self.source, f"version {self.source.version.id}")

    @cached_property
    def left_next(self) -> set[StateObject]:
        """What left later than that may just have been replaced."""
        return set(diff_states(self.state, self.successor.content).departed)

    @cached_property
    def lost_whole(self) -> bool:
        replaced = Change(self.source.content, self.successor.content).replaced
        return replaced or not any(o.remote for o in self.successor.objects)

    def surely_lost(self, found: StateObject) -> bool:
        """Otherwise Terraform may have replaced it, and what has its address is no duplicate."""
        return found in self.alive or self.named or (self.lost_whole and found in self.left_next)


def as_mergeable(snapshot: Snapshot, which: str) -> State:
    if mergeable(content := snapshot.content):
        return content
    raise UserError(
        f"Single objects go back only between readable, unencrypted states of Terraform 0.12 and later, and "
        f"{which} isn't one. Leave out --only and --missing to restore the whole version."
    )


def select(
    guard: GuardedBucket, plan: Plan, source: Snapshot, head: Snapshot, only: Sequence[str] = ()
) -> Selection:
    """Without `only`, all its objects, and the outputs that the next version lacked."""
    later = takewhile(lambda v: v.id != source.version.id, guard.bucket.versions(plan.key))
    following = head.version if plan.source_key else [head.version, *later][-1]
    successor = head if following == head.version else guard.bucket.read(plan.key, following)
    found = Selection(source, successor, [], [], named=bool(only))
    objects, outputs = found.state.objects, outputs_of(found.state)
    if not only:
        kept = outputs_of(after) if isinstance(after := found.successor.content, State) else {}
        found.objects, found.outputs = objects, [name for name in outputs if name not in kept]
    named = set[StateObject]()
    for given in only:
        if given.startswith(OUTPUT) and (name := given.removeprefix(OUTPUT)) in outputs:
            found.outputs += [] if name in found.outputs else [name]
        elif at := objects_at(given, objects):
            named.update(at)
        else:
            known = [*(o.address for o in objects), *(OUTPUT + name for name in outputs)]
            hint = "".join(f" Did you mean '{near}'?" for near in difflib.get_close_matches(given, known, 1))
            what = "has no" if given.startswith(OUTPUT) else "tracks no managed object at"
            raise UserError(f"That version {what} {given}.{hint}")
    found.objects = found.objects or [o for o in objects if o in named]
    return found


def objects_at(given: str, objects: Sequence[StateObject]) -> list[StateObject]:
    """As in Terraform's commands, a module or a resource stands for all its instances."""
    if not any(within(o.address, given) for o in objects):
        with suppress(UserError):
            [given] = resolve([as_meant(given)], objects)
    return [o for o in objects if within(o.address, given)]


def ask_about(
    guard: GuardedBucket, plan: Plan, selection: Selection, objects: list[StateObject], meter: Meter
) -> int:
    """Notes which are alive, gone or in another state. Returns how many could not be checked."""
    if not objects:
        return 0
    meter.say(f"Asking AWS about {counted(len(objects), 'object')}")
    source = selection.source
    targets = [
        target
        for dropped, group in _by_last_drop(guard, plan, source.version, objects)
        for target in locate(
            selection.state, group, written=source.version.written_at, dropped=dropped.written_at
        )
    ]
    statuses = guard.prober.survey(targets, seconds=PATIENCE_SECONDS, max_calls=None).statuses
    answers = {target.object: status for target, status in zip(targets, statuses, strict=True)}
    selection.alive = {o for o in objects if answers[o] is Status.ALIVE}
    selection.doubts = {o: "AWS shows it gone" for o in objects if answers[o] is Status.GONE}
    meter.say("Looking for them in the bucket's other states")
    sought = (o for o in objects if o not in selection.doubts)
    elsewhere = tracked_elsewhere(guard, plan, source, selection.successor.version, sought)
    selection.doubts |= {o: f"{key} tracks it" for o, key in elsewhere.items()}
    return statuses.count(Status.UNKNOWN)


def _by_last_drop(
    guard: GuardedBucket, plan: Plan, source: Version, objects: list[StateObject]
) -> Iterator[tuple[Version, list[StateObject]]]:
    """Each with the version since which the key has lacked it. That need not be the one after the source."""
    dropped, sought = plan.head, [o for o in objects if judged_by_age(o)]
    yield dropped, [o for o in objects if not judged_by_age(o)]
    for version in guard.bucket.versions(plan.key, before=plan.head) if sought else ():
        if version.id == source.id or not sought:
            break
        if not (snapshot := guard.bucket.read(plan.key, version)).opaque:
            absent = set(diff(sought, snapshot.objects).departed)
            yield dropped, [o for o in sought if o not in absent]
            dropped, sought = version, [o for o in sought if o in absent]
    yield dropped, sought


def tracked_elsewhere(
    guard: GuardedBucket, plan: Plan, holder: Snapshot, left_at: Version, objects: Iterable[StateObject]
) -> dict[StateObject, str]:
    if not (sought := list(objects)):
        return {}
    moves = find_moves(guard.sources(guard.reader(plan.key)), holder, left_at, sought, PATIENCE_SECONDS)
    warning = "There was time to look for them in only some of the bucket's states."
    if not moves.complete and warning not in plan.warnings:
        plan.warnings.append(warning)
    return moves.tracked_by
