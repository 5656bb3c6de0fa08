"""The journal and the declaration of one apply, from its start to its end."""

import threading
import uuid
from pathlib import Path

from tfstate_guard.ledger.journals import DIED, ERRORED, SAVED, Journal
from tfstate_guard.settings import DAY
from tfstate_guard.state.model import State, secrets_of
from tfstate_guard.state.snapshot import NOTHING
from tfstate_guard_cli.common.pipeline import as_declared
from tfstate_guard_cli.common.plans.plan_file import Plan
from tfstate_guard_cli.common.terminal import in_words, warn
from tfstate_guard_cli.common.terms import terms_from_now
from tfstate_guard_cli.run.creates import Creates
from tfstate_guard_cli.run.declaration import Declaration
from tfstate_guard_cli.run.errored import keep_errored
from tfstate_guard_cli.run.guarding import Guarding
from tfstate_guard_cli.run.journal import JournalWriter
from tfstate_guard_cli.run.messages import Log
from tfstate_guard_cli.run.process import in_background

_ROUNDING_SECONDS = 2


class Recording:
    """Once made, it must be opened and closed. It goes on even if `open` raises."""

    def __init__(self, guarding: Guarding, *, locks: bool, own_plan: bool) -> None:
        to, self._state, self._reading = guarding.to, guarding.state, guarding.reading
        terms, settings = terms_from_now(to.guard.aws, DAY), to.backend.settings
        journal = Journal(
            id=uuid.uuid4().hex,
            key=to.key,
            who=terms.who,
            start=terms.start,
            heartbeat=terms.start,
            version=None if self._state is NOTHING else self._state.version.id,
            lock_file=locks and bool(settings.get("use_lockfile")),
            lock_table=settings.get("dynamodb_table") if locks else None,
        )
        [blank] = as_declared(terms, to.key, self._state, [], journal.id)
        self._declaration = Declaration(
            to.guard.ledger.declarations, blank, len(self._state.objects) if guarding.encrypted else None
        )
        self._writer, self._opened = JournalWriter(to.guard, journal), threading.Event()
        self._learning = in_background(lambda: self._writer.attempt(lambda: self._learn(own_plan)))

    def open(self, log: Log) -> None:
        try:
            self._writer.open(log)
            if isinstance(self._state.content, State):
                self._declaration.begin()
        finally:
            self._opened.set()

    def _learn(self, own_plan: bool) -> None:
        """A saved plan brings its own backend. If it doesn't fit, its creates may be another state's."""
        self._opened.wait()
        plan = Plan()
        try:
            reading = self._reading.result()
            plan = reading.plan if own_plan or reading.fits else plan
        finally:
            self._writer.creates = Creates(plan, secrets_of(self._state.content))
        if reading.outlook:
            self._declaration.update(reading.outlook.foreseen)

    def close(self, status: int, *, errored: bool, version: str | None) -> bool:
        """`version` is that of the failed upload's copy. Returns whether the guard knows it all."""
        writer = self._writer
        self._learning.result()
        writer.stop_following()
        writer.attempt(lambda: self._declare_what_was_done(succeeded=status == 0))
        # Terraform exits with 1 after an error, and also when a second Ctrl-C keeps it from saving.
        saved = status == 0 or (status == 1 and not writer.reports.unfinished)
        return writer.close(ERRORED if errored else SAVED if saved else DIED, version)

    def _declare_what_was_done(self, *, succeeded: bool) -> None:
        reports = self._writer.reports
        outlook = None if self._reading.exception() else self._reading.result().outlook
        # If it never got the lock, what was written meanwhile is another run's.
        applied = succeeded or reports.began
        done = reports.explained(outlook, succeeded=succeeded) if outlook and applied else None
        self._declaration.end(done, self._writer.now() + _ROUNDING_SECONDS)


def finish(
    guarding: Guarding, recording: Recording | None, status: int, errored: Path | bytes | None
) -> None:
    """`errored` is the state that Terraform could not upload. It is kept even with no recording."""
    version = None
    try:
        if errored and (version := keep_errored(guarding, errored)) is None:
            errored = None
    except Exception as error:
        warn(f"errored.tfstate could not be kept in the bucket either. {in_words(error)} Keep that file.")
    told = recording and recording.close(status, errored=bool(errored), version=version)
    if errored and not told:
        warn("The guard could not be told of the failed upload, so there may be no alert.")
