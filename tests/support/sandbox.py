"""The sandbox, in a process of its own."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager

# If pytest runs as a background job, it ignores SIGINT, and the sandbox would inherit that.
HEAR_CTRL_C = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
COMMAND = [sys.executable, "-c", f"{HEAR_CTRL_C}; from tfstate_guard_cli.main import app; app()", "sandbox"]


@contextmanager
def sandbox(*arguments, **environment):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, *arguments], env={**os.environ, **environment}, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def workers_of(process):
    listed = subprocess.run(["pgrep", "-P", str(process.pid)], capture_output=True, text=True, check=True)
    return listed.stdout.split()


def running(pids):
    listed = subprocess.run(["ps", "-o", "stat=", "-p", ",".join(pids)], capture_output=True, text=True)
    return [status for status in listed.stdout.split() if not status.startswith("Z")]


def eventually(check):
    deadline = time.monotonic() + 60
    while not (found := check()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found
