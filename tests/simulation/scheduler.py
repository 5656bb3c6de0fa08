"""Actors that take turns at every AWS call, in an order that a seed decides. Faults strike there too."""

import threading
from dataclasses import dataclass

from botocore.exceptions import ClientError, ReadTimeoutError
from greenlet import getcurrent, greenlet

from tests.simulation.cloud import THROTTLED, Client
from tests.support.world import aws_error
from tfstate_guard.settings import FUNCTION_TIMEOUT_SECONDS

FAULTS = ("stop before", "stop after", "throttle", "5xx", "timeout after effect", "retried after effect")
_DYNAMODB_THROTTLES = (THROTTLED, "ThrottlingException", "RequestLimitExceeded")


class Caused(str):
    """A message, with the number of invocations in a row that have led to it."""

    depth = 0


class Stopped(BaseException):
    """The process is gone. No later call of its leaves the machine."""


@dataclass
class Process:
    """One invocation of the Lambda, or one command of an operator."""

    deadline: float
    faulty: bool
    depth: int  # In its chain, as Lambda's loop detection counts. 0 for a command.
    stopped: bool = False


class Scheduler:
    def __init__(self, cloud, random):
        self.cloud, self.random = cloud, random
        self.fault = lambda operation: None
        self.before_call = lambda actor, operation, params: None
        self.trace, self.guard_calls, self.longest_chain = [], 0, 0
        self.struck = False  # By a fault, or by Lambda's time limit.
        self._actors, self._main = [], getcurrent()

    def start(self, name, work):
        actor = greenlet(work)
        actor.name, actor.wakes, actor.process = name, self.cloud.now, None
        self._actors.append(actor)

    def run(self):
        while actors := [actor for actor in self._actors if not actor.dead]:
            actor = min(actors, key=lambda each: each.wakes)
            self.cloud.now = max(self.cloud.now, actor.wakes)
            actor.switch()
        self._actors.clear()

    def sleep(self, seconds):
        if threading.current_thread() is not threading.main_thread():  # A batch of the index's, throttled.
            self.cloud.now += seconds
            return
        getcurrent().wakes = self.cloud.now + seconds
        self._main.switch()

    def begin(self, faulty, depth=0):
        self.longest_chain = max(self.longest_chain, depth)
        getcurrent().process = Process(self.cloud.now + FUNCTION_TIMEOUT_SECONDS, faulty, depth)
        return getcurrent().process

    def client(self):
        return Client(self._send)

    def _send(self, operation, params):
        if threading.current_thread() is not threading.main_thread():  # A probe, or a batch of the index's.
            return getattr(self.cloud, operation)(**params)
        # Mostly quick, but now and then slow enough for a whole run to pass meanwhile.
        self.sleep(self.random.expovariate(20) if self.random.random() < 0.95 else self.random.uniform(0, 6))
        actor, fault = getcurrent(), None
        if process := actor.process:
            if process.faulty and not process.stopped:
                self.guard_calls += 1
                fault = self.fault(operation)
            self.struck |= bool(fault) or self.cloud.now > process.deadline
            if process.stopped or fault == "stop before" or self.cloud.now > process.deadline:
                process.stopped = True
                raise Stopped
        if fault in ("throttle", "5xx"):
            on_a_table = "TableName" in params or "RequestItems" in params
            code = _DYNAMODB_THROTTLES[self.guard_calls % 3] if on_a_table else "SlowDown"
            raise aws_error(code if fault == "throttle" else "InternalError", operation)
        try:
            answer = self._call(actor.name, operation, params)
        except ClientError:
            if fault is None:
                raise
        if fault == "stop after":
            process.stopped = True
            raise Stopped
        if fault == "timeout after effect":
            raise ReadTimeoutError(endpoint_url="")
        return self._send(operation, params) if fault else answer

    def _call(self, actor, operation, params):
        commit, cloud = self.before_call(actor, operation, params), self.cloud
        events, delayed = len(cloud.events), len(cloud.delayed)
        try:
            answer = getattr(self.cloud, operation)(**params)
        except ClientError as error:
            self.trace.append((self.cloud.now, actor, operation, params, error))
            raise
        self.trace.append((self.cloud.now, actor, operation, params, answer))
        # The event of a write counts too, although AWS doesn't say that it follows one through EventBridge.
        if process := getcurrent().process:
            cloud.events[events:] = [_caused(body, process) for body in cloud.events[events:]]
            cloud.delayed[delayed:] = [(_caused(body, process), at) for body, at in cloud.delayed[delayed:]]
        if commit:
            commit()
        return answer


def _caused(body, process):
    body = Caused(body)
    body.depth = process.depth
    return body
