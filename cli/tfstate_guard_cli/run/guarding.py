"""An apply's plan beside its state and its guard, and the checks that may stop it."""

from concurrent.futures import Future
from pathlib import Path
from tempfile import mkdtemp

from botocore.exceptions import ClientError
from msgspec.structs import replace

from tfstate_guard.aws import denial
from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.state.model import Encrypted, State
from tfstate_guard.text import some_of
from tfstate_guard_cli.common.backend import Backend
from tfstate_guard_cli.common.credentials import access_for
from tfstate_guard_cli.common.pipeline import current_state, guard_of
from tfstate_guard_cli.common.providers.decrypting import DecryptingBucket
from tfstate_guard_cli.common.providers.in_aws import askers_for
from tfstate_guard_cli.common.providers.private_copy import PrivateCopy
from tfstate_guard_cli.common.terminal import warn
from tfstate_guard_cli.run.creates import planned_creates
from tfstate_guard_cli.run.declaration import read_beside
from tfstate_guard_cli.run.process import in_background
from tfstate_guard_cli.run.stops import (
    found_deleted,
    losses_of,
    may_be_all_deleted,
    stop_if_all_is_deleted,
    stop_if_it_exists,
    stop_if_lost_is_created,
)
from tfstate_guard_cli.run.terraform import Terraform


class Connection:
    def __init__(self, backend: Backend, role_arn: str | None) -> None:
        self.backend, self.access = backend, access_for(backend.settings, role_arn)
        self.key, self.guard = backend.address.key, guard_of(self.access.guard, backend.address.bucket)


class Guarding:
    """Each step raises if it fails."""

    def __init__(
        self, to: Connection, terraform: Terraform, shown: Future[bytes | None], *, refreshed: bool
    ) -> None:
        """`show -json` starts the providers, which takes seconds. Only a check that needs it waits for it."""
        self.to, self._terraform = to, terraform
        self.state = current_state(to.access.state, to.backend.address, to.backend.settings)
        self.encrypted = isinstance(self.state.content, Encrypted)
        if (
            self.encrypted
            and isinstance(plain := terraform.decrypted_state(), State)
            and plain.serial == self.state.serial
        ):
            self.state = replace(self.state, content=plain)
        self.reading = in_background(
            lambda: read_beside(self.state.content, shown.result(), refreshed=refreshed)
        )

    def check_refresh(self) -> None:
        if isinstance(state := self.state.content, State) and may_be_all_deleted(
            state, self._terraform.plan_file
        ):
            _, view, outlook, _ = self.reading.result()
            deleted = outlook.vanished if outlook else found_deleted(view, state)
            stop_if_all_is_deleted(state, deleted, askers_for(self.to.access.state))

    def check_creates(self) -> None:
        to, terraform = self.to, self._terraform
        losses, removals = losses_of(to.guard, to.key, self.state)
        if not (losses or removals):
            return
        plan, view, *_ = self.reading.result()
        unsure = stop_if_lost_is_created(losses, view, creates := planned_creates(plan))
        copy = PrivateCopy(
            terraform.program, to.backend.workspace, Path(mkdtemp(dir=terraform.private)), plan.variables
        )
        bucket = DecryptingBucket(Bucket(to.access.state("s3"), to.backend.address.bucket), copy)
        try:
            asked = stop_if_it_exists(bucket, copy, self.state, removals, set(creates))
        except ClientError as error:
            warn(f"The provider can't be asked about what left the state, since {denial(error)}.")
            asked = set()
        for source, addresses in unsure.items():
            if addresses := [address for address in addresses if address not in asked]:
                warn(f"The plan creates {some_of(addresses)}, which may still exist, says {source}.")
