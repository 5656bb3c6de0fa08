"""The cloud, the actors and the checks of one schedule, and the order in which they take the stage."""

from functools import partial
from random import Random

from tests.simulation.actors import Queue, deployment, operate
from tests.simulation.cloud import BUCKET, LEDGER, Cloud
from tests.simulation.excuses import Excuses
from tests.simulation.messages import broken_by_delivery
from tests.simulation.outcomes import Outcome
from tests.simulation.promises import Promises
from tests.simulation.runtime import Log, simulated
from tests.simulation.scheduler import Scheduler
from tests.simulation.states import KEY
from tests.simulation.terraform import Terraform
from tests.simulation.truth import Truth
from tfstate_guard.guard.reconcile import reconcile
from tfstate_guard.settings import OUTBOX, SWEEP_MINUTES


class Schedule:
    def __init__(self, seed, locking, unreliable=False, **rules):
        self.random, self.cloud, self.log = Random(seed), Cloud(), Log()
        self.cloud.write_units, self.cloud.deployed = 1000, self.cloud.now - 3600
        self.scheduler, self.truth = Scheduler(self.cloud, self.random), Truth(self.cloud)
        self.terraform = Terraform(self.scheduler, self.truth, locking)
        self.queue = Queue(self.scheduler, unreliable)
        self.excuses = Excuses(self.cloud, self.truth, self.scheduler.trace)
        self.promises = Promises(self.cloud, self.terraform.configuration, self.truth, self.excuses)
        self.outcome, self.scheduler.before_call = Outcome(self.promises), self.promises.before_call
        self.deployment = partial(deployment, self.scheduler, **rules)

    def play(self, *phases):
        """A phase maps actors' names to their work. Two guards run beside each, and a sweep comes last."""
        promises = self.promises
        with simulated(self.scheduler, self.log):
            self.scheduler.start("terraform", self._first_apply)
            self.scheduler.run()
            for phase in (*phases, {"sweep": self.sweep}):
                self._play(phase)
            # What that sweep found first, or AWS still showed then, is over only at the next.
            # So is a message that a stopped sender had claimed within the minute before it.
            is_claimed = any(
                pk == OUTBOX and "holder" in i for (pk, _), i in self.cloud.tables[LEDGER].items()
            )
            if (self.cloud.lag and promises.open_incidents()) or is_claimed or any(self.outcome.unsettled()):
                self._play({"sweep": self._next_sweep})
            if self.cloud.topics_down:  # An SNS outage outlasts those sweeps, by when all else must be done.
                promises.outage_ends()
                self.cloud.topics_down = set()
                self._play({"sweep": self._next_sweep})
                promises.outage_is_made_up_for()
        promises.at_the_end(self.terraform.uses_table, self.log, self.scheduler.longest_chain)
        delivery = broken_by_delivery(promises, self.scheduler.published, self.excuses)
        return [*promises.broken, *delivery, *self.outcome.broken()]

    def _play(self, phase):
        self.queue.writers = len(phase)
        for name, work in phase.items():
            self.scheduler.start(name, partial(self._as_writer, work))
        for name in ("guard 1", "guard 2"):
            self.scheduler.start(name, partial(self.queue.serve, self.deployment()))
        self.scheduler.run()

    def _as_writer(self, work):
        work()
        self.queue.writers -= 1
        self.queue.wake()

    def _first_apply(self):
        self.terraform.save([self.terraform.create() for _ in range(2)], 5)
        self.terraform.do("add")
        if self.random.random() < 0.8:  # Otherwise its events are still on their way.
            self.cloud.events.clear()
            reconcile(self.deployment(), KEY, lambda: 180)

    def sweep(self):
        self.scheduler.fault, self.cloud.probe_faults = lambda operation: None, (0, 0)
        self.scheduler.sleep(0)
        self.queue.sweep(self.deployment())

    def _next_sweep(self):
        self.cloud.now += SWEEP_MINUTES * 60  # Nothing is queued, so nobody is left behind.
        self.sweep()

    def decide(self, what):
        held = [alert for alert in self.promises.open_incidents() if alert["held"]]
        if operate(self.scheduler, self.deployment(), self.terraform.configuration, what):
            self.outcome.note_decision(held + [a for a in self.promises.open_incidents() if a["held"]])

    def put(self, key, data):
        self.terraform.aws.put_object(Bucket=BUCKET, Key=key, Body=data, ContentType="application/json")

    def at_random(self, steps, act):
        def work():
            for step in steps:
                self.scheduler.sleep(self.random.uniform(0, self.random.choice([0.1, 3, 12])))
                act(step)

        return work
