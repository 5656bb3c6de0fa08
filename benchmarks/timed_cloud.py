"""The simulation's cloud with a clock: each call takes time, and the real handler is fed as SQS would."""

import heapq
import importlib
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any
from unittest.mock import patch

from greenlet import getcurrent, greenlet  # type: ignore[import-untyped]

from tests.simulation.cloud import BUCKET, LEDGER, Client, Cloud
from tfstate_guard.settings import BATCH_SIZE, SETTINGS_VARIABLE, VISIBILITY_SECONDS
from tfstate_guard_cli.sandbox.mapping import Context

CALL_SECONDS, EVENT_SECONDS, WORKERS, ACCOUNT = 0.02, 1, 3, "123456789012"
CPU_SECONDS = 0.002  # For each call, on top of its wait. A function's threads share one core.


@dataclass
class Message:
    body: str
    sent: float
    shows: float
    receives: int = 0


@dataclass
class _Function:
    """One instance, with its own caches and one core."""

    guard: Any = None
    busy_until: float = 0


def _function() -> _Function:
    function: _Function = vars(getcurrent())["function"]
    return function


class TimedCloud(Cloud):  # type: ignore[misc]
    """It drives whichever `tfstate_guard` can be imported when it starts to run."""

    def __init__(self) -> None:
        super().__init__()
        self.queue, self.calls, self.most_receives = dict[str, Message](), Counter[str](), 0
        self.restored = list[tuple[str, float]]()  # Each key, with when.
        self._main, self._order = getcurrent(), count()
        self._sleepers = list[tuple[float, int, Any]]()

    @contextmanager
    def running(self) -> Iterator[None]:
        self._handler = importlib.import_module("tfstate_guard.handler")
        with ExitStack() as patches:
            for name, clock in (("time", self._time), ("monotonic", self._time), ("sleep", self.sleep)):
                patches.enter_context(patch.object(time, name, clock))
            # Threads become actors. The earlier runtime's worker has none.
            for name, stand_in in {
                "parallel.ThreadPoolExecutor": partial(_Pool, self),
                "probes.engine.ThreadPoolExecutor": partial(_Pool, self),
                "probes.engine.as_completed": lambda tasks, *_, **__: (task.finished() for task in tasks),
                "guard.worker.ThreadPoolExecutor": partial(_Pool, self),
                "guard.worker.Lock": partial(_Turns, self),
            }.items():
                patches.enter_context(patch(f"tfstate_guard.{name}", stand_in, create=True))
            patches.enter_context(patch.object(self._handler, "_wire", self._guard))
            patches.enter_context(patch.dict("os.environ", {SETTINGS_VARIABLE: ""}))
            for _ in range(WORKERS):
                self.start(self._poll)
            yield

    def start(self, work: Callable[[], object], after: float = 0, function: _Function | None = None) -> None:
        actor = greenlet(work, self._main)
        vars(actor)["function"] = function or _Function()
        heapq.heappush(self._sleepers, (self.now + after, next(self._order), actor))

    def run_until(self, done: Callable[[], object]) -> None:
        while not done():
            self.now, _, actor = heapq.heappop(self._sleepers)
            actor.switch()
            self._collect()

    def sleep(self, seconds: float) -> None:
        heapq.heappush(self._sleepers, (self.now + seconds, next(self._order), getcurrent()))
        self._main.switch()

    def invoke(self, event: dict[str, Any]) -> Any:
        self.sleep(CALL_SECONDS)
        return self._handler.handler(event, Context("arn", _started=self.now))

    def skip(self, seconds: float) -> None:
        """While nothing is to be done."""
        self.now += seconds
        self._sleepers = [(at + seconds, order, actor) for at, order, actor in self._sleepers]

    def put_object(self, **params: Any) -> Any:
        answer = super().put_object(**params)
        if params.get("Metadata"):  # Only the guard marks a version.
            self.restored.append((params["Key"], self.now))
        return answer

    def change_message_visibility(self, ReceiptHandle: str, VisibilityTimeout: int, **_: object) -> Any:
        self.queue[ReceiptHandle].shows = self.now + VisibilityTimeout
        return {}

    def send_message_batch(self, Entries: list[Any], **_: object) -> Any:
        for entry in Entries:
            self._enqueue(entry["MessageBody"], self.now, entry.get("DelaySeconds", 0))
        return {}

    def _time(self) -> float:
        return float(self.now)

    def _collect(self) -> None:
        while self.events:
            self._enqueue(self.events.pop(0), self.now + EVENT_SECONDS, 0)

    def _enqueue(self, body: str, sent: float, delay: int) -> None:
        self.queue[str(next(self._order))] = Message(body, sent, sent + delay)

    def _poll(self) -> None:
        """Oldest first. To receive, to invoke and to delete each take as long as a call."""
        while True:
            self.sleep(CALL_SECONDS)
            shown = sorted((m.sent, int(n), n) for n, m in self.queue.items() if m.shows <= self.now)
            if not (records := [self._receive(name) for *_, name in shown[:BATCH_SIZE]]):
                continue
            kept = {each["itemIdentifier"] for each in self.invoke({"Records": records})["batchItemFailures"]}
            if done := [record["messageId"] for record in records if record["messageId"] not in kept]:
                self.sleep(CALL_SECONDS)
            for name in done:
                del self.queue[name]

    def _receive(self, name: str) -> dict[str, Any]:
        message = self.queue[name]
        message.receives, message.shows = message.receives + 1, self.now + VISIBILITY_SECONDS
        self.most_receives = max(self.most_receives, message.receives)
        told = {"ApproximateReceiveCount": message.receives, "SentTimestamp": int(message.sent * 1000)}
        attributes = {name: str(value) for name, value in told.items()}
        return {"messageId": name, "receiptHandle": name, "body": message.body, "attributes": attributes}

    def _guard(self, _: str) -> Any:
        if (function := _function()).guard is None:
            topics = {"text_topic_arn": "text", "json_topic_arn": "json"}
            settings = self._handler.Settings(
                bucket=BUCKET, account=ACCOUNT, ledger_table=LEDGER, events_queue_url="q", **topics
            )
            function.guard = self._handler.GuardedBucket(Client(self._call), BUCKET, settings)
        return function.guard

    def _call(self, operation: str, params: dict[str, Any]) -> Any:
        self.calls[operation] += 1
        function = _function()
        function.busy_until = max(function.busy_until, self.now) + CPU_SECONDS
        self.sleep(function.busy_until - self.now + CALL_SECONDS)
        return getattr(self, operation)(**params)

    def wait_for(self, waiters: list[Any]) -> None:
        waiters.append(getcurrent())
        self._main.switch()

    def wake(self, waiters: list[Any]) -> None:
        while waiters:
            heapq.heappush(self._sleepers, (self.now, next(self._order), waiters.pop(0)))


