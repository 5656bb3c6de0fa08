"""Running Terraform, so that it gets each Ctrl-C exactly once. A second one makes it exit without saving."""

import os
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import IO, TypeVar

_INTERRUPTS = (signal.SIGINT, signal.SIGTERM)
_ENDINGS = (signal.SIGHUP, signal.SIGQUIT) if os.name == "posix" else ()
_POLL_SECONDS, _WITNESS_SECONDS = 0.02, 0.3
_T = TypeVar("_T")


class Interrupted(BaseException):
    pass


class Stop(Exception):
    """Ends a run before its apply. It has the cause, and the way to go on anyway, a line each."""


class Processes:
    def __init__(self) -> None:
        self.interrupted, self._deferring, self._signals = False, False, deque[int]()

    def __enter__(self) -> "Processes":
        endings = (
            number for number in _ENDINGS if signal.getsignal(number) != signal.SIG_IGN
        )  # As by nohup.
        self._usual = {number: signal.signal(number, self._on_signal) for number in (*_INTERRUPTS, *endings)}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._usual.items():
            signal.signal(number, handler)

    def _on_signal(self, number: int, _: object) -> None:
        self.interrupted = True
        if not self._deferring:
            raise Interrupted
        self._signals.append(number)

    @contextmanager
    def undisturbed(self) -> Iterator[None]:
        was, self._deferring = self._deferring, True
        try:
            yield
        finally:
            self._deferring = was

    def run(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        *,
        stdout: IO[bytes] | None = None,
        meanwhile: Callable[[], object] = lambda: None,
    ) -> int:
        """Its exit code, as a shell gives it. It stays in our process group, and so dies with that."""
        with self.undisturbed(), _Witness() as witness:
            self._signals.clear()
            if self.interrupted:
                raise Interrupted
            child = subprocess.Popen(command, env=environment, stdout=stdout, close_fds=False)
            try:
                while child.returncode is None:
                    with suppress(subprocess.TimeoutExpired):
                        child.wait(_POLL_SECONDS)
                    meanwhile()
                    if self._signals and (number := self._signals.popleft()) and not witness.saw_it():
                        child.send_signal(number)
                meanwhile()
            finally:
                child.wait()  # No fault of ours may end an apply.
        return child.returncode if child.returncode >= 0 else 128 - child.returncode


class _Witness:
    """A terminal signals the whole group, but a CI runner only us. An idle process beside us shows which."""

    def __enter__(self) -> "_Witness":
        self._process = None
        if os.name == "posix":  # Windows has only the first kind.
            self._process = subprocess.Popen(["/bin/sh", "-c", "read _"], stdin=subprocess.PIPE)
        return self

    def __exit__(self, *_: object) -> None:
        if self._process:
            self._process.communicate()

    def saw_it(self) -> bool:
        if not self._process:
            return True
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_WITNESS_SECONDS)
            self.__exit__()
            self.__enter__()
            return True
        return False


def become(command: Sequence[str]) -> int:
    """Leaves it all to the program."""
    sys.stdout.flush()
    sys.stderr.flush()
    if os.name == "posix":
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that would be inherited.
        os.execvp(command[0], list(command))  # noqa: S606
    with Processes() as processes:
        return processes.run(command, os.environ)


def in_background(work: Callable[[], _T]) -> Future[_T]:
    """Unlike a pool's thread, this one doesn't keep the command from ending."""
    outcome = Future[_T]()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome
