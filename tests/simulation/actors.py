"""An operator, and the guard: the real worker, fed by a queue that can't be trusted."""

import math
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from operator import attrgetter

from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord
from greenlet import getcurrent

from tests.simulation.cloud import BUCKET, LEDGER
from tests.simulation.scheduler import Stopped
from tests.simulation.states import ACCOUNT, KEY
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.guard.crowds import Crowd
from tfstate_guard.guard.sweep import sweep
from tfstate_guard.guard.worker import Unsent, Worker
from tfstate_guard.ledger.lease import RetryLater
from tfstate_guard.restore import manual
from tfstate_guard.settings import VISIBILITY_SECONDS, Settings
from tfstate_guard_cli.restore.decisions import carry_out_undo, plan_release, plan_undo, risk_lines

_RETRIES_IN_AN_OUTAGE = 3
_PROMPT_RECEIVES = (
    4  # After these a message comes back late, which spares most of the waits for a dead lease.
)
INJECTED = ("ClientError", "ReadTimeoutError")
_DUE = attrgetter("due")


def deployment(scheduler, **rules):
    names = {
        "ledger_table": LEDGER,
        "events_queue_url": "q",
        "text_topic_arn": "text",
        "json_topic_arn": "json",
    }
    settings = Settings(bucket=BUCKET, account=ACCOUNT, **names, **rules)
    return GuardedBucket(scheduler.client(), settings.bucket, settings)


def operate(scheduler, guarded, configuration, what):
    """Reads what the command would ask, and says yes. Returns whether it was carried out."""
    scheduler.begin(faulty=False)
    with suppress(RetryLater, manual.CannotRestore, Stopped):
        plan = (plan_undo if what == "undo" else plan_release)(guarded, KEY)
        if what == "release" and not plan.seen.hold:
            return False
        configuration.said_yes_to("\n".join(risk_lines(plan.risk)))
        with guarded.lease(KEY) as writer:
            if what == "undo":
                carry_out_undo(writer, plan)
            else:
                manual.release(writer, plan.head)
            return True
    return False


@dataclass(eq=False)
class Message:
    body: str
    due: float
    receives: int = 0
    sent: float = 0


class Queue:
    def __init__(self, scheduler, unreliable):
        self.scheduler, self.cloud, self.unreliable = scheduler, scheduler.cloud, unreliable
        self.messages, self.writers, self.batch_size = [], 0, 1
        self._receipts, self._idle = count(), set()
        scheduler.on_message = self.wake

    def serve(self, guarded):
        """One Lambda instance, until nobody writes any more and the queue is empty."""
        crowd = Crowd()
        while self._collect() or self.writers:
            if due := [message for message in self.messages if message.due <= self.cloud.now]:
                self._deliver(guarded, crowd, sorted(due, key=_DUE)[: self.batch_size])
                self.wake()
            else:
                self._idle.add(getcurrent())
                self.scheduler.sleep(self._next_due() - self.cloud.now)
                self._idle.remove(getcurrent())

    def wake(self):
        """An idle instance sleeps until a message is due. So whoever changes the queue must call this."""
        if self._idle:
            wakes = self._next_due() if self._collect() or self.writers else self.cloud.now
            for instance in self._idle:
                instance.wakes = wakes

    def _next_due(self):
        return min(map(_DUE, self.messages), default=math.inf) + 0.001

    def sweep(self, guarded):
        self.unreliable = False
        self.scheduler.begin(faulty=False, depth=1)
        sweep(guarded, lambda: 180)
        getcurrent().process = None

    def _collect(self):
        random = self.scheduler.random
        while self.cloud.events:
            body = self.cloud.events.pop()
            for _ in range(random.choices([0, 1, 2], [1, 7, 2])[0] if self.unreliable else 1):
                late = self.unreliable and random.random() < 0.15
                due = self.cloud.now + random.uniform(0, 90 if late else 1)
                self.messages.append(Message(body, due, sent=due))
        while self.cloud.delayed:
            self.messages.append(Message(*self.cloud.delayed.pop()))
        return self.messages

    def _deliver(self, guarded, crowd, batch):
        """AWS doesn't say which of a batch's chains goes on, so the longest does."""
        depth = 1 + max(getattr(message.body, "depth", 0) for message in batch)
        process, done = self.scheduler.begin(faulty=True, depth=depth), []
        for message in batch:
            message.receives, message.due = message.receives + 1, self.cloud.now + VISIBILITY_SECONDS
            assert message.receives < 100, "an event never stops coming back"
        self.wake()
        worker = Worker(guarded, lambda: process.deadline - self.cloud.now, [str(m.body) for m in batch])
        receipts = {message: f"r{next(self._receipts)}" for message in batch}
        records = {message: _record(message, receipts[message]) for message in batch}
        with suppress(Stopped):
            # To check keys side by side is to work as further instances would, and there are two already.
            worker.thin_out(list(records.values()), crowd)
            done = [message for message in batch if self._is_done(worker, message, records[message])]
        for message in batch:
            message.due = self.cloud.hidden_until.pop(receipts[message], message.due)
            if self.unreliable and message.receives > _PROMPT_RECEIVES:
                message.due += self.scheduler.random.uniform(0, 10 * message.receives)
        self.messages = [message for message in self.messages if message not in done]

    def _is_done(self, worker, message, record):
        try:
            worker.handle(record)
        except (RetryLater, RuntimeError) as error:
            if not isinstance(error, RetryLater) and str(error) not in INJECTED:
                raise  # No injected fault, so a bug.
            # Two days pass, and the sweep takes over.
            in_outage = isinstance(error, Unsent) and self.cloud.topics_down
            return bool(in_outage) and message.receives > _RETRIES_IN_AN_OUTAGE
        return True


def _record(message, receipt):
    attributes = {"ApproximateReceiveCount": message.receives, "SentTimestamp": int(message.sent * 1000)}
    fields = {"messageId": receipt, "receiptHandle": receipt, "body": str(message.body)}
    return SQSRecord(fields | {"attributes": attributes})
