"""The guard's part in one apply: the checks, the declaration and the journal."""

import shlex
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from botocore.exceptions import BotoCoreError
from msgspec.structs import replace

from tfstate_guard.aws import Clients
from tfstate_guard.ledger.declarations import DeclaredPlan
from tfstate_guard.ledger.items import DAY
from tfstate_guard.ledger.journals import DIED, ERRORED, SAVED, Journal
from tfstate_guard.state.model import Encrypted, State
from tfstate_guard.state.read import read_state
from tfstate_guard.state.snapshot import NOTHING
from tfstate_guard_cli.common.backend import Backend
from tfstate_guard_cli.common.credentials import access_for
from tfstate_guard_cli.common.pipeline import as_declared, current_state, guard_of
from tfstate_guard_cli.common.plans.matching import Mismatch, Outlook, foresee
from tfstate_guard_cli.common.plans.plan_file import parse_plan
from tfstate_guard_cli.common.plans.planned import view_of
from tfstate_guard_cli.common.terminal import UserError, in_words, warn
from tfstate_guard_cli.common.terms import in_parts, terms_from_now
from tfstate_guard_cli.run.creates import Creates, planned_creates
from tfstate_guard_cli.run.errored import keep_in_bucket
from tfstate_guard_cli.run.journal import JournalWriter
from tfstate_guard_cli.run.messages import Log
from tfstate_guard_cli.run.stops import found_deleted, stop_if_all_is_deleted, stop_if_lost_is_created

_ROUNDING_SECONDS = 2


class Guarding:
    """In the order of use. Each step but the last raises if it fails."""

    def __init__(self, backend: Backend, role_arn: str | None) -> None:
        self._backend, self._access = backend, access_for(backend.settings, role_arn)
        self._key, self._guard = backend.address.key, guard_of(self._access.guard, backend.address.bucket)
        if not self._guard.settings.journals:
            raise UserError("The guard is of an earlier release, which reads no journal. Deploy this one.")
        self.excluded = self._guard.settings.excludes(self._key)
        self.mismatch: str | None = None  # How the plan differs from the state. It then can't be declared.
        self._outlook: Outlook | None = None
        self._writer: JournalWriter | None = None
        self._declared = list[DeclaredPlan]()

    def read(self, shown: bytes, *, refreshed: bool) -> None:
        self._plan, self._refreshed = parse_plan(shown), refreshed
        self._view = view_of(self._plan)
        self._state = current_state(self._access.state, self._backend.address, self._backend.settings)
        try:
            if isinstance(self._state.content, State):
                self._outlook = foresee(self._view, self._state.content)
        except Mismatch as mismatch:
            self.mismatch = str(mismatch)
        if self._outlook and not refreshed:  # Then nothing explains an object that a destroy's plan lacks.
            lacking = set(self._outlook.vanished)
            self._outlook.fates = [
                (fate, found) for fate, found in self._outlook.fates if found not in lacking
            ]

    def check_refresh(self, decrypted_state: Callable[[], bytes | None]) -> None:
        state, outlook = self._state.content, self._outlook
        if not (self._refreshed and (self._view.hides_refresh or self._plan.resource_drift)):
            return
        if isinstance(state, Encrypted) and isinstance(state := read_state(decrypted_state() or b""), State):
            with suppress(Mismatch):
                outlook = foresee(self._view, state)
        if isinstance(state, State):
            deleted = outlook.vanished if outlook else found_deleted(self._view, state)
            stop_if_all_is_deleted(state, deleted, self._askers())

    def _askers(self) -> list[Clients]:
        """The provider mostly has the environment's credentials, and the backend may have others."""
        with suppress(BotoCoreError):
            return [
                self._access.state,
                access_for({"region": self._access.state.session.region_name}, None).state,
            ]
        return [self._access.state]

    def check_creates(self) -> None:
        stop_if_lost_is_created(self._guard, self._key, self._view, list(planned_creates(self._plan)))

    def open(self, log: Log, *, locks: bool) -> None:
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
        secret_names = state.objects[0].secret_names if state.objects else ()
        self._writer = JournalWriter(self._guard, journal, Creates(self._plan, secret_names))
        self._writer.open(log)
        if self._outlook:
            self._declared = as_declared(terms, self._key, state, self._outlook.foreseen, journal.id)
        for part in self._declared:
            self._guard.ledger.declarations.add(part)

    def close(self, status: int, errored: Path | bytes | None) -> None:
        """`errored` is the state that Terraform could not upload."""
        version, told = self._keep(errored) if errored else None, False
        if writer := self._writer:
            writer.stop_following()
            writer.attempt(lambda: self._declare_what_was_done(writer, succeeded=status == 0))
            # Terraform exits with 1 after an error, and also when a second Ctrl-C keeps it from saving.
            saved = status == 0 or (status == 1 and not writer.reports.unfinished)
            told = writer.close(ERRORED if errored else SAVED if saved else DIED, version)
        if errored and not told:
            warn("The guard could not be told of the failed upload, so there may be no alert.")

    def _keep(self, errored: Path | bytes) -> str | None:
        try:
            state = errored.read_bytes() if isinstance(errored, Path) else errored
            version = keep_in_bucket(self._access, self._backend, state)
        except Exception as error:
            warn(f"errored.tfstate could not be kept in the bucket either. {in_words(error)} Keep that file.")
            return None
        command = shlex.join(["tfstate-guard", "restore", str(self._backend.address), "--errored"])
        warn(f"The bucket has a copy of errored.tfstate. Once uploads work again, run: {command}")
        return version

    def _declare_what_was_done(self, writer: JournalWriter, *, succeeded: bool) -> None:
        if not (self._outlook and (earlier := self._declared)):
            return
        # If it never got the lock, what was written meanwhile is another run's.
        applied = succeeded or writer.reports.began
        parts = in_parts(writer.reports.explained(self._outlook, succeeded=succeeded) if applied else [])
        extra = [replace(earlier[0], id=uuid.uuid4().hex) for _ in parts[len(earlier) :]]
        for part in (*extra, *earlier):  # The last one makes a loss certain.
            objects, complete = parts.pop() if parts else [], applied and part is earlier[-1]
            done = replace(part, objects=objects, journal=None, complete=complete)
            self._guard.ledger.declarations.add(done, ended=writer.now() + _ROUNDING_SECONDS)
