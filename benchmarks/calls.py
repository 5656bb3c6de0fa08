"""The AWS calls of an ordinary write, for a key with 10 versions and with 10,000, and of a sweep."""

import logging
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from moto.s3.models import FakeKey, s3_backends

from benchmarks.bench import guarded_bucket, save, small_state, verdict
from tfstate_guard.aws import Clients
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.guard.reconcile import reconcile
from tfstate_guard.guard.sweep import sweep
from tfstate_guard.telemetry import logger

TARGET_CALLS = 12


def main() -> int:
    logger.setLevel(logging.WARNING)
    with guarded_bucket() as (aws, settings):
        watched, calls = Clients(), Counter[str]()

        def record(model: Any, **_: object) -> None:
            calls[model.name] += 1

        def counted(label: str, work: Callable[[], object]) -> Counter[str]:
            calls.clear()
            work()
            print(f"{label}: {calls.total()} calls, {dict(calls)}")
            return calls.copy()

        watched.session.events.register("before-call", record)
        guard, results = GuardedBucket(watched, settings.bucket, settings), []
        backend: Any = s3_backends[settings.account]["aws"]
        bucket = backend.get_bucket(settings.bucket)
        for versions in (10, 10_000):
            key = f"{versions}.tfstate"
            look = partial(reconcile, guard, key, lambda: 180)
            # Straight into moto's store, whose own put takes longer with every version.
            place = {
                "account_id": settings.account,
                "region_name": bucket.region_name,
                "bucket_name": bucket.name,
            }
            stored = [
                FakeKey(key, small_state(key, n), is_versioned=True, version_id=str(n), **place)
                for n in range(versions - 1)
            ]
            bucket.keys.setlist(key, stored)
            with guard.lease(key) as writer:
                writer.record.cursor = guard.bucket.head(key)
            look()  # It fills the index.
            save(aws, settings.bucket, key, small_state(key, versions))
            results.append(counted(f"A write to a key with {versions:,} versions", look))
        counted("Its unlock, which finds nothing new", look)
        save(aws, settings.bucket, key, small_state(key, versions + 1, objects=4))
        counted("A write that adds an object", look)
        sweep(guard, lambda: 180)
        counted("A sweep that finds nothing", partial(sweep, guard, lambda: 180))
    return verdict(
        results[0] == results[1] and results[0].total() <= TARGET_CALLS,
        f"the same, and at most {TARGET_CALLS}",
    )


if __name__ == "__main__":
    sys.exit(main())