class _Turns:
    """Stands in for a lock, or for a pool's threads."""

    def __init__(self, cloud: TimedCloud, size: int = 1) -> None:
        self._cloud, self._free, self._waiters = cloud, size, list[Any]()

    def __enter__(self) -> None:
        while not self._free:
            self._cloud.wait_for(self._waiters)
        self._free -= 1

    def __exit__(self, *_: object) -> None:
        self._free += 1
        self._cloud.wake(self._waiters)


class _Task(Future[Any]):
    def __init__(self, cloud: TimedCloud, turns: _Turns, work: Callable[[], object]) -> None:
        super().__init__()
        self._cloud, self._waiting = cloud, list[Any]()
        cloud.start(partial(self._run, turns, work), function=_function())

    def _run(self, turns: _Turns, work: Callable[[], object]) -> None:
        with turns:
            try:
                self.set_result(work())
            except Exception as error:
                self.set_exception(error)
        self._cloud.wake(self._waiting)

    def finished(self) -> "_Task":
        if not self.done():
            self._cloud.wait_for(self._waiting)
        return self

    def result(self, timeout: float | None = None) -> Any:
        return Future.result(self.finished())

    def exception(self, timeout: float | None = None) -> BaseException | None:
        return Future.exception(self.finished())


class _Pool:
    def __init__(self, cloud: TimedCloud, size: int, **_: object) -> None:
        self._cloud, self._turns, self._tasks = cloud, _Turns(cloud, size), list[_Task]()

    def submit(self, work: Callable[..., Any], *arguments: object) -> _Task:
        self._tasks.append(_Task(self._cloud, self._turns, partial(work, *arguments)))
        return self._tasks[-1]

    def map(self, work: Callable[..., Any], *arguments: Iterable[object]) -> Iterator[Any]:
        tasks = [self.submit(work, *each) for each in zip(*arguments, strict=True)]
        return (task.result() for task in tasks)

    def shutdown(self, **_: object) -> None:
        for task in self._tasks:
            task.finished()

    def __enter__(self) -> "_Pool":
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
