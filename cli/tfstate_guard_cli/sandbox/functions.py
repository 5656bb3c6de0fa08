"""What Lambda does for a function: start instances, keep them warm, and give each one event at a time."""

import json
import os
import queue
import subprocess
import sys
import threading
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from typing import Any, NamedTuple

from tfstate_guard.errors import UserError
from tfstate_guard_cli.sandbox import worker

Output = queue.SimpleQueue[str | UserError]  # Lines of the logs, or why the sandbox must end.
_DIED = "One of the guard's workers died. Start the sandbox again."


class Function(NamedTuple):
    arn: str
    handler: str
    environment: tuple[tuple[str, str], ...]


class _Instance:
    def __init__(self, function: Function, output: Output) -> None:
        self._ending, self._is_ready = False, False
        self._process: Any = subprocess.Popen(
            # -P: a file in the user's folder must not stand in for one of our modules.
            [sys.executable, "-P", "-u", "-m", worker.__name__, function.handler, function.arn],
            env=os.environ | dict(function.environment),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for the parent, which ends the workers before moto.
        )
        self._output = output

    def await_ready(self) -> None:
        if self._is_ready:
            return
        if self._process.stdout.readline().decode().strip() != worker.READY:
            said = self._process.stderr.read().decode(errors="replace").splitlines() or ["it gave no reason"]
            raise UserError(f"The guard's handler did not start: {said[-1]}")
        self._is_ready = True
        threading.Thread(target=self._forward, daemon=True).start()

    def answer(self, event: object) -> Any:
        self.await_ready()
        with suppress(BrokenPipeError):
            self._process.stdin.write(json.dumps(event).encode() + b"\n")
            self._process.stdin.flush()
        if not (line := self._process.stdout.readline()):
            raise UserError(_DIED)
        return json.loads(line)

    def end(self) -> None:
        self._ending = True
        self._process.kill()
        self._process.wait()

    def _forward(self) -> None:
        for line in self._process.stderr:
            self._output.put(line.decode(errors="replace").rstrip())
        if not self._ending:
            self._output.put(UserError(_DIED))


class Instances:
    def __init__(self, output: Output) -> None:
        self._output, self._turn = output, threading.Lock()
        self._idle: defaultdict[Function, list[_Instance]] = defaultdict(list)
        self._all: set[_Instance] = set()

    def warm(self, function: Function, count: int) -> None:
        for instance in [self._start(function) for _ in range(count)]:
            instance.await_ready()
            self._idle[function].append(instance)

    def invoke(self, function: Function, event: object) -> Any:
        """The worker's answer: the handler's `result`, or its `error` as Lambda gives it."""
        with self._turn:
            instance = self._idle[function].pop() if self._idle[function] else self._start(function)
        answer = instance.answer(event)
        with self._turn:
            self._idle[function].append(instance)
        return answer

    def keep_only(self, functions: Collection[Function]) -> None:
        """As in Lambda, an instance of a function that has changed finishes its event."""
        with self._turn:
            for function in self._idle.keys() - functions:
                for instance in self._idle.pop(function):
                    instance.end()
                    self._all.remove(instance)

    def close(self) -> None:
        with self._turn:
            for instance in self._all:
                instance.end()

    def _start(self, function: Function) -> _Instance:
        self._all.add(instance := _Instance(function, self._output))
        return instance
