"""Which objects departed, arrived and moved. Each pairs with at most one, so mere namesakes are counted."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from tfstate_guard.state.identity import GENERATED_ID, place_of, same_object, surely_one_object
from tfstate_guard.state.model import Chunk, Content, State, StateObject
from tfstate_guard.state.retyping import retyped

Pair = tuple[StateObject, StateObject]
_Clues = Callable[[StateObject], Iterable[Hashable]]

# What a pair may share once it no longer shares a slot, the surest first.
_CLUES: tuple[_Clues, ...] = (
    lambda o: [o.arn and (o.arn, o.address)],
    lambda o: [o.id and (o.id, o.address)],
    lambda o: [o.arn],
    lambda o: sorted(o.names),
    lambda o: [o.id and (o.id, place_of(o))],
    lambda o: [o.id],
    lambda o: [o.address],
)
# Keeps namesakes in thousands of accounts linear. One with the same place, or with none, is found first.
_MOST_PLACES_TRIED = 20


class Diff(Struct, frozen=True):
    departed: list[StateObject]
    arrived: list[StateObject]
    moved: list[Pair]


def diff(old: Sequence[StateObject], new: Sequence[StateObject]) -> Diff:
    change = _paired(old, new)
    return replace(change, departed=_not_tracked(change.departed, _near(change.departed, new)))


def diff_states(old: Content, new: Content) -> Diff:
    """As `diff` of their objects, but it sees changes of type, and passes over the chunks that they share."""
    if not (isinstance(old, State) and isinstance(new, State)):
        return diff(*(each.objects if isinstance(each, State) else [] for each in (old, new)))
    change = _paired(unshared_objects(old, new), unshared_objects(new, old))
    near = _near(change.departed, new.objects)
    change = replace(change, departed=_not_tracked(change.departed, near))
    # A second pass over all the objects would cost 3% of an ordinary write's reading and diffing.
    return with_new_types(change, old, replace(new, objects=[*dict.fromkeys(change.arrived + near)]))


def with_new_types(change: Diff, old: Content, new: Content) -> Diff:
    """Only attributes tell an object under a new type from its child, so this takes the states."""
    if not (twins := retyped(change.departed, old, new).surely):
        return change
    arrived = set(change.arrived)
    moved = {now: was for was, now in twins.items() if now in arrived}
    return Diff(
        [o for o in change.departed if o not in twins],
        [o for o in change.arrived if o not in moved],
        [*change.moved, *((was, now) for now, was in moved.items())],
    )


def lacking(objects: Sequence[StateObject], old: Content, new: Content) -> list[StateObject]:
    """Those of the old version's objects that the new one tracks under no type."""
    return with_new_types(diff(objects, new.objects if isinstance(new, State) else []), old, new).departed


def among(objects: Sequence[StateObject], tracked: Sequence[StateObject]) -> list[StateObject]:
    """The entries that track those objects."""
    others = set(diff(objects, tracked).arrived)
    return [found for found in tracked if found not in others]


def unshared_chunks(state: State, other: State) -> list[Chunk]:
    shared = {chunk.origin for chunk in other.chunks}
    return [chunk for chunk in state.chunks if chunk.origin not in shared]


def unshared_objects(state: State, other: State) -> list[StateObject]:
    """The rest are in the other state too, byte for byte."""
    if len(chunks := unshared_chunks(state, other)) == len(state.chunks):
        return state.objects
    return [state.objects[o.position] for chunk in chunks for o in chunk.objects]


def _paired(old: Sequence[StateObject], new: Sequence[StateObject]) -> Diff:
    departed, arrived = _unmatched_in_place(old, new)
    pairs: list[Pair] = []
    for clue in _CLUES:
        if departed and arrived:
            departed, arrived = _pair_by(clue, departed, arrived, pairs)
    moved = [(was, now) for was, now in pairs if was.address != now.address]
    return Diff(departed, arrived, moved)


def _near(departed: list[StateObject], new: Sequence[StateObject]) -> list[StateObject]:
    """The few entries that could track what departed."""
    ids, named = {name for o in departed for name in (o.id, o.arn) if name}, any(o.names for o in departed)
    return [o for o in new if (o.id or o.arn) in ids or (named and o.names)] if departed else []


def _not_tracked(departed: list[StateObject], near: list[StateObject]) -> list[StateObject]:
    """A state can track one object twice, or merge several entries into one. It has then lost nothing."""
    names = {name for o in departed for name in o.names}
    like: dict[Hashable, list[StateObject]] = defaultdict(list)
    for now in near:
        for clue in (now.id or now.arn, *(now.names & names)):
            like[now.family, clue].append(now)

    def tracked(was: StateObject) -> bool:
        lists = (like.get((was.family, clue), ()) for clue in (was.id or was.arn, *was.names))
        twins = [now for each in lists for now in each[:_MOST_PLACES_TRIED] if surely_one_object(was, now)]
        # Of a membership in two groups, a survivor can have only one.
        lacking = was.names.difference(*(now.names for now in twins))
        return bool(twins) and all(map(GENERATED_ID.fullmatch, lacking))

    return [was for was in departed if not tracked(was)] if like else departed


def _unmatched_in_place(
    old: Sequence[StateObject], new: Sequence[StateObject]
) -> tuple[list[StateObject], list[StateObject]]:
    """The quick pass: nearly every object stays at its address."""
    slots = {(o.address, o.deposed) if o.deposed else o.address: index for index, o in enumerate(new)}
    remaining: list[StateObject | None] = list(new)
    departed = []
    for was in old:
        index = slots.get((was.address, was.deposed) if was.deposed else was.address)
        if index is None or (now := remaining[index]) is None:
            departed.append(was)
        elif (was.id == now.id and was.arn == now.arn and was.type == now.type) or same_object(was, now):
            remaining[index] = None
        else:
            departed.append(was)
    return departed, [o for o in remaining if o is not None]


def _pair_by(
    clues: _Clues, departed: list[StateObject], arrived: list[StateObject], pairs: list[Pair]
) -> tuple[list[StateObject], list[StateObject]]:
    # Candidates that `same_object` can't tell apart share a queue, so thousands of twins cost no more each.
    candidates: dict[Hashable, dict[Hashable, deque[int]]] = defaultdict(lambda: defaultdict(deque))
    sought = {shared for was in departed for shared in clues(was) if shared}
    for index, now in sorted(enumerate(arrived), key=lambda each: each[1].arn is not None):
        for shared in filter(sought.__contains__, clues(now)):
            candidates[now.family, shared][place_of(now), not now.arn, not now.id, now.names].append(index)
    if not candidates:
        return departed, arrived
    unpaired, taken = [], set[int]()

    def partner(was: StateObject) -> int | None:
        for shared in clues(was):
            queues = candidates.get((was.family, shared), {})
            for kind, queue in list(islice(queues.items(), _MOST_PLACES_TRIED)):
                while queue and queue[0] in taken:
                    queue.popleft()
                if not queue:
                    del queues[kind]
                elif same_object(was, arrived[queue[0]]):
                    return queue[0]
        return None

    for was in departed:
        if (found := partner(was)) is None:
            unpaired.append(was)
        else:
            taken.add(found)
            pairs.append((was, arrived[found]))
    return unpaired, [now for index, now in enumerate(arrived) if index not in taken]
