"""The steps that terraform or tofu takes for one apply. What they write holds secrets."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO

from tfstate_guard.state.model import Content
from tfstate_guard.state.read import read_state
from tfstate_guard_cli.common.program import Program, environment_for_steps
from tfstate_guard_cli.run.arguments import Arguments
from tfstate_guard_cli.run.process import Processes

_FIRST_WITH_JSON = (0, 15, 3)
# From which version an apply takes variables beside a plan file: ephemeral ones, or a passphrase.
_VARIABLES_FOR_APPLY = {"Terraform": (1, 10), "OpenTofu": (1, 11)}


class Terraform:
    def __init__(self, arguments: Arguments, processes: Processes, private: Path) -> None:
        self._arguments, self._processes = arguments, processes
        self.private, self.plan_file = private, private / "tfplan"
        path = Path(shutil.which(arguments.program[0]) or arguments.program[0]).absolute()
        self.program = Program(str(path), arguments.folder, environment_for_steps(os.environ))
        self.name, self._version = self.program.release
        self.speaks_json = self._version >= _FIRST_WITH_JSON

    def take_variables(self) -> None:
        self._arguments = self._arguments.with_pipes_saved(self.private)
        self.program.variables.extend(self._arguments.variables)

    def plan(self) -> int:
        """Exits with 2 if there are changes. The user's own file is copied, so that it can't be swapped."""
        if self._arguments.plan_file:
            shutil.copyfile(self._arguments.plan_file, self.plan_file)
            return 0
        words = ["plan", *self._arguments.for_plan, "-detailed-exitcode", f"-out={self.plan_file}"]
        # Otherwise it tells the user to apply that file.
        environment = self.program.environment | {"TF_IN_AUTOMATION": "1"}
        return self._processes.run([*self._arguments.program, *words], environment)

    def plan_as_json(self) -> bytes | None:
        return self.program.answer("show", "-json", *self.program.for_reading, str(self.plan_file))

    def decrypted_state(self) -> Content:
        return read_state(self.program.answer("state", "pull", *self.program.for_reading) or b"")

    def apply(self, log: IO[bytes], meanwhile: Callable[[], object]) -> int:
        flags = self._arguments.for_apply(with_variables=self._version >= _VARIABLES_FOR_APPLY[self.name])
        command = [*self._arguments.program, "apply", "-json", *flags, str(self.plan_file)]
        return self._processes.run(command, self.program.environment, stdout=log, meanwhile=meanwhile)

    def remove_files(self) -> None:
        """As soon as Terraform has opened them, so that not even a kill leaves them. Windows must wait."""
        with suppress(OSError):
            shutil.rmtree(self.private)
