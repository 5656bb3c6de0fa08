"""What starts the guards: their queues and their schedules."""

import json
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import product
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from tfstate_guard.aws import Clients
from tfstate_guard_cli.common.terminal import UserError
from tfstate_guard_cli.sandbox.deployed import Deployed, Feed, Schedule
from tfstate_guard_cli.sandbox.functions import Failed, Function, Instances, Output
from tfstate_guard_cli.sandbox.mapping import Mapping

WORKERS = 3  # For each queue.
_LOOK_SECONDS = 0.5


class Triggers:
    """They follow what is deployed, which an apply can change at any time."""

    def __init__(self, aws: Clients, instances: Instances, output: Output) -> None:
        self._aws, self._instances, self._output = aws, instances, output
        self._polled: dict[str, Feed] = {}
        self._pollers: dict[tuple[str, int], threading.Thread] = {}
        self._due: dict[tuple[str, int, str], float] = {}

    def follow(self, look: Callable[[], Deployed], ending: threading.Event) -> None:
        while not ending.is_set():
            self.step(look(), time.monotonic())
            ending.wait(_LOOK_SECONDS)
        self._polled = {}

    def step(self, deployed: Deployed, now: float) -> None:
        self._instances.keep_only(deployed.functions)
        self._polled = {feed.queue_url: feed for feed in deployed.feeds}
        for (url, feed), number in product(self._polled.items(), range(WORKERS)):
            if not ((poller := self._pollers.get((url, number))) and poller.is_alive()):
                self._pollers[url, number] = self._start(self._poll, url, feed.function.arn.split(":")[3])
        self._due = dict(self._tick(schedule, now) for schedule in deployed.schedules)

    def _tick(self, schedule: Schedule, now: float) -> tuple[tuple[str, int, str], float]:
        """Returns the rule, and when it is next due. A change of its function doesn't move that."""
        rule, later = (schedule.function.arn, schedule.minutes, schedule.event), now + schedule.minutes * 60
        if now < (due := self._due.get(rule, later)):
            return rule, due
        self._start(self._run, schedule.function, json.loads(schedule.event))
        return rule, later

    def _poll(self, url: str, region: str) -> None:
        def handle(event: dict[str, Any], _context: object) -> Any:
            if feed := self._polled.get(url):
                if (answer := self._run(feed.function, event)) is not None:
                    return answer
            else:  # The mapping went during the long poll, and its successor should not have to wait.
                for record in event["Records"]:
                    receipt = record["receiptHandle"]
                    sqs.change_message_visibility(QueueUrl=url, ReceiptHandle=receipt, VisibilityTimeout=0)
            return {"batchItemFailures": [{"itemIdentifier": each["messageId"]} for each in event["Records"]]}

        sqs = self._aws("sqs", region)
        mapping = Mapping(sqs, url, handle)
        while url in self._polled:
            mapping.deliver_batch()

    def _run(self, function: Function, event: object) -> Any:
        """None if it failed, which the log tells."""
        try:
            with suppress(Failed):
                return self._instances.invoke(function, event)
        except UserError as error:
            self._output.put(error)
        return None

    def _start(self, work: Callable[..., object], *arguments: object) -> threading.Thread:
        def run() -> None:
            with suppress(BotoCoreError, ClientError):  # The queue is gone, or the whole sandbox.
                work(*arguments)

        (thread := threading.Thread(target=run, daemon=True)).start()
        return thread
