"""The command line of an apply or a destroy, and which step each of its flags belongs to."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

_EXTRA_ARGUMENTS = "TF_CLI_ARGS"
_VARIABLES = ("var", "var-file")
_PLANNING = ("target", "replace", "exclude", "target-file", "exclude-file", "invoke")
_PLANNING_SWITCHES = ("destroy", "refresh", "refresh-only")
_APPLYING = ("backup", "state-out")
_BOTH = ("lock-timeout", "parallelism", "state", "deprecation")
_BOTH_SWITCHES = (
    *("lock", "input", "json", "no-color", "compact-warnings"),
    *("concise", "consolidate-warnings", "consolidate-errors", "show-sensitive"),
)
_WITH_VALUE = (*_VARIABLES, *_PLANNING, *_APPLYING, *_BOTH)
_KNOWN = (*_WITH_VALUE, *_PLANNING_SWITCHES, *_BOTH_SWITCHES, "auto-approve")
_FALSE = ("0", "f", "F", "false", "FALSE", "False")


class Flag(NamedTuple):
    name: str
    words: tuple[str, ...]


@dataclass(frozen=True)
class Arguments:
    program: list[str]  # With any `-chdir`.
    folder: Path
    destroy: bool  # By its subcommand.
    flags: list[Flag]
    plan_file: Path | None

    def __repr__(self) -> str:
        return "Arguments()"  # A variable can be a secret.

    def is_on(self, name: str, default: bool = False) -> bool:
        given = [flag.words[0].partition("=")[2] not in _FALSE for flag in self.flags if flag.name == name]
        return given[-1] if given else default

    @property
    def unknown_flag(self) -> str | None:
        return next((f"-{flag.name}" for flag in self.flags if flag.name not in _KNOWN), None)

    @property
    def variables(self) -> list[str]:
        return self.only(*_VARIABLES)

    @property
    def for_plan(self) -> list[str]:
        planning = self.only(*_VARIABLES, *_PLANNING, *_PLANNING_SWITCHES, *_BOTH, *_BOTH_SWITCHES)
        return [*planning, *(["-destroy"] if self.destroy else [])]

    def for_apply(self, *, with_variables: bool) -> list[str]:
        """Beside the user's own plan file, Terraform decides which flags it takes."""
        if self.plan_file:
            return self.only(*(name for name in _KNOWN if name != "json"))
        shared = (name for name in (*_APPLYING, *_BOTH, *_BOTH_SWITCHES) if name != "json")
        return self.only(*shared, *(_VARIABLES if with_variables else ()))

    def with_pipes_saved(self, folder: Path) -> "Arguments":
        """A variable file such as `<(sops -d x.tfvars)` can be read only once, and each step needs it."""
        flags = list(self.flags)
        for number, (name, words) in enumerate(flags):
            file = self.folder / (words[1] if words[1:] else words[0].partition("=")[2])
            if name == "var-file" and file.is_fifo():
                (copy := folder / f"{number}-{file.name}").write_bytes(file.read_bytes())
                flags[number] = Flag(name, (f"-{name}={copy}",))
        return replace(self, flags=flags)

    def only(self, *names: str) -> list[str]:
        return [word for flag in self.flags if flag.name in names for word in flag.words]


def read_arguments(command: Sequence[str]) -> Arguments | None:
    """None for another subcommand, and for one that Terraform will only explain or refuse."""
    program, *words = command
    folder, start = Path(), [program]
    if words and words[0].startswith("-chdir="):
        start.append(words[0])
        folder = Path(words.pop(0).partition("=")[2])
    if not words or (subcommand := words.pop(0)) not in ("apply", "destroy"):
        return None
    try:
        for name in (_EXTRA_ARGUMENTS, f"{_EXTRA_ARGUMENTS}_{subcommand}"):
            words[:0] = shlex.split(os.environ.get(name, ""))
    except ValueError:
        return None
    flags, files = list[Flag](), list[str]()
    while words:
        word = words.pop(0)
        name, equals, _ = word.lstrip("-").partition("=")
        # Terraform picks these two out from anywhere. Other flags end at the first file.
        if not word.startswith("-") or (files and name not in ("no-color", "compact-warnings")):
            files.append(word)
        elif name in ("h", "help") or (name in _WITH_VALUE and not (equals or words)):
            return None
        else:
            flags.append(Flag(name, (word, words.pop(0)) if name in _WITH_VALUE and not equals else (word,)))
    found = Arguments(start, folder, subcommand == "destroy", flags, folder / files[0] if files else None)
    if found.unknown_flag:
        return found
    if found.plan_file:
        return found if found.plan_file.is_file() and not (files[1:] or found.destroy) else None
    return None if found.is_on("json") and not found.is_on("auto-approve") else found
