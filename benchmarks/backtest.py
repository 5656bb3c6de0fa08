"""`backtest` on 1,000 keys in moto: its speed-up, memory and downloads. Exits 1 on a missed target."""

import json
import multiprocessing
import os
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

from tfstate_guard.aws import Clients
from tfstate_guard.queries.replay import keys as replaying
from tfstate_guard_cli.common.connect import open_bucket
from tfstate_guard_cli.common.progress import Meter

KEYS, FEW_KEYS = 1000, 100
VERSIONS, OBJECTS = 3, 100
LOSS_EVERY = 50  # Each loss sets off a search of all the other states.
LATENCY_SECONDS = 0.03  # Added to every S3 request, since loopback has next to none.
TARGET_SPEEDUP, TARGET_MEMORY_GROWTH = 2.0, 1.25


class Measure(NamedTuple):
    seconds: float
    peak_memory: int
    downloads: int
    versions: int
    restores: int


def state(number: int, serial: int) -> bytes:
    instances = [
        {"index_key": n, "attributes": {"id": f"vm-{number}-{n}", "metadata": os.urandom(200).hex()}}
        for n in range(OBJECTS + serial)
    ]
    machines = {"mode": "managed", "type": "google_compute_instance", "name": "vm", "instances": instances}
    document = {"version": 4, "serial": serial, "lineage": f"lineage-{number}", "resources": [machines]}
    return json.dumps(document).encode()


def fill(s3: Any, bucket: str, keys: int) -> None:
    s3.create_bucket(Bucket=bucket)
    s3.put_bucket_versioning(Bucket=bucket, VersioningConfiguration={"Status": "Enabled"})
    # Losses come last, so that every other state is there to be searched.
    for serial in range(VERSIONS):
        for number in range(keys):
            lost = serial == VERSIONS - 1 and number % LOSS_EVERY == 0
            body = b"" if lost else state(number, serial)
            s3.put_object(
                Bucket=bucket, Key=f"{number:04}.tfstate", Body=body, ContentType="application/json"
            )


def measure(bucket: str, serial: bool) -> Measure:
    if serial:
        replaying.KEYS_AT_ONCE = replaying.VERSIONS_AT_ONCE = 1
    guard, downloads = open_bucket(bucket), list[None]()
    events = guard.bucket.s3.meta.events
    events.register("before-send.s3", lambda **_: time.sleep(LATENCY_SECONDS))
    events.register("before-send.s3.GetObject", lambda **_: downloads.append(None))
    start, versions, restores = time.perf_counter(), 0, 0
    for result in replaying.replay(guard, "", Meter("")):
        versions += len(result.points)
        restores += sum(finding.would == "restore" for finding in result.findings)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Measure(seconds, peak, len(downloads), versions, restores)


def main() -> int:
    # Each measure gets a small process of its own, with no moto in it and no earlier peak.
    from tfstate_guard_cli.sandbox.cloud import isolate_environment, local_cloud

    isolate_environment()
    with local_cloud() as endpoint:
        os.environ["AWS_ENDPOINT_URL"] = endpoint
        fill(Clients()("s3"), "few", FEW_KEYS)
        fill(Clients()("s3"), "many", KEYS)
        context = multiprocessing.get_context("forkserver")
        with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
            few, parallel, serial = pool.map(measure, ["few", "many", "many"], [False, False, True])
    speedup, growth = serial.seconds / parallel.seconds, parallel.peak_memory / few.peak_memory
    print(f"{KEYS} keys of {VERSIONS} versions, {len(state(0, 0)) // 1000} kB each")
    print(f"{LATENCY_SECONDS * 1000:.0f} ms of simulated latency on each S3 request")
    print(f"serial {serial.seconds:.1f} s, parallel {parallel.seconds:.1f} s: {speedup:.1f} times as fast")
    print(f"peak resident memory at {KEYS} keys: {growth:.2f} times that at {FEW_KEYS}")
    print(
        f"{parallel.downloads} downloads for {parallel.versions} versions, {parallel.restores} losses found"
    )
    right = parallel.restores == serial.restores == KEYS // LOSS_EVERY
    once = parallel.downloads == parallel.versions == KEYS * VERSIONS
    return 0 if right and once and speedup >= TARGET_SPEEDUP and growth <= TARGET_MEMORY_GROWTH else 1


if __name__ == "__main__":
    sys.exit(main())
