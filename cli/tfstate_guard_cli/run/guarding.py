"""An apply's plan beside its state and its guard, and the checks that may stop it."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

from botocore.exceptions import BotoCoreError

from tfstate_guard.aws import Clients
from tfstate_guard.state.model import Encrypted, State
from tfstate_guard.state.read import read_state
from tfstate_guard_cli.common.backend import Backend
from tfstate_guard_cli.common.credentials import access_for
from tfstate_guard_cli.common.pipeline import current_state, guard_of
from tfstate_guard_cli.common.plans.matching import Mismatch, foresee
from tfstate_guard_cli.run.creates import planned_creates
from tfstate_guard_cli.run.declaration import read_beside
from tfstate_guard_cli.run.process import in_background
from tfstate_guard_cli.run.stops import (
    found_deleted,
    losses_of,
    may_be_all_deleted,
    stop_if_all_is_deleted,
    stop_if_lost_is_created,
)


class Connection:
    def __init__(self, backend: Backend, role_arn: str | None) -> None:
        self.backend, self.access = backend, access_for(backend.settings, role_arn)
        self.key, self.guard = backend.address.key, guard_of(self.access.guard, backend.address.bucket)


class Guarding:
    """Each step raises if it fails."""

    def __init__(self, to: Connection, shown: Future[bytes | None], *, refreshed: bool) -> None:
        """`show -json` starts the providers, which takes seconds. Only a check that needs it waits for it."""
        self.to, self.state = to, current_state(to.access.state, to.backend.address, to.backend.settings)
        self.reading = in_background(
            lambda: read_beside(self.state.content, shown.result(), refreshed=refreshed)
        )

    def check_refresh(self, plan_file: Path, decrypted_state: Callable[[], bytes | None]) -> None:
        if not may_be_all_deleted(state := self.state.content, plan_file):
            return
        plan, view, outlook, _ = self.reading.result()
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
        askers = [self.to.access.state]
        with suppress(BotoCoreError):
            askers.append(access_for({"region": askers[0].session.region_name}, None).state)
        return askers

    def check_creates(self) -> None:
        if losses := losses_of(self.to.guard, self.to.key):
            plan, view, *_ = self.reading.result()
            stop_if_lost_is_created(losses, view, planned_creates(plan))
