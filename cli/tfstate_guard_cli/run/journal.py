"""Telling the ledger what an apply does, from a thread of its own. No failure here touches the apply."""

import threading
import time
from collections.abc import Callable

from msgspec.structs import replace

from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.guard.events import queue_watch
from tfstate_guard.ledger.journals import HEARTBEAT_SECONDS, QUIET_SECONDS, SAVED, Journal, Step
from tfstate_guard_cli.common.terminal import in_words, warn
from tfstate_guard_cli.common.terms import in_parts
from tfstate_guard_cli.run.creates import Creates
from tfstate_guard_cli.run.finished import Reports
from tfstate_guard_cli.run.messages import Log

_PAUSE_SECONDS, _RETRY_SECONDS = 0.25, 1.5


class JournalWriter:
    def __init__(self, guard: GuardedBucket, journal: Journal) -> None:
        self._guard, self._journals = guard, guard.ledger.journals
        self.creates: Creates | None = None  # Until the plan is known, the log waits.
        self.journal, self.reports, self._began = journal, Reports(), (time.monotonic(), time.time())
        self._unsent, self._sent, self._warned = list[Step](), 0, False
        self._watched = False
        self._locked_by: int | None = None
        self._over = threading.Event()

    def now(self) -> int:
        """By AWS's clock, or up to a second behind it. One of ours stops in a suspend, and one can be set."""
        steady, wall = self._began
        return self.journal.start + int(max(time.monotonic() - steady, time.time() - wall))

    def open(self, log: Log) -> None:
        """Raises, since nothing has been applied yet. Even then, it goes on trying."""
        self._thread = threading.Thread(target=self._follow, args=(log,), daemon=True)
        try:
            self._journals.put(self.journal)
        except Exception:
            self._warned = True
            raise
        finally:
            self._thread.start()

    def _follow(self, log: Log) -> None:
        pause = _PAUSE_SECONDS
        while not self._over.wait(pause):
            self.attempt(lambda: self._read(log))
            pause = _PAUSE_SECONDS if self.attempt(self._send) else _RETRY_SECONDS
        self.attempt(lambda: self._read(log))

    def stop_following(self) -> None:
        self._over.set()
        self._thread.join()

    def close(self, outcome: str, errored_version: str | None) -> bool:
        """Returns whether the guard knows it all."""

        def work() -> None:
            self._send_steps()
            self._put(outcome=outcome, errored_version=errored_version)
            if outcome != SAVED:
                self._have_watched()

        return self.attempt(work)

    def attempt(self, work: Callable[[], object]) -> bool:
        try:
            work()
        except Exception as error:
            if not self._warned:
                warn(f"The guard's record of this apply may be incomplete. {in_words(error)}")
            self._warned = True
            return False
        return True

    def _read(self, log: Log) -> None:
        if (creates := self.creates) is None:
            return
        for _, message in log.new():
            self.reports.note(message)
            self._unsent += creates.steps(message)
            if self._unsent and not self._locked_by:
                self._locked_by = int(time.time())

    def _send(self) -> None:
        silence = self.now() - self.journal.heartbeat
        if silence >= QUIET_SECONDS:  # The guard may have taken it for dead.
            self._watched = False
        self._send_steps()
        if silence >= HEARTBEAT_SECONDS or self._locked_by != self.journal.locked_by:
            self._put()
        if self.creates and self.creates.planned and not self._watched:
            self._have_watched()

    def _send_steps(self) -> None:
        for part in filter(None, in_parts(self._unsent)):
            self._journals.add_steps(self.journal, self._sent, part)
            self._unsent, self._sent = self._unsent[len(part) :], self._sent + 1

    def _put(self, **news: str | None) -> None:
        journal = replace(self.journal, heartbeat=self.now(), locked_by=self._locked_by, **news)
        self._journals.put(journal)
        self.journal = journal

    def _have_watched(self) -> None:
        self._journals.watch(self.journal)
        queue_watch(self._guard.aws, self._guard.settings, self.journal.key, self.journal.id)
        self._watched = True
