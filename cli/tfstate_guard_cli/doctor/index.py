"""How much of the bucket the index has."""

import time
from collections.abc import Iterator

from tfstate_guard.ledger.lease import is_indexed
from tfstate_guard.settings import LOCK_SUFFIX, SWEEP_MINUTES
from tfstate_guard.text import counted, some_of
from tfstate_guard_cli.doctor.facts import BucketFacts
from tfstate_guard_cli.doctor.finding import Finding


def index(facts: BucketFacts) -> Iterator[Finding]:
    guard = facts.guard
    judged = guard.ledger.keys.heads()
    heads = {
        k: v for k, v in guard.bucket.keys() if not (k.endswith(LOCK_SUFFIX) or guard.policy.excludes(k))
    }
    lacking = [key for key, head in heads.items() if not is_indexed(judged.get(key), head)]
    has = f"It has {len(heads) - len(lacking)} of {counted(len(heads), 'key')}."
    # One that was just written may still be locked.
    if behind := [key for key in lacking if heads[key].time < time.time() - 60 * SWEEP_MINUTES]:
        yield Finding(
            "warning",
            f"{has} Until it has the rest, the guard reads them after each loss: {some_of(behind, 3)}.",
            f"A sweep fills it every {SWEEP_MINUTES} minutes. If this lasts, {facts.redeploy}.",
        )
    else:
        yield Finding("ok", has)
