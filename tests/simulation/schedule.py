"""One schedule, from its seed. `python -m tests.simulation.schedule COUNT` is the soak."""

import contextlib
import gc
import io
import json
import logging
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime
from functools import partial
from random import Random
from unittest.mock import patch

from tests.simulation.actors import (
    FORGETS,
    HARMLESS,
    KEY,
    LOCK_FILE,
    LOSSES,
    Queue,
    Terraform,
    deployment,
    names_in,
    operate,
)
from tests.simulation.cloud import LOCK_TABLE, Cloud
from tests.simulation.moves import MOVES, Team
from tests.simulation.promises import Promises
from tests.simulation.scheduler import FAULTS, Scheduler
from tfstate_guard.guard.holds import LAST_CHECK_SECONDS
from tfstate_guard.guard.reconcile import reconcile
from tfstate_guard.settings import SWEEP_MINUTES
from tfstate_guard.telemetry import logger, metrics

OUTAGES = [{"text"}, {"json"}, {"text", "json"}]


class Schedule:
    def __init__(self, seed, locking, unreliable=False, **rules):
        self.random, self.cloud, self.log = Random(seed), Cloud(), io.StringIO()
        self.cloud.write_units, self.cloud.deployed = 1000, self.cloud.now - 3600
        self.scheduler = Scheduler(self.cloud, self.random)
        self.terraform, self.queue = Terraform(self.scheduler, locking), Queue(self.scheduler, unreliable)
        self.promises = Promises(self.cloud, self.terraform.configuration)
        self.scheduler.before_call = self.promises.before_call
        self.deployment = partial(deployment, self.scheduler, **rules)
        self.faults_ended, self.sweeps_twice = None, False

    def play(self, *phases):
        """A phase maps actors' names to their work. Two guards run beside each, and a sweep comes last."""
        with (
            patch.object(time, "time", lambda: self.cloud.now),
            patch.object(time, "sleep", self.scheduler.sleep),
            patch.object(logger.registered_handler, "stream", self.log),
            contextlib.redirect_stdout(self.log),
        ):
            self.scheduler.start("terraform", self._first_apply)
            self.scheduler.run()
            # An SNS outage outlasts the first sweep, by when all else must be done.
            recovery = [{"sweep": self._end_outage}] if self.cloud.topics_down else []
            later = [{"sweep": self._next_sweep}] if self.cloud.lag or self.sweeps_twice else []
            for phase in (*phases, {"sweep": self.sweep}, *later, *recovery):
                self.queue.writers = len(phase)
                for name, work in phase.items():
                    self.scheduler.start(name, partial(self._as_writer, work))
                for name in ("guard 1", "guard 2"):
                    self.scheduler.start(name, partial(self.queue.serve, self.deployment()))
                self.scheduler.run()
        metrics.clear_metrics()
        scheduler, log = self.scheduler, self.log.getvalue()
        self.promises.at_the_end(self.terraform.uses_table, log, scheduler.struck, scheduler.longest_chain)
        return self.promises.broken

    def _as_writer(self, work):
        work()
        self.queue.writers -= 1

    def _first_apply(self):
        self.terraform.save([self.terraform.create() for _ in range(2)], 5)
        self.terraform.do("add")
        if self.random.random() < 0.8:  # Otherwise its events are still on their way.
            self.cloud.events.clear()
            reconcile(self.deployment(), KEY, lambda: 180)

    def sweep(self):
        self.scheduler.fault, self.cloud.probe_faults = lambda operation: None, (0, 0)
        self.faults_ended = self.faults_ended or self.cloud.now
        self.scheduler.sleep(0)
        self.queue.sweep(self.deployment())

    def _end_outage(self):
        self.promises.outage_ends()
        self.cloud.topics_down = set()
        self._next_sweep()

    def _next_sweep(self):
        self.cloud.now += SWEEP_MINUTES * 60  # Nothing is queued, so nobody is left behind.
        self.sweep()

    def at_random(self, steps, act):
        def work():
            for step in steps:
                self.scheduler.sleep(self.random.uniform(0, self.random.choice([0.1, 3, 12])))
                act(step)

        return work


