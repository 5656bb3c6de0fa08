"""Many keys at once, and one key that is locked and busy, through the sandbox's queue and workers."""

import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.bench import save, small_state, verdict
from tfstate_guard.state.rewrite import rewritten
from tfstate_guard_cli.sandbox.running import Sandbox, running_sandbox

KEYS, LOST_EVERY = 1000, 10
BUSY_WRITES, TRIALS = 180, 9
TARGET_SLOWDOWN = 1.5


def backlog(box: Sandbox, url: str) -> int:
    names = [f"ApproximateNumberOfMessages{kind}" for kind in ("", "NotVisible")]
    return sum(
        map(
            int,
            box.aws("sqs").get_queue_attributes(QueueUrl=url, AttributeNames=names)["Attributes"].values(),
        )
    )


def drain(box: Sandbox, down_to: int = 0) -> None:
    while backlog(box, box.deployment.settings.events_queue_url) > down_to:
        time.sleep(0.5)


def seconds_to_restore(box: Sandbox, name: str) -> float:
    bucket, s3, times = box.deployment.settings.bucket, box.aws("s3"), []
    for trial in range(TRIALS):
        key = f"{name}-{trial}"
        save(box.aws, bucket, key, small_state(key, 1))
        time.sleep(1)
        started = time.perf_counter()
        s3.put_object(Bucket=bucket, Key=key, Body=b"")
        while not s3.head_object(Bucket=bucket, Key=key)["ContentLength"]:
            time.sleep(0.02)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def beside_a_busy_key(box: Sandbox) -> bool:
    bucket = box.deployment.settings.bucket
    seconds_to_restore(box, "warm-up")
    alone = seconds_to_restore(box, "alone")
    save(box.aws, bucket, "busy.tflock", b'{"ID": "1", "Operation": "OperationTypeApply"}')
    for serial in range(BUSY_WRITES):  # An hour's snapshots.
        save(box.aws, bucket, "busy", small_state("busy", serial))
        time.sleep(0.1)
    drain(box, down_to=1)
    waiting = backlog(box, box.deployment.settings.events_queue_url)
    beside = seconds_to_restore(box, "beside")
    print(f"A key that is locked and was written {BUSY_WRITES} times keeps {waiting} event waiting.")
    print(f"Beside it a restore takes {beside:.2f} s, against {alone:.2f} s: {beside / alone:.2f} times.")
    box.aws("s3").delete_object(Bucket=bucket, Key="busy.tflock")
    drain(box)
    return beside / alone <= TARGET_SLOWDOWN


def many_at_once(box: Sandbox) -> bool:
    bucket, s3 = box.deployment.settings.bucket, box.aws("s3")
    keys = [f"many/{number:04}" for number in range(KEYS)]
    lost = set(keys[::LOST_EVERY])
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda key: save(box.aws, bucket, key, small_state(key, 1)), keys))
        list(
            pool.map(
                lambda key: save(box.aws, bucket, key, b"" if key in lost else small_state(key, 2, 4)), keys
            )
        )
        drain(box)
        heads = list(pool.map(lambda key: s3.get_object(Bucket=bucket, Key=key)["Body"].read(), keys))
    # These keys have no lock, so each restore has the hold entry too.
    now = {
        key: b"".join(rewritten(head, 0, had_entry=True))
        for key, head in zip(keys, heads, strict=True)
        if head
    }
    restored = sum(
        now.get(key) == b"".join(rewritten(small_state(key, 2), 0, had_entry=True)) for key in lost
    )
    pages = s3.get_paginator("list_object_versions").paginate(Bucket=bucket, Prefix="many/")
    touched = sum(version["Key"] not in lost for version in pages.search("Versions")) - 2 * (KEYS - len(lost))
    dead = backlog(box, box.deployment.dead_letters_url)
    print(
        f"{KEYS:,} keys at once: {restored} of {len(lost)} restored, {touched} others touched, "
        f"{dead} dead letters."
    )
    return (restored, touched, dead) == (len(lost), 0, 0)


def main() -> int:
    with running_sandbox() as box:
        undelayed = verdict(beside_a_busy_key(box), f"at most {TARGET_SLOWDOWN} times")
        return verdict(many_at_once(box), "all restored, no other touched, no dead letter") or undelayed


if __name__ == "__main__":
    sys.exit(main())
