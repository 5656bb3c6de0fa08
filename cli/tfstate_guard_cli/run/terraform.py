"""The steps that terraform or tofu takes for one apply. What they write holds secrets."""

import re
import shutil
import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO

from tfstate_guard_cli.run.arguments import Arguments, environment_for_steps
from tfstate_guard_cli.run.process import Processes

_NEWEST = (99,)
_FIRST_WITH_JSON = (0, 15, 3)
# Which variables a command may be given besides a plan file: ephemeral ones, or an encryption's passphrase.
_VARIABLES_FOR_APPLY = {"Terraform": (1, 10), "OpenTofu": (1, 11)}
_OPENTOFU_VARIABLES_FOR_READING = (1, 8)


class Terraform:
    def __init__(self, arguments: Arguments, processes: Processes, private: Path) -> None:
        self._arguments, self._processes, self._environment = arguments, processes, environment_for_steps()
        self._private, self.plan_file = private, private / "tfplan"
        said = self._answer("version", CHECKPOINT_DISABLE="1") or b""
        found = re.match(rb"(Terraform|OpenTofu) v(\d+)\.(\d+)\.(\d+)", said)
        self.name = found[1].decode() if found else "Terraform"
        self._version = tuple(map(int, found.groups()[1:])) if found else _NEWEST
        self.speaks_json = self._version >= _FIRST_WITH_JSON

    def save_piped_variables(self) -> None:
        self._arguments = self._arguments.with_pipes_saved(self._private)

    def plan(self) -> int:
        """Exits with 2 if there are changes. The user's own file is copied, so that it can't be swapped."""
        if self._arguments.plan_file:
            shutil.copyfile(self._arguments.plan_file, self.plan_file)
            return 0
        words = ["plan", *self._arguments.for_plan, "-detailed-exitcode", f"-out={self.plan_file}"]
        # Otherwise it tells the user to apply that file.
        return self._processes.run(self._command(*words), self._environment | {"TF_IN_AUTOMATION": "1"})

    def plan_as_json(self) -> bytes | None:
        return self._answer("show", "-json", *self._for_reading(), str(self.plan_file))

    def decrypted_state(self) -> bytes | None:
        return self._answer("state", "pull", *self._for_reading())

    def apply(self, log: IO[bytes], meanwhile: Callable[[], object]) -> int:
        flags = self._arguments.for_apply(with_variables=self._version >= _VARIABLES_FOR_APPLY[self.name])
        command = self._command("apply", "-json", *flags, str(self.plan_file))
        return self._processes.run(command, self._environment, stdout=log, meanwhile=meanwhile)

    def remove_files(self) -> None:
        """As soon as Terraform has opened them, so that not even a kill leaves them. Windows must wait."""
        with suppress(OSError):
            shutil.rmtree(self._private)

    def _for_reading(self) -> list[str]:
        takes_them = self.name == "OpenTofu" and self._version >= _OPENTOFU_VARIABLES_FOR_READING
        return self._arguments.variables if takes_them else []

    def _command(self, *words: str) -> list[str]:
        return [*self._arguments.program, *words]

    def _answer(self, *words: str, **environment: str) -> bytes | None:
        """None if it fails."""
        done = subprocess.run(
            self._command(*words),
            env=self._environment | environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            start_new_session=True,  # It only reads, and an interrupted apply still needs its answer.
        )
        return None if done.returncode else done.stdout
