"""The guard's part in one apply: the checks, the declaration and the journal."""

import shlex
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

from botocore.exceptions import BotoCoreError

from tfstate_guard.aws import Clients
from tfstate_guard.ledger.items import DAY
from tfstate_guard.ledger.journals import DIED, ERRORED, SAVED, Journal
from tfstate_guard.rules.change import Change
from tfstate_guard.state.model import Encrypted, State, secrets_of
from tfstate_guard.state.read import read_state
from tfstate_guard.state.snapshot import NOTHING
from tfstate_guard_cli.common.backend import Backend
from tfstate_guard_cli.common.credentials import access_for
from tfstate_guard_cli.common.pipeline import as_declared, current_state, guard_of
from tfstate_guard_cli.common.plans.matching import Mismatch, foresee
from tfstate_guard_cli.common.plans.plan_file import Plan
from tfstate_guard_cli.common.terminal import in_words, warn
from tfstate_guard_cli.common.terms import terms_from_now
from tfstate_guard_cli.run.creates import Creates, planned_creates
from tfstate_guard_cli.run.declaration import Declaration, read_beside
from tfstate_guard_cli.run.errored import keep_in_bucket
from tfstate_guard_cli.run.journal import JournalWriter
from tfstate_guard_cli.run.messages import Log
from tfstate_guard_cli.run.process import in_background
from tfstate_guard_cli.run.stops import (
    found_deleted,
    losses_of,
    may_be_all_deleted,
    stop_if_all_is_deleted,
    stop_if_lost_is_created,
)

_ROUNDING_SECONDS = 2


class Guarding:
    """In the order of use. Each step but the last raises if it fails."""

    def __init__(self, backend: Backend, role_arn: str | None) -> None:
        self._backend, self._access = backend, access_for(backend.settings, role_arn)
        self._key, self._guard = backend.address.key, guard_of(self._access.guard, backend.address.bucket)
        self.excluded = self._guard.settings.excludes(self._key)
        self._writer: JournalWriter | None = None
        self._declaration: Declaration | None = None

    def read(self, shown: Future[bytes | None], *, refreshed: bool) -> None:
        """`show -json` starts the providers, which takes seconds. Only a check that needs it waits for it."""
        self._state = state = current_state(self._access.state, self._backend.address, self._backend.settings)
        self._reading = in_background(lambda: read_beside(state.content, shown.result(), refreshed=refreshed))

    def check_refresh(self, plan_file: Path, decrypted_state: Callable[[], bytes | None]) -> None:
        if not may_be_all_deleted(state := self._state.content, plan_file):
            return
        plan, view, outlook, _ = self._reading.result()
        if not (view.hides_refresh or plan.resource_drift):
            return
        if isinstance(state, Encrypted) and isinstance(state := read_state(decrypted_state() or b""), State):
            with suppress(Mismatch):
                outlook = foresee(view, state)
        if isinstance(state, State):
            stop_if_all_is_deleted(
                state, outlook.vanished if outlook else found_deleted(view, state), self._askers()
            )

    def _askers(self) -> list[Clients]:
        """The provider mostly has the environment's credentials, and the backend may have others."""
        askers = [self._access.state]
        with suppress(BotoCoreError):
            askers.append(access_for({"region": askers[0].session.region_name}, None).state)
        return askers

    def check_creates(self) -> None:
        if losses := losses_of(self._guard, self._key):
            plan, view, *_ = self._reading.result()
            stop_if_lost_is_created(losses, view, planned_creates(plan))

    def open(self, log: Log, *, locks: bool, own_plan: bool) -> None:
        terms, settings, state = terms_from_now(self._guard.aws, DAY), self._backend.settings, self._state
        journal = Journal(
            id=uuid.uuid4().hex,
            key=self._key,
            who=terms.who,
            start=terms.start,
            heartbeat=terms.start,
            version=None if state is NOTHING else state.version.id,
            lock_file=locks and bool(settings.get("use_lockfile")),
            lock_table=settings.get("dynamodb_table") if locks else None,
        )
        self._writer = writer = JournalWriter(self._guard, journal)
        try:
            writer.open(log)
            if isinstance(state.content, State):
                [blank] = as_declared(terms, self._key, state, [], journal.id)
                self._declaration = Declaration(self._guard.ledger.declarations, blank)
                self._declaration.update([])
        finally:
            self._learning = in_background(lambda: writer.attempt(lambda: self._learn(writer, own_plan)))

    def _learn(self, writer: JournalWriter, own_plan: bool) -> None:
        """A saved plan brings its own backend. If it doesn't fit, its creates may be another state's."""
        plan = Plan()
        try:
            reading = self._reading.result()
            plan = reading.plan if own_plan or reading.fits else plan
        finally:
            writer.creates = Creates(plan, secrets_of(self._state.content))
        if reading.outlook and self._declaration:
            self._declaration.update(reading.outlook.foreseen)

    def close(self, status: int, errored: Path | bytes | None) -> None:
        """`errored` is the state that Terraform could not upload."""
        version, told = None, False
        try:
            if errored and (version := self._keep(errored)) is None:
                warn(f"errored.tfstate is of another lineage than {self._backend.address}. Keep that file.")
                errored = None
        except Exception as error:
            warn(f"errored.tfstate could not be kept in the bucket either. {in_words(error)} Keep that file.")
        if writer := self._writer:
            self._learning.result()
            writer.stop_following()
            writer.attempt(lambda: self._declare_what_was_done(writer, succeeded=status == 0))
            # Terraform exits with 1 after an error, and also when a second Ctrl-C keeps it from saving.
            saved = status == 0 or (status == 1 and not writer.reports.unfinished)
            told = writer.close(ERRORED if errored else SAVED if saved else DIED, version)
        if errored and not told:
            warn("The guard could not be told of the failed upload, so there may be no alert.")

    def _keep(self, errored: Path | bytes) -> str | None:
        state = errored.read_bytes() if isinstance(errored, Path) else errored
        if Change(self._state.content, read_state(state)).other_lineage:
            return None
        version = keep_in_bucket(self._access, self._backend, state)
        command = shlex.join(["tfstate-guard", "restore", str(self._backend.address), "--errored"])
        warn(f"The bucket has a copy of errored.tfstate. Once uploads work again, run: {command}")
        return version

    def _declare_what_was_done(self, writer: JournalWriter, *, succeeded: bool) -> None:
        outlook = None if self._reading.exception() else self._reading.result().outlook
        # If it never got the lock, what was written meanwhile is another run's.
        applied = succeeded or writer.reports.began
        done = writer.reports.explained(outlook, succeeded=succeeded) if outlook and applied else None
        if self._declaration:
            self._declaration.end(done, writer.now() + _ROUNDING_SECONDS)
