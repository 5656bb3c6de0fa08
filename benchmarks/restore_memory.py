"""The peak memory of a process that judges and restores a state just under the size limit."""

import logging
import multiprocessing
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.bench import guarded_bucket, save, small_state, verdict
from tfstate_guard.aws import Clients
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.guard.reconcile import reconcile
from tfstate_guard.settings import FUNCTION_MEMORY_MB, Settings
from tfstate_guard.state.rewrite import rewritten
from tfstate_guard.telemetry import logger

OBJECTS = 113_000
ALLOWANCE_MB = 150


def judge(settings: Settings, key: str) -> float:
    logger.setLevel(logging.WARNING)
    reconcile(GuardedBucket(Clients(), settings.bucket, settings), key, lambda: 180)
    # Unlike ru_maxrss, it doesn't inherit the parent's peak. Linux only.
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def main() -> int:
    from benchmarks.states import two_states

    old, changed = two_states(OBJECTS)
    old = old.replace(b"123456789012", b"999999999999")  # An account that isn't probed, so it counts as lost.
    changed = changed.replace(b"123456789012", b"999999999999")
    losses = {
        "an empty state overwrites it": small_state("benchmark", 1, objects=0),
        "a foreign state of the same size overwrites it": changed.replace(b'"benchmark"', b'"elsewhere"', 1),
    }
    met = True
    with guarded_bucket() as (aws, settings):
        for number, (story, loss) in enumerate(losses.items()):
            key, s3 = f"{number}.tfstate", aws("s3")
            for data in (old, loss):
                save(aws, settings.bucket, key, data)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as lambda_process:
                peak = lambda_process.submit(judge, settings, key).result()
            head = s3.get_object(Bucket=settings.bucket, Key=key)["Body"].read()
            # The key has no lock, so the restore has the hold entry too.
            if len({b"".join(rewritten(data, 0, had_entry=True)) for data in (old, head)}) > 1:
                sys.exit(f"The state was not restored after {story}.")
            s3.delete_object(Bucket=settings.bucket, Key=key)  # Or the next search for moves finds it.
            budget = (2 * len(old) + len(loss)) / 1e6 + ALLOWANCE_MB
            print(
                f"{len(old) / 1e6:.0f} MB, {story}: {peak:.0f} MB at peak, {peak / budget:.2f} of the budget"
            )
            met &= peak <= min(budget, FUNCTION_MEMORY_MB)
    return verdict(
        met, f"both states, one copy and {ALLOWANCE_MB} MB; within the Lambda's {FUNCTION_MEMORY_MB} MB"
    )


if __name__ == "__main__":
    sys.exit(main())
