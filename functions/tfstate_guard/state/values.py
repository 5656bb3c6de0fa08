"""Values that are lost while their objects stay. Only names and paths leave this module."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any, Literal

import msgspec
from msgspec import Raw, Struct

from tfstate_guard.catalogue.attributes import decoded, fields_in
from tfstate_guard.state.diff import Diff, Pair, diff_states, unshared_chunks, unshared_objects
from tfstate_guard.state.model import Absent, Chunk, Content, Details, State, StateObject
from tfstate_guard.state.read import read_details
from tfstate_guard.state.sensitive import Path, leaves, marked_paths, marked_values

OUTPUT = "output."
_OUTPUTS = msgspec.json.Decoder(dict[str, Raw])
# Terraform stores no write-only value. These show that one is in use.
_WRITE_ONLY_SIGNS = ("{}_wo_version", "{}_wo_revision", "has_{}_wo")
_MANAGED_PASSWORD = ("manage_master_user_password", "manage_master_password")
_MOST_PATHS = 20


class LostValue(Struct, frozen=True):
    kind: Literal["emptied", "vanished", "reverted"]
    address: str  # An object's in the old state, or `output.NAME`.
    path: str | None = None


def lost_values(old: Content, new: Content, change: Diff) -> list[LostValue]:
    """`change` is the diff of their objects."""
    if not (isinstance(old, State) and isinstance(new, State | Absent)):
        return []
    lost = []
    if isinstance(new, State) and old.format == new.format:
        lost = (differences if new.serial <= old.serial else _emptied)(old, new, change)
    if not change.departed and (isinstance(new, Absent) or not outputs_of(new)):
        lost += [LostValue("vanished", OUTPUT + name) for name in outputs_of(old)]
    return lost


def outputs_of(state: State) -> dict[str, Raw]:
    return decoded(_OUTPUTS, state.outputs)


def attributes_of(details: Details) -> dict[str, Any]:
    return fields_in(details.attributes)


def output_value(output: Raw) -> object:
    return fields_in(output).get("value")


def sets_outputs(old: State, new: State) -> bool:
    """Whether one is new, or has a new value. An output of something destroyed can turn empty."""
    earlier = {name: output_value(output) for name, output in outputs_of(old).items()}
    later = ((name, output_value(output)) for name, output in outputs_of(new).items())
    return any(name not in earlier or value not in (earlier[name], None, "", [], {}) for name, value in later)


def differences(old: State, new: State, change: Diff) -> list[LostValue]:
    """Of the objects and outputs that both have."""
    found, was_in, now_in = [], cache(partial(read_details, old)), cache(partial(read_details, new))
    for was, now in staying(old.objects, new.objects, change):
        paths = differing(was_in()[was.position], now_in()[now.position])
        found += [LostValue("reverted", was.address, path) for path in paths[:_MOST_PATHS]]
    outputs = outputs_of(new)
    for name, output in outputs_of(old).items():
        if name in outputs and output_value(output) != output_value(outputs[name]):
            found.append(LostValue("reverted", OUTPUT + name))
    return found


def differing(was: Details, now: Details) -> list[str]:
    """Only the names of attributes: the keys of a map can be secret."""
    if was.attributes == now.attributes:
        return []
    before, after = attributes_of(was), attributes_of(now)
    names = (name for name in before | after if before.get(name) != after.get(name))
    return list(dict.fromkeys(name.partition(".")[0] for name in names))


def secrets_differ(found: StateObject, was: Details, now: Details) -> bool:
    if was.attributes == now.attributes:
        return False
    return bool(differing(was, now)) if found.generated_secret else marked_values(was) != marked_values(now)


def still_lost(lost: Sequence[LostValue], good: State, bad: Content, now: State) -> list[LostValue]:
    """Of those that were lost between `good` and `bad`. One that was set anew since is lost no longer."""
    kinds, change, found = {value.kind for value in lost}, diff_states(good, now), set[LostValue]()
    if "emptied" in kinds:
        found.update(_emptied(good, now, change))
    if "reverted" in kinds and isinstance(bad, State):
        found |= set(differences(good, now, change)) - set(differences(bad, now, diff_states(bad, now)))
    return [value for value in lost if value in found or (value.kind == "vanished" and not outputs_of(now))]


def staying(objects: Sequence[StateObject], new: Sequence[StateObject], change: Diff) -> Iterator[Pair]:
    """Those of the old state's objects that the new one has, each with its entry there."""
    departed, moved = {o.position for o in change.departed}, {was.position: now for was, now in change.moved}
    addresses, taken = {o.address for o in objects}, {o.position for o in change.arrived}
    taken |= {now.position for now in moved.values()}
    slots = {o.slot: o for o in new if o.address in addresses}
    # An object that was deposed has left its slot to its successor.
    slots = {slot: now for slot, now in slots.items() if now.position not in taken}
    for was in objects:
        if was.position in moved:
            yield was, moved[was.position]
        elif was.position not in departed and (now := slots.get(was.slot)):
            yield was, now


