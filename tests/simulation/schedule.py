"""One schedule, from its seed. `python -m tests.simulation.schedule COUNT [FIRST]` is the soak."""

import gc
import json
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from random import Random

from tests.simulation import histories
from tests.simulation.cloud import LOCK_TABLE
from tests.simulation.excuses import NAMES
from tests.simulation.scheduler import FAULTS
from tests.simulation.stage import Schedule

OUTAGES = [{"text"}, {"json"}, {"text", "json"}]
_SHARES = {
    "harmless": 3,
    "one_loss": 3,
    "one_forget": 3,
    "chaos": 6,
    "moves": 2,
    "declared": 2,
    "interrupted": 2,
}
KINDS = [kind for kind, share in _SHARES.items() for _ in range(share)]


def kind_of(seed):
    return KINDS[seed % len(KINDS)]


def staged(seed):
    """The schedule with its settings and its faults, before it is played, and the dice for its history."""
    choose, kind = Random(f"plan {seed}"), kind_of(seed)
    rate = choose.choice([0, 0.01, 0.04])

    def fault(operation):
        chance = rate * (5 if kind == "moves" and operation == "batch_write_item" else 1)
        return choose.choice(FAULTS) if choose.random() < chance else None

    if kind == "moves":
        schedule = Schedule(seed, "file", unreliable=True)
    else:
        locking = choose.choice(["file", "table", "both", "none"])
        # Without a lock file, `state rm` looks like a partial loss, so "restore" would undo it by choice.
        may_restore = kind != "harmless" or locking in ("file", "both")
        partial_loss = choose.choice(["alert", "hold", *["restore"] * may_restore])
        named = choose.choice([(LOCK_TABLE,), (), (), ()])
        schedule = Schedule(seed, locking, unreliable=True, partial_loss=partial_loss, lock_tables=named)
        schedule.cloud.topics_down = choose.choice([set()] * 5 + OUTAGES)
        schedule.cloud.probe_faults = choose.choice([(0, 0), (0, 0), (0.5, 40), (1, 5), (1, 40)])
        schedule.cloud.lag = choose.choice([0, 0, 0, 30, 600])
    schedule.scheduler.fault, schedule.queue.batch_size = fault, choose.choice([1, 10])
    return schedule, choose


def play(seed):
    """Returns the schedule's kind, the schedule, and the promises that it broke."""
    kind, (schedule, choose) = kind_of(seed), staged(seed)
    return kind, schedule, list(dict.fromkeys(getattr(histories, kind)(schedule, choose)))


def _tally(seeds):
    tally, excused, failures = Counter(), Counter(), {}
    for seed in seeds:
        kind, schedule, broken = play(seed)
        promises = schedule.promises
        tally.update({kind: 1, "calls": len(schedule.scheduler.trace), "restores": len(promises.writes)})
        tally.update({"undone": len(promises.undone), "outages": promises.at_end_of_outage is not None})
        repairs = {alert["id"]: alert["rule"] for alert in promises.alerts() if alert["action"] == "repaired"}
        tally.update(f"repairs by {rule}" for rule in repairs.values())
        excused.update(schedule.excuses.used)
        if broken:
            failures[seed] = broken
    return tally, excused, failures


def soak(count, first=0):
    tally, excused, failures, seeds = Counter(), Counter(), {}, range(first, first + count)
    gc.freeze()  # Collecting less often saves an eighth of the time.
    gc.set_threshold(100_000)
    with ProcessPoolExecutor() as pool:
        for part, used, failed in pool.map(_tally, (seeds[n : n + 250] for n in range(0, count, 250))):
            tally, excused, failures = tally + part, excused + used, failures | failed
            for seed, broken in failed.items():
                print(f"seed {seed}: {', '.join(broken)}", flush=True)
    print(f"{count} schedules, {len(failures)} broke a promise. {json.dumps(tally)}")
    print("Schedules that needed each excuse:", *(f"{excused[name]:7}  {name}" for name in NAMES), sep="\n")
    return not failures


if __name__ == "__main__":
    sys.exit(0 if soak(*map(int, sys.argv[1:])) else 1)
