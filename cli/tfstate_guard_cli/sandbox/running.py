"""The whole sandbox, started and stopped: moto, the guard's resources and its workers."""

import os
import queue
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import msgspec

from tfstate_guard.aws import Clients
from tfstate_guard.settings import SETTINGS_VARIABLE, Mode, Settings
from tfstate_guard_cli.common.terminal import UserError
from tfstate_guard_cli.sandbox import worker
from tfstate_guard_cli.sandbox.cloud import isolate_environment, local_cloud
from tfstate_guard_cli.sandbox.provision import Provisioned, provision

WORKERS = 3

LogRecord = dict[str, Any]


@dataclass(frozen=True)
class Sandbox:
    endpoint: str
    aws: Clients
    deployment: Provisioned
    _output: queue.SimpleQueue[str | UserError]

    def next_log(self, timeout: float) -> LogRecord | None:
        """The handler's next log record, if one comes in time. Raises if a worker has died."""
        try:
            line = self._output.get(timeout=timeout)
        except queue.Empty:
            return None
        if isinstance(line, UserError):
            raise line
        try:
            return msgspec.json.decode(line, type=LogRecord)
        except msgspec.DecodeError:  # A line of a traceback.
            return {"level": "ERROR", "message": line}


@contextmanager
def running_sandbox(port: int = 0, mode: Mode = "restore") -> Iterator[Sandbox]:
    """Takes over this process's AWS environment."""
    isolate_environment()
    with local_cloud(port) as endpoint, ExitStack() as stack:
        os.environ["AWS_ENDPOINT_URL"] = endpoint
        aws = Clients()
        deployment = provision(aws, mode)
        output: queue.SimpleQueue[str | UserError] = queue.SimpleQueue()
        roles = [worker.SWEEPER, *[""] * (WORKERS - 1)]
        for lines in [stack.enter_context(_worker(deployment.settings, role)) for role in roles]:
            _await_ready(lines)
            threading.Thread(target=_forward, args=(lines, output), daemon=True).start()
        yield Sandbox(endpoint, aws, deployment, output)


@contextmanager
def _worker(settings: Settings, role: str) -> Iterator[Iterator[str]]:
    process = subprocess.Popen(
        # -P: a file in the user's folder must not stand in for one of our modules.
        [sys.executable, "-P", "-u", "-m", worker.__name__, role],
        env={**os.environ, SETTINGS_VARIABLE: msgspec.json.encode(settings).decode()},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,  # Ctrl-C is for the parent, which ends the workers before moto.
    )
    try:
        yield (line.decode(errors="replace").rstrip() for line in process.stdout or ())
    finally:
        process.kill()
        process.wait()


def _await_ready(lines: Iterator[str]) -> None:
    last = "it gave no reason"
    for last in lines:
        if last == worker.READY:
            return
    raise UserError(f"The guard's handler did not start: {last}")


def _forward(lines: Iterator[str], output: queue.SimpleQueue[str | UserError]) -> None:
    for line in lines:
        output.put(line)
    output.put(UserError("One of the guard's workers died. Start the sandbox again."))
