"""The CPU time and AWS calls of four commands, at one size and at ten times that. Exits 1 on a miss.

    python -m benchmarks.scaling [VERSIONS]

VERSIONS is the shorter history's length, and the smaller bucket has a fifth as many keys.

S3 is the stand-in in memory_s3.py, whose own time is taken off. moto goes through the whole bucket for each
listing, and even HTTP to a quick server costs so much for each call that it hides quadratic work. The guard's
settings and its empty ledger are in moto.
"""

import gc
import json
import multiprocessing
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import botocore.handlers
from typer.testing import CliRunner

from benchmarks.bench import guarded_bucket, verdict
from benchmarks.memory_s3 import MemoryBucket, Write
from tfstate_guard_cli.main import app

VERSIONS, FEWEST_VERSIONS, VERSIONS_PER_KEY = 1000, 100, 5
GROWTH, TARGET_GROWTH = 10, 12
OBJECTS = 10
KEY, LAST_GOOD = "prod.tfstate", 1
DEPARTURE_EVERY, WARNING_EVERY, MOVE_EVERY = 10, 20, 100
START, SECONDS_APART = 1_700_000_000, 30


class Case(NamedTuple):
    words: list[str]
    writes: Callable[[int], Iterator[Write]]
    size: int
    answer: Callable[[Any], object]  # From the command's JSON.
    expected: Callable[[int], object]  # From the size.


class Measure(NamedTuple):
    seconds: float
    calls: int
    printed: Any


def machines(name: str, first: int = 0) -> list[str]:
    return [f"{name}-{n}" for n in range(first, first + OBJECTS)]


def run(
    number: int, key: str, lineage: str, ids: list[str], operation: str = "OperationTypeApply"
) -> Iterator[Write]:
    """The bucket's `number`th write, under a lock file of its own."""
    instances = [{"index_key": each, "attributes": {"id": each}} for each in ids]
    resource = {"mode": "managed", "type": "google_compute_instance", "name": "vm", "instances": instances}
    state = {"version": 4, "serial": number, "lineage": lineage, "resources": [resource]}
    lock = {"ID": f"lock-{number}", "Operation": operation, "Who": "ci@runner"}
    start = START + number * SECONDS_APART
    yield Write(f"{key}.tflock", f"lock-{number}", start, json.dumps(lock).encode())
    yield Write(key, f"state-{number}", start + 5, json.dumps(state).encode())
    yield Write(f"{key}.tflock", f"unlock-{number}", start + 7, None)


def long_history(versions: int) -> Iterator[Write]:
    """Another lineage overwrites it near the start. After that, an object is replaced now and then."""
    for number in range(versions):
        lineage = "lost" if number <= LAST_GOOD else "later"
        yield from run(number, KEY, lineage, machines(lineage, number // DEPARTURE_EVERY))


def many_keys(keys: int) -> Iterator[Write]:
    """Three versions each. In the last, some forget an object, which a few have moved to the key before."""
    for number in range(3 * keys):
        turn, place = divmod(number, keys)
        name, operation = f"{place:05}", "OperationTypeApply"
        ids = machines(name)
        if turn == 2 and place % MOVE_EVERY == 1:
            ids.append(machines(f"{place + 1:05}")[0])
        elif turn == 2 and (place % MOVE_EVERY == 2 or place % WARNING_EVERY == 0):
            ids, operation = ids[1:], "state-rm"
        yield from run(number, f"{name}.tfstate", name, ids, operation)


def warnings(keys: int) -> int:
    """A move that the search missed would be one more."""
    return len(range(0, keys, WARNING_EVERY))


def cases(bucket: str, versions: int, folder: str) -> Iterator[Case]:
    state, keys = f"s3://{bucket}/{KEY}", versions // VERSIONS_PER_KEY
    yield Case(
        ["history", state, "--limit", "0"],
        long_history,
        versions,
        lambda printed: (
            sum(row["who"] == "ci@runner" for row in printed["versions"]),
            [row["version"] for row in printed["versions"] if row["verdict"]["name"] == "lost"],
        ),
        lambda size: (size, [f"state-{LAST_GOOD + 1}"]),
    )
    yield Case(
        ["restore", state, "--last-good", "--dry-run"],
        long_history,
        versions,
        lambda printed: [(plan["outcome"], plan["source"]) for plan in printed["keys"]],
        lambda _: [("planned", f"state-{LAST_GOOD}")],
    )
    yield Case(
        ["backtest", f"s3://{bucket}"],
        many_keys,
        keys,
        lambda printed: [printed["summary"][name] for name in ("versions", "warnings", "restores")],
        lambda size: [3 * size, warnings(size), 0],
    )
    yield Case(
        ["report", f"s3://{bucket}", "--output", str(Path(folder, "report.html"))],
        many_keys,
        keys,
        lambda printed: (printed["states"], printed["incidents"]),
        lambda size: (size, warnings(size)),
    )


def command(words: list[str], writes: Callable[[int], Iterator[Write]], size: int) -> Measure:
    """A command imports what it needs as it starts, so the clock runs from its first call."""
    bucket, calls = MemoryBucket(writes(size)), list[float]()
    bucket.replace_s3()
    gc.freeze()  # Or the command's collections would go through the bucket too.
    botocore.handlers.BUILTIN_HANDLERS.append(
        ("before-parameter-build", lambda **_: calls.append(time.process_time()))
    )
    result = CliRunner().invoke(app, [*words, "--json"], catch_exceptions=False)
    if result.exit_code:
        raise RuntimeError(f"{words[0]} exited with {result.exit_code}: {result.stderr}")
    seconds = time.process_time() - calls[0] - sum(bucket.seconds)
    return Measure(seconds, len(calls), json.loads(result.stdout))


def measure(case: Case, size: int) -> tuple[Measure, bool]:
    """With whether the answer was right. The command gets a process of its own, with no moto in it."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        measured = pool.submit(command, case.words, case.writes, size).result()
    answer, expected = case.answer(measured.printed), case.expected(size)
    if answer != expected:
        print(f"WRONG: {case.words[0]} at {size:,} gave {answer}, not {expected}.")
    return measured, answer == expected


def main(versions: int = VERSIONS) -> int:
    if versions < FEWEST_VERSIONS:
        sys.exit(f"It takes at least {FEWEST_VERSIONS} versions.")
    met, layout = True, "{:8} {:>16} {:>16} {:>6} {:>17} {:>6}  {}"
    print(layout.format("Command", "Versions or keys", "CPU seconds", "Times", "Calls", "Times", "").rstrip())
    with guarded_bucket() as (_, settings), tempfile.TemporaryDirectory() as folder:
        for case in cases(settings.bucket, versions, folder):
            (small, right), (large, also_right) = measure(case, case.size), measure(case, GROWTH * case.size)
            cpu, calls = large.seconds / small.seconds, large.calls / small.calls
            good = right and also_right and max(cpu, calls) <= TARGET_GROWTH
            cells = (
                f"{case.size:,} to {GROWTH * case.size:,}",
                f"{small.seconds:.2f} to {large.seconds:.2f}",
                f"{cpu:.1f}",
                f"{small.calls:,} to {large.calls:,}",
                f"{calls:.1f}",
            )
            print(layout.format(case.words[0], *cells, "met" if good else "MISSED"), flush=True)
            met &= good
    return verdict(met, f"right answers, for at most {TARGET_GROWTH} times the CPU and the calls")


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