def _emptied(old: State, new: State, change: Diff) -> list[LostValue]:
    had, has = _marked(unshared_chunks(old, new)), _marked(unshared_chunks(new, old))
    # An upgrade can mark an attribute in the same write that empties it.
    suspects = {address for address, _ in had.keys() ^ has.keys()}
    suspects |= {at[0] for at in had.keys() & has.keys() if had[at].attributes != has[at].attributes}
    if not suspects:
        return []
    among = [o for o in unshared_objects(old, new) if o.address in suspects]
    all_old, all_new = cache(partial(read_details, old)), cache(partial(read_details, new))
    return [
        LostValue("emptied", was.address, path)
        for was, now in staying(among, unshared_objects(new, old), change)
        for path in emptied_paths(
            had.get(was.slot) or all_old()[was.position],
            has.get(now.slot) or all_new()[now.position],
        )
    ]


def _marked(chunks: list[Chunk]) -> dict[tuple[str, str | None], Details]:
    marked = ((chunk.objects[n], details) for chunk in chunks for n, details in chunk.marked.items())
    return {found.slot: details for found, details in marked}


def emptied_paths(was: Details, now: Details) -> list[str]:
    """Sensitive attributes that went from a value to empty or null."""
    if was.attributes == now.attributes:
        return []
    before, after = attributes_of(was), attributes_of(now)
    paths = dict.fromkeys([*marked_paths(was), *marked_paths(now)])
    # What a marked map or block holds is secret, keys included.
    outermost = (path for path in paths if not any(path[:n] in paths for n in range(len(path))))
    # A value can move to another attribute, or to another place in a set.
    kept = set(leaves(after)).__contains__
    return [_shown(path) for path in outermost if _is_emptied(path, before, after, kept)][:_MOST_PATHS]


def _is_emptied(path: Path, was: Any, now: Any, kept: Callable[[object], bool]) -> bool:
    for key, is_attribute in path:
        if not _has(was, key):
            return False
        if is_attribute and isinstance(now, dict) and _given_elsewhere(now, str(key)):
            return False
        if _has(now, key):
            was, now = was[key], now[key]
        elif path[-1].is_attribute and (is_attribute or not now):
            was, now = was[key], None
        else:  # A member was taken out of a map or a list, which only the configuration does.
            return False
    waiting = [(was, now)]
    while waiting:
        was, now = waiting.pop()
        if now in (None, "", [], {}):
            if not all(map(kept, leaves(was))):
                return True
        elif isinstance(was, dict) and isinstance(now, dict):
            waiting += [(was[key], now[key]) for key in was if key in now and not _given_elsewhere(now, key)]
        elif isinstance(was, list) and isinstance(now, list):
            waiting += zip(was, now, strict=False)
    return False


def _has(value: object, key: str | int) -> bool:
    if isinstance(value, list):
        return isinstance(key, int) and 0 <= key < len(value)
    return isinstance(value, dict) and key in value


def _given_elsewhere(attributes: dict[str, Any], name: str) -> bool:
    """By a write-only attribute, or by AWS's Secrets Manager."""
    signs = [attributes[each] for sign in _WRITE_ONLY_SIGNS if (each := sign.format(name)) in attributes]
    if any(signs):  # Some providers store 0 where none is set.
        return True
    if name.endswith("password") and any(attributes.get(flag) is True for flag in _MANAGED_PASSWORD):
        return True
    return f"{name}_wo" in attributes and not signs


def _shown(path: Path) -> str:
    steps = (f"[{key}]" if isinstance(key, int) else f".{key}" for key, _ in path)
    return "".join(steps).removeprefix(".")
