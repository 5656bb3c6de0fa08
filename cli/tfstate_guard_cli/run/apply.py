"""One apply: plan, check, ask, apply. Whatever goes wrong on the guard's side, Terraform's side goes on."""

from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tfstate_guard_cli.common.backend import Backend
from tfstate_guard_cli.common.terminal import in_words, warn
from tfstate_guard_cli.run.arguments import Arguments
from tfstate_guard_cli.run.display import Display, dumped_state
from tfstate_guard_cli.run.messages import PLANNED, Log
from tfstate_guard_cli.run.process import Interrupted, Processes, Stop, in_background
from tfstate_guard_cli.run.terraform import Terraform

if TYPE_CHECKING:
    from tfstate_guard_cli.run.guarding import Connection, Guarding

FAILED, _HAS_CHANGES = 1, 2
_UNGUARDED = "This apply is not guarded."
# The journal needs the plan's JSON. Up to this size, that is ready by the time the apply has started up.
_SMALL_PLAN_BYTES = 1_000_000
_STALE, _MOST_REPLANS = "Saved plan is stale", 10


class Choices(NamedTuple):
    strict: bool
    role_arn: str | None
    accept_deleted: bool
    accept_duplicates: bool


class Apply:
    def __init__(
        self, arguments: Arguments, backend: Backend, choices: Choices, processes: Processes, private: Path
    ) -> None:
        self._arguments, self._backend, self._choices = arguments, backend, choices
        self._processes, self._began, self._overtaken = processes, False, False
        self._replans = 0 if arguments.plan_file else _MOST_REPLANS
        self._terraform, self._log_file = Terraform(arguments, processes, private), private / "log"
        self._display = Display(arguments, self._terraform.name)
        self._dumped: bytes | None = None

    def run(self) -> int | None:
        """The exit code, or None to leave the whole command to Terraform."""
        arguments, terraform = self._arguments, self._terraform
        if (flag := arguments.unknown_flag) or not terraform.speaks_json:
            too_old = "This Terraform is older than 0.15.3, and has no `apply -json`."
            self._go_on(_UNGUARDED, f"tfstate-guard doesn't know the flag {flag}." if flag else too_old)
            return None
        terraform.take_variables()
        # Terraform keeps its lock from the plan to the apply. Here, a run that is queued can come between.
        while (status := self._plan_and_apply()) and self._overtaken:
            self._overtaken, self._replans = False, self._replans - 1
            warn("Another run changed the state before this one could apply. Planning again.")
        if status and not self._began:
            self._point_to_fix()
        return status

    def _point_to_fix(self) -> None:
        with suppress(Exception):  # Terraform's own error has been shown, and this only adds to it.
            to = self._connecting.result()
            if any(each.open and each.held for each in to.guard.ledger.incidents.of(to.key)):
                warn(f"The guard holds {to.backend.address}. To put it right, run here: tfstate-guard fix")

    def _plan_and_apply(self) -> int:
        arguments, terraform = self._arguments, self._terraform
        self._connecting = in_background(self._connect)
        if (planned := terraform.plan()) not in (0, _HAS_CHANGES):
            return planned
        if self._processes.interrupted:
            raise Interrupted
        self._shown = in_background(terraform.plan_as_json)
        guarding = self._checked()
        asks = planned == _HAS_CHANGES and not arguments.is_on("auto-approve")
        if asks and not self._display.approved(self._backend.workspace):
            return FAILED
        if guarding and terraform.plan_file.stat().st_size > _SMALL_PLAN_BYTES:
            wait([self._shown])
        with self._processes.undisturbed():
            return self._apply(guarding)

    def _connect(self) -> "Connection":
        from tfstate_guard_cli.run.guarding import Connection  # Importing boto3 alone takes half a second.

        return Connection(self._backend, self._choices.role_arn)

    def _checked(self) -> "Guarding | None":
        arguments, choices, guarding = self._arguments, self._choices, None
        refreshed = bool(arguments.plan_file) or arguments.is_on("refresh", True)
        with self._failing(_UNGUARDED):
            if not (to := self._connecting.result()).guard.settings.excludes(to.key):
                from tfstate_guard_cli.run.guarding import Guarding

                guarding = Guarding(to, self._terraform, self._shown, refreshed=refreshed)
        if guarding and refreshed and not choices.accept_deleted:
            with self._failing("The refresh is not checked."):
                guarding.check_refresh()
        if guarding and not choices.accept_duplicates:
            with self._failing("The plan is not checked for duplicates."):
                guarding.check_creates()
        return guarding

    def _apply(self, guarding: "Guarding | None") -> int:
        arguments, status, recording = self._arguments, FAILED, None
        errored_file = arguments.folder / "errored.tfstate"
        left_earlier = _written(errored_file)
        with (
            self._log_file.open("wb") as log,
            self._log_file.open("rb") as shown,
            self._log_file.open("rb") as told,
        ):
            to_show = Log(shown)
            try:
                if guarding:
                    from tfstate_guard_cli.run.recording import Recording, finish

                    with self._failing("This apply may not be declared or journalled."):
                        recording = Recording(
                            guarding, locks=arguments.is_on("lock", True), own_plan=not arguments.plan_file
                        )
                        recording.open(Log(told))
                status = self._terraform.apply(log, lambda: self._show(to_show))
            finally:
                if guarding:
                    is_new = _written(errored_file) not in (None, left_earlier)
                    finish(guarding, recording, status, errored_file if is_new else self._dumped)
        self._display.end()
        return status

    def _show(self, log: Log) -> None:
        for line, message in log.new():
            self._began |= message.type == PLANNED
            self._dumped = dumped_state(message) if message.state else self._dumped
            if self._replans and message.diagnostic.get("summary") == _STALE and not self._began:
                self._overtaken = True
            else:
                self._display.show(line, message)
        if self._began and self._shown.done():
            self._terraform.remove_files()

    @contextmanager
    def _failing(self, effect: str) -> Iterator[None]:
        try:
            yield
        except Stop:
            raise
        except Exception as error:
            self._go_on(effect, in_words(error))

    def _go_on(self, effect: str, cause: str) -> None:
        if self._choices.strict:
            raise Stop(cause, "Without --strict, that would only be a warning.")
        warn(f"{effect} {cause}")


def _written(file: Path) -> int | None:
    with suppress(OSError):
        return file.stat().st_mtime_ns
    return None
