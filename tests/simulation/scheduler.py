"""Actors that take turns at every AWS call, in an order that a seed decides. Faults strike there too."""

import math
from dataclasses import dataclass, field
from operator import attrgetter

from botocore.exceptions import ClientError, ReadTimeoutError
from greenlet import getcurrent, greenlet

from tests.simulation.cloud import THROTTLED, Client
from tests.support.world import aws_error
from tfstate_guard.settings import FUNCTION_TIMEOUT_SECONDS

FAULTS = ("stop before", "stop after", "throttle", "5xx", "timeout after effect", "retried after effect")
_DYNAMODB_THROTTLES = (THROTTLED, "ThrottlingException", "RequestLimitExceeded")
_WAKES = attrgetter("wakes")


class Caused(str):
    """A message, with the number of invocations in a row that have led to it."""

    depth = 0


class Stopped(BaseException):
    """The process is gone. No later call of its leaves the machine."""


@dataclass
class Published:
    topic: str
    text: str
    struck: bool = False  # A fault kept its sender from learning, or from noting, that SNS had taken it.


@dataclass
class Process:
    """One invocation of the Lambda, or one command."""

    deadline: float
    faulty: bool
    depth: int  # In its chain, as Lambda's loop detection counts. 0 for a command.
    stopped: bool = False
    unnoted: list = field(default_factory=list)  # What it has published since it last wrote to the outbox.


class Scheduler:
    def __init__(self, cloud, random):
        self.cloud, self.random = cloud, random
        self.fault = lambda operation: None
        self.before_call = lambda actor, operation, params: None
        self.on_message = lambda: None
        self.trace, self.published, self.guard_calls, self.longest_chain = [], [], 0, 0
        self.in_pool = False  # A thread pool's work is done at once, and meets only the cloud's own faults.
        self._actors, self._main = [], getcurrent()

    def start(self, name, work, process=None):
        actor = greenlet(work, self._main)
        actor.name, actor.wakes, actor.process = name, self.cloud.now, process
        self._actors.append(actor)
        return actor

    def run(self):
        while self._actors:
            self._next().switch()
            self._actors = [actor for actor in self._actors if not actor.dead]

    def _next(self):
        actor = min(self._actors, key=_WAKES)
        assert actor.wakes < math.inf, "all wait for one another"
        if actor.wakes > self.cloud.now:
            self.cloud.now = actor.wakes
        return actor

    def sleep(self, seconds):
        if self.in_pool:
            self.cloud.now += seconds
            return
        actor = getcurrent()
        actor.wakes = self.cloud.now + seconds
        if (following := self._next()) is not actor:
            # One that has not begun must start from the main stack, or the stacks would pile up.
            (following or self._main).switch()

    def begin(self, faulty, depth=0, seconds=FUNCTION_TIMEOUT_SECONDS):
        self.longest_chain = max(self.longest_chain, depth)
        getcurrent().process = Process(self.cloud.now + seconds, faulty, depth)
        return getcurrent().process

    def client(self):
        return Client(self._send)

    def strike(self, operation=None):
        """The running process stops, or fails in this call. A failed publish doesn't keep it from noting."""
        if operation != "publish" and (process := getcurrent().process):
            for message in process.unnoted:
                message.struck = True

    def _stop(self, process):
        process.stopped = True
        self.strike()
        raise Stopped

    def _send(self, operation, params):
        if self.in_pool:
            return getattr(self.cloud, operation)(**params)
        # Mostly quick, but now and then slow enough for a whole run to pass meanwhile.
        dice = self.random.random
        self.sleep(-math.log(1 - dice()) / 20 if dice() < 0.95 else dice() * 6)
        actor, fault = getcurrent(), None
        if process := actor.process:
            if process.faulty and not process.stopped:
                self.guard_calls += 1
                fault = self.fault(operation)
            if process.stopped or fault == "stop before" or self.cloud.now > process.deadline:
                self._stop(process)
        if fault is None:
            return self._call(actor, operation, params)
        if fault in ("throttle", "5xx"):
            self.strike(operation)
            on_a_table = not params.keys().isdisjoint(("TableName", "RequestItems", "TransactItems"))
            code = _DYNAMODB_THROTTLES[self.guard_calls % 3] if on_a_table else "SlowDown"
            raise aws_error(code if fault == "throttle" else "InternalError", operation)
        try:
            self._call(actor, operation, params)
        except ClientError:
            pass
        else:
            if operation == "publish":
                self.published[-1].struck = True
        if fault == "stop after":
            self._stop(process)
        if fault == "timeout after effect":
            self.strike(operation)
            raise ReadTimeoutError(endpoint_url="")
        return self._send(operation, params)

    def _call(self, actor, operation, params):
        commit, cloud, process = self.before_call(actor.name, operation, params), self.cloud, actor.process
        events, delayed = len(cloud.events), len(cloud.delayed)
        try:
            answer = getattr(cloud, operation)(**params)
        except ClientError as error:
            self.trace.append((cloud.now, actor.name, operation, params, error.with_traceback(None)))
            if error.response["Error"]["Code"] in _DYNAMODB_THROTTLES:
                self.strike(operation)
            raise
        self.trace.append((cloud.now, actor.name, operation, params, answer))
        if operation == "publish":
            self.published.append(Published(params["TopicArn"], params["Message"]))
            process.unnoted.append(self.published[-1])
        elif process and operation != "delete_item":  # A summary is noted by one delete for each alert.
            process.unnoted.clear()
        if cloud.events or cloud.delayed:
            # A write's event counts too, although AWS doesn't say that it follows one through EventBridge.
            if process:
                cloud.events[events:] = [_caused(body, process) for body in cloud.events[events:]]
                cloud.delayed[delayed:] = [(_caused(b, process), at) for b, at in cloud.delayed[delayed:]]
            self.on_message()
        if commit:
            commit()
        return answer


def _caused(body, process):
    body = Caused(body)
    body.depth = process.depth
    return body
