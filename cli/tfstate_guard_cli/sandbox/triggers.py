"""What starts the guards: their queues and their schedules."""

import json
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import product
from operator import or_
from typing import Any

from tfstate_guard.aws import AWS_ERRORS, Clients
from tfstate_guard.errors import UserError
from tfstate_guard_cli.sandbox.deployed import Deployed, Schedule, deployed
from tfstate_guard_cli.sandbox.functions import Function, Instances, Output
from tfstate_guard_cli.sandbox.mapping import deliver_batch

WORKERS = 3  # For each queue.
_LOOK_SECONDS = 0.5


class Triggers:
    """They follow what is deployed, which an apply can change at any time."""

    def __init__(self, aws: Clients, instances: Instances, output: Output) -> None:
        self._aws, self._instances, self._output = aws, instances, output
        self._polled: dict[str, Function] = {}
        self._pollers: dict[tuple[str, int], threading.Thread] = {}
        self._due: dict[Schedule, float] = {}

    def follow(self, own: Deployed, ending: threading.Event) -> None:
        while not ending.is_set():
            self.step(Deployed(*map(or_, deployed(), own)), time.monotonic())
            ending.wait(_LOOK_SECONDS)
        self._polled = {}

    def step(self, found: Deployed, now: float) -> None:
        self._instances.keep_only(found.functions)
        self._polled = found.feeds
        for (url, function), number in product(found.feeds.items(), range(WORKERS)):
            if not ((poller := self._pollers.get((url, number))) and poller.is_alive()):
                self._pollers[url, number] = self._start(self._poll, url, function.arn.split(":")[3])
        self._due = {each: self._due.get(each, now + each.minutes * 60) for each in found.schedules}
        for schedule, function in found.schedules.items():
            if now >= self._due[schedule]:
                self._due[schedule] = now + schedule.minutes * 60
                self._start(self._run, function, json.loads(schedule.event))

    def _poll(self, url: str, region: str) -> None:
        def handle(event: dict[str, Any]) -> Any:
            if function := self._polled.get(url):
                return self._run(function, event)
            # The mapping went during the long poll, and its successor should not have to wait.
            for receipt in (record["receiptHandle"] for record in event["Records"]):
                sqs.change_message_visibility(QueueUrl=url, ReceiptHandle=receipt, VisibilityTimeout=0)
            return None

        sqs = self._aws("sqs", region)
        while url in self._polled:
            deliver_batch(sqs, url, handle)

    def _run(self, function: Function, event: object) -> Any:
        """None if it failed, which the log tells."""
        try:
            return self._instances.invoke(function, event).get("result")
        except UserError as error:
            self._output.put(error)
            return None

    def _start(self, work: Callable[..., object], *arguments: object) -> threading.Thread:
        def run() -> None:
            with suppress(*AWS_ERRORS):  # The queue is gone, or the whole sandbox.
                work(*arguments)

        (thread := threading.Thread(target=run, daemon=True)).start()
        return thread