def play(seed):
    """Returns the schedule's kind, the schedule, and the promises that it broke."""
    choose = Random(f"plan {seed}")
    kind = choose.choice(["harmless", "one loss", "one forget", "chaos", "chaos"])
    if seed % 10 == 9:
        return "moves", *play_moves(seed)
    locking = choose.choice(["file", "table", "both", "none"])
    # Without a lock file, `state rm` looks like a partial loss, so "restore" would undo it by choice.
    partial_loss = choose.choice(
        ["alert", "hold", *["restore"] * (kind != "harmless" or locking in ("file", "both"))]
    )
    named = (LOCK_TABLE,) if seed % 4 == 1 else ()
    schedule = Schedule(seed, locking, unreliable=True, partial_loss=partial_loss, lock_tables=named)
    terraform, rate = schedule.terraform, choose.choice([0, 0.01, 0.04])
    schedule.scheduler.fault = lambda _: choose.choice(FAULTS) if choose.random() < rate else None
    schedule.cloud.topics_down = choose.choice([set()] * 5 + OUTAGES)
    schedule.cloud.probe_faults = choose.choice([(0, 0), (0, 0), (0.5, 40), (1, 5), (1, 40)])
    schedule.cloud.lag = choose.choice([0, 0, 0, 30, 600])
    decide = partial(operate, schedule.scheduler, schedule.deployment(), terraform.configuration)

    def runs(steps, **options):
        return schedule.at_random(steps, partial(terraform.do, **options))

    if kind == "harmless":
        pipelines = range(1 if locking == "none" else 2)
        broken = schedule.play({f"terraform {n}": runs(choose.choices(HARMLESS, k=2)) for n in pipelines})
        broken += _harmless(schedule)
    elif kind == "one loss":
        loss = choose.choice(LOSSES)
        first = {"deposed": "depose", "near-wipe": "add many"}.get(loss, "add")
        broken = schedule.play({"terraform": runs([first, loss])})
        broken += _one_loss(schedule, loss, _restores_due(loss, locking, partial_loss) | _ambiguous(schedule))
    elif kind == "one forget":
        forget = choose.choice(FORGETS)
        first = "add many" if forget == "state rm nearly all" else "add"
        # To say that it was meant, undo what was restored, or else end a mere hold. Some people say neither.
        answers = choose.choice([["undo", "release"], ["undo", "release"], ["release"]])
        decision = schedule.at_random(answers, decide)
        phases = {"terraform": runs([first, forget])}, {"sweep": schedule.sweep}, {"operator": decision}
        broken = schedule.play(*phases)
        broken += _one_forget(schedule, meant="undo" in answers)
    else:
        anything = HARMLESS + LOSSES + FORGETS
        actors = {
            "terraform": runs(choose.choices(anything, k=3)),
            "terraform -lock=false": runs(choose.choices(anything, k=choose.randint(0, 2)), lock=False),
            "operator": schedule.at_random(
                choose.choices(["release", "undo"], k=choose.randint(0, 2)), decide
            ),
        }
        broken = schedule.play(actors)
    return kind, schedule, broken


def play_moves(seed):
    """Nine keys or more. Each team makes three moves, while the guard crashes, also as it indexes."""
    choose, schedule = Random(f"moves {seed}"), Schedule(seed, "file", unreliable=True)
    rate, teams = choose.choice([0, 0.01, 0.04]), [Team(schedule.scheduler, name) for name in "ab"]

    def fault(operation):
        chance = rate * (5 if operation == "batch_write_item" else 1)
        return choose.choice(FAULTS) if choose.random() < chance else None

    schedule.scheduler.fault = fault
    schedule.sweeps_twice = True
    schedule.play(
        {f"terraform {team.name}": team.start for team in teams},
        {f"terraform {t.name}": schedule.at_random(choose.choices(MOVES, k=3), t.do) for t in teams},
    )
    calls = (call for call in schedule.scheduler.trace if call[1].startswith("guard"))
    written = {params["Key"] for _, _, op, params, _ in calls if op == "put_object"}
    # A source that is emptied first looks lost until its target is written. That restore must be taken back.
    emptied = {key for team in teams for key in team.emptied_first}
    undone = any(not key.endswith(".tflock") for key in written - emptied)
    heads = filter(None, map(schedule.cloud.head, emptied))
    held = any(schedule.cloud.head(f"{key}.tflock") for key in emptied)
    broken = schedule.promises.broken + ["undid a move"] * undone
    broken += ["left a split with two owners, or held"] * (held or any(names_in(head.data) for head in heads))
    return schedule, broken + ["left a finished move open"] * bool(schedule.promises.open_incidents())


