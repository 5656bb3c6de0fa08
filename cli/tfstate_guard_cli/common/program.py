"""Terraform or OpenTofu, as it is run in one folder for commands that only read. It prints secrets."""

import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path

_NEWEST = (99,)
_OPENTOFU_VARIABLES_FOR_READING = (1, 8)


@dataclass(frozen=True, repr=False)
class Program:
    path: str
    folder: Path
    environment: dict[str, str]
    variables: list[str] = field(default_factory=list)  # As flags.

    @cached_property
    def release(self) -> tuple[str, tuple[int, ...]]:
        """Its name and its version."""
        found = re.match(rb"(Terraform|OpenTofu) v(\d+)\.(\d+)\.(\d+)", self.answer("version") or b"")
        return (found[1].decode(), tuple(map(int, found.groups()[1:]))) if found else ("Terraform", _NEWEST)

    @property
    def for_reading(self) -> list[str]:
        """OpenTofu can need a variable to decrypt with."""
        name, version = self.release
        return self.variables if name == "OpenTofu" and version >= _OPENTOFU_VARIABLES_FOR_READING else []

    def run(self, *words: str, given: bytes = b"", apart: bool = False) -> subprocess.CompletedProcess[bytes]:
        """One that runs `apart` gets no Ctrl-C."""
        return subprocess.run(
            [self.path, *words],
            cwd=self.folder,
            env=self.environment | {"CHECKPOINT_DISABLE": "1"},
            input=given,
            capture_output=True,
            start_new_session=apart,
        )

    def answer(self, *words: str) -> bytes | None:
        """None if it fails. An interrupted apply still needs its answer."""
        done = self.run(*words, apart=True)
        return None if done.returncode else done.stdout


def environment_for_steps(environment: Mapping[str, str]) -> dict[str, str]:
    """Without the flags that it adds to commands, which are for the command that the user typed."""
    return {name: value for name, value in environment.items() if not name.startswith("TF_CLI_ARGS")}


def variables_among(words: Sequence[str]) -> list[str]:
    """`-var` and `-var-file`, each as one word."""
    joined = (f"{word}={value}" if "=" not in word else word for word, value in pairwise([*words, ""]))
    return [word for word in joined if re.match(r"--?var(-file)?=", word)]
