"""Reading and diffing two large states, against the same diff on `json.loads`. Exits 1 on a missed target."""

import json
import sys
import time
import tracemalloc
from collections.abc import Callable

from benchmarks.bench import verdict
from benchmarks.states import CHANGED, SECRETS_CHANGED, two_states
from tfstate_guard.state.diff import Diff, diff, diff_states
from tfstate_guard.state.model import State, StateObject
from tfstate_guard.state.read import read_state
from tfstate_guard.state.values import LostValue, lost_values

SIZES = (1_000, 10_000, 50_000)
ROUNDS = 25
TARGET_RATIO, TARGET_FROM = 5.0, 10_000
LINEAR_WITHIN = 1.5  # The time per object, at the largest size against the one before.

Answer = tuple[Diff, list[LostValue]]
Reader = Callable[[bytes, bytes], Answer]
Secrets = dict[tuple[str, str], object]


def with_guard(old: bytes, new: bytes) -> Answer:
    before = read_state(old)
    if not (isinstance(before, State) and isinstance(after := read_state(new, before), State)):
        raise ValueError(before)
    change = diff_states(before, after)
    return change, lost_values(before, after, change)


def with_json_loads(old: bytes, new: bytes) -> Answer:
    (before, had), (after, has) = _loaded(old), _loaded(new)
    emptied = [LostValue("emptied", *at) for at, value in had.items() if value and not has.get(at, value)]
    return diff(before, after), emptied


def _loaded(data: bytes) -> tuple[list[StateObject], Secrets]:
    """The least that gives the same answer: format 4 only, no checks, one document in memory at a time."""
    objects: list[StateObject] = []
    secrets: Secrets = {}
    for resource in json.loads(data)["resources"]:
        if resource["mode"] != "managed":
            continue
        name = f"{resource['module']}.{resource['type']}.{resource['name']}"
        for instance in resource["instances"]:
            key, attributes = instance["index_key"], instance["attributes"]
            objects.append(
                StateObject(
                    f"{name}[{key}]" if type(key) is int else f'{name}["{key}"]',
                    instance.get("deposed"),
                    resource["type"],
                    attributes.get("id"),
                    attributes.get("arn"),
                    resource["provider"],
                    instance.get("status") == "tainted",
                    len(objects),
                )
            )
            for path in instance["sensitive_attributes"]:
                secrets[objects[-1].address, path[0]["value"]] = attributes[path[0]["value"]]
    return objects, secrets


def cpu_seconds(read: Reader, old: bytes, new: bytes) -> float:
    started = time.process_time()
    read(old, new)
    return time.process_time() - started


def peak_bytes(read: Reader, old: bytes, new: bytes) -> int:
    """Beyond the two inputs, which both readers need."""
    tracemalloc.start()
    read(old, new)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def measure(objects: int) -> tuple[float, bool]:
    """Prints a row. Returns the guard's time per object, and whether it met the target."""
    old, new = two_states(objects)
    readers = (with_guard, with_json_loads)
    answer, expected = (read(old, new) for read in readers)
    counts = [len(found) for found in (answer[0].departed, answer[0].arrived, answer[0].moved, answer[1])]
    if answer != expected or counts != [CHANGED, CHANGED, CHANGED, SECRETS_CHANGED]:
        sys.exit("The two diffs disagree, with each other or with the changes that were made.")
    # Taking turns exposes both readers to the same noise.
    rounds = [[cpu_seconds(read, old, new) for read in readers] for _ in range(ROUNDS)]
    ours, theirs = (min(times) for times in zip(*rounds, strict=True))
    our_peak, their_peak = (peak_bytes(read, old, new) for read in readers)
    print(
        f"{objects:>7,} objects, {len(old) / 1e6:5.1f} MB: "
        f"{ours * 1000:4.0f} ms against {theirs * 1000:5.0f} ms, "
        f"{theirs / ours:.1f} times as fast, in {our_peak / their_peak:.0%} of the memory"
    )
    return ours / objects, our_peak < their_peak and (objects < TARGET_FROM or theirs / ours >= TARGET_RATIO)


def main() -> int:
    per_object, met = zip(*map(measure, SIZES), strict=True)
    growth = per_object[-1] / per_object[-2]
    print(f"Time per object at {SIZES[-1]:,}, against {SIZES[-2]:,}: {growth:.2f} times.")
    return verdict(
        all(met) and growth <= LINEAR_WITHIN,
        f"{TARGET_RATIO:.0f} times as fast from {TARGET_FROM:,} up, in less memory, and linear",
    )


if __name__ == "__main__":
    sys.exit(main())