def _harmless(schedule):
    promises, terraform, lag = schedule.promises, schedule.terraform, schedule.cloud.lag
    unseen_rm = "state rm" in terraform.done and not terraform.uses_file
    if unseen_rm and lag:  # Beside a late deletion, it passes for a loss.
        return []
    # The cases of "Where they end" in docs/reliability.md.
    excused = {"deposed"} if lag else set()
    excused |= {"wipe", "near-wipe", "refresh"} if unseen_rm else set()
    alerts = [a for a in promises.alerts() if a["rule"] in excused or _never_checked(schedule, a)]
    restored = {version for version, _ in promises.writes} - {a["versions"]["restored"] for a in alerts}
    holds = [hold for hold in promises.holds() if not any(a["id"] in hold for a in alerts)]
    throttled = {a["versions"]["restored"] for a in promises.alerts() if a["rule"] == "refresh-wipe"}
    taken_back = {version for version in promises.undone if lag or version in throttled}
    # A running apply can overwrite a restore. The next restore puts that one back, so one undo ends both.
    for version, mark in reversed(promises.writes):
        if version in taken_back:
            taken_back.add(mark["source"])
    broken = ["restored a harmless history"] * bool(restored - taken_back)
    return broken + ["still holds a destroy"] * bool(lag and holds)


def _never_checked(schedule, alert):
    """Faults went on for the whole hour in which a hold checks itself."""
    holds = (lock for lock in schedule.promises.locks().values() if alert["id"] in lock["Info"])
    taken = [datetime.fromisoformat(lock["Created"]).timestamp() for lock in holds]
    if not taken and any(alert["id"] in hold for hold in schedule.promises.holds()):  # An entry.
        taken = [datetime.fromisoformat(alert["time"]).timestamp()]
    return schedule.scheduler.struck and any(schedule.faults_ended - at > LAST_CHECK_SECONDS for at in taken)


def _ambiguous(schedule):
    """A refresh that wrote in the very second in which an apply unlocked may have been that apply."""
    written = [v.time for v in schedule.cloud.objects[KEY] if not v.metadata][-1]
    unlocks = [v.time for v in schedule.cloud.objects.get(LOCK_FILE, ()) if v.data is None]
    shared = "refresh" in schedule.terraform.done and len(unlocks) > 1 and unlocks[1] == written
    return {0} if shared else set()


def _restores_due(loss, locking, partial_loss):
    if loss not in ("drop", "refresh", "depended-on") or partial_loss == "restore":
        return {1}
    if loss == "drop" or locking == "none":
        return {0}
    # A table's lock shows its operation only while it is taken.
    return {1} if locking != "table" else {0, loss == "refresh"}


def _one_loss(schedule, loss, due):
    head, promises = schedule.cloud.head(KEY), schedule.promises
    broken = ["gave no alert"] * all(alert["severity"] == "info" for alert in promises.alerts())
    tracked = set(names_in(head.data) or ()) if head else set()
    if schedule.cloud.roles - tracked and loss != "foreign" and not promises.open_incidents():
        broken.append("closed the incident of a loss that stands")
    if len(promises.writes) not in due:
        broken.append(f"restored one loss {len(promises.writes)} times")
    elif promises.writes and len(schedule.cloud.roles - set(names_in(head.data))) != (loss == "foreign"):
        broken.append("restored the wrong version")
    return broken


def _one_forget(schedule, meant):
    head, promises = schedule.cloud.head(KEY), schedule.promises
    tracked = set(names_in(head.data) or ()) if head else set()
    broken = ["kept a hold that the operator ended"] * bool(promises.holds())
    back = tracked & schedule.terraform.configuration.removed
    return broken + ["tracks a forgotten object again"] * bool(meant and back)


def _repairs(schedule):
    return {
        alert["id"]: alert for alert in schedule.promises.alerts() if alert["action"] == "repaired"
    }.values()


def _tally(seeds):
    logging.getLogger("tfstate_guard.probes").setLevel(logging.ERROR)
    tally, failures = Counter(), {}
    for seed in seeds:
        kind, schedule, broken = play(seed)
        tally.update(
            {kind: 1, "calls": len(schedule.scheduler.trace), "restores": len(schedule.promises.writes)}
        )
        tally["undone"] += len(schedule.promises.undone)
        tally.update(f"repairs by {a['rule']}" for a in _repairs(schedule))
        tally["outages"] += schedule.promises.at_end_of_outage is not None
        if broken:
            failures[seed] = broken
    return tally, failures


def soak(count):
    tally, failures = Counter(), {}
    gc.freeze()  # Collecting less often saves an eighth of the time.
    gc.set_threshold(100_000)
    with ProcessPoolExecutor() as pool:
        for part, failed in pool.map(_tally, (range(n, min(n + 250, count)) for n in range(0, count, 250))):
            tally += part
            failures |= failed
            for seed, broken in failed.items():
                print(f"seed {seed}: {', '.join(broken)}", flush=True)
    print(f"{count} schedules, {len(failures)} broke a promise. {json.dumps(tally)}")
    return not failures


if __name__ == "__main__":
    sys.exit(0 if soak(int(sys.argv[1])) else 1)
