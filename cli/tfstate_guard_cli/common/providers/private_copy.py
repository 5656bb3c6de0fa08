"""The user's configuration on a state of our own, in a private folder. It changes nothing of theirs."""

import json
import re
import shutil
import threading
import uuid
from contextlib import suppress
from functools import cached_property
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from tfstate_guard.catalogue.attributes import fields_in
from tfstate_guard.errors import UserError
from tfstate_guard.state.model import NULL, Content, Encrypted, State
from tfstate_guard.state.read import read_state
from tfstate_guard.text import clipped
from tfstate_guard_cli.common.backend import data_folder
from tfstate_guard_cli.common.plans.plan_file import Plan
from tfstate_guard_cli.common.program import Program

_LOCK_FILE = ".terraform.lock.hcl"
_OVERRIDE = "zzzz_tfstate_guard_override.tf.json"  # Of several overrides, the last by name counts.
_VARIABLES = "zzzz_tfstate_guard.auto.tfvars.json"
_WRITTEN_BY_TERRAFORM = (_LOCK_FILE, "errored.tfstate", "crash.log", "terraform.tfstate")
_FIRST_WITH_DRIFT = (0, 15, 4)


class Error(NamedTuple):
    """One of Terraform's."""

    summary: str
    detail: str
    address: str | None


class PrivateCopy:
    """It makes nothing until it is used. If it is `encrypted`, its state is stored so."""

    def __init__(self, program: Program, workspace: str, private: Path, values: Raw = NULL) -> None:
        """`values` are a plan's variables."""
        self._original, self._workspace, self._values = program, workspace, values
        self._top, self._turn, self.encrypted = private / "copy", threading.Lock(), False
        self.environment = program.environment
        self._state = self._top / "states" / workspace / "terraform.tfstate"

    @cached_property
    def _program(self) -> Program:
        original, data = self._original, self._top / "data"
        if original.release[1] < _FIRST_WITH_DRIFT:
            raise UserError("Only Terraform 0.15.4 and later tell what a refresh found.")
        folder = original.folder.resolve()
        copy, installed = _mirror(folder, self._top / "root"), data_folder(folder, original.environment)
        for source, target in (
            (folder, copy / _LOCK_FILE),
            (installed / "modules", data / "modules/modules.json"),
        ):
            target.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):
                shutil.copyfile(source / target.name, target)
        self._state.parent.mkdir(parents=True)
        self._state.touch()
        local = {"path": str(self._state), "workspace_dir": str(self._state.parents[1])}
        (copy / _OVERRIDE).write_text(json.dumps({"terraform": {"backend": {"local": local}}}))
        given = {name: each.get("value") for name, each in fields_in(self._values).items()}
        (copy / _VARIABLES).write_text(json.dumps(given))
        own = {"TF_DATA_DIR": str(data), "TF_WORKSPACE": self._workspace, "TF_PLUGIN_CACHE_DIR": ""}
        program = Program(original.path, copy, original.environment | own, original.variables)
        providers = installed / "providers" if (installed / "providers").is_dir() else data
        flags = "-get=false", "-input=false", f"-plugin-dir={providers}", *original.for_reading
        _checked(program, "init", "-no-color", *flags)
        return program

    def has_provider(self, address: str) -> bool:
        """By its namespace and name, since OpenTofu has a registry of its own."""
        source = re.search(r'provider\["[^/]+(/[^"]+")', address)
        locked = self._program.folder / _LOCK_FILE
        return (
            not source
            or "/builtin/" in address
            or (locked.exists() and source[1] in locked.read_text("utf-8"))
        )

    def first_state(self) -> State:
        """An empty one, for a key that has none. It shows too whether the configuration encrypts."""
        header = {"version": 4, "terraform_version": "0.15.4", "serial": 0, "lineage": str(uuid.uuid4())}
        self.encrypted = True
        stored = self.as_stored(data := json.dumps(header | {"resources": []}).encode())
        self.encrypted = isinstance(read_state(stored), Encrypted)
        return State(4, str(header["lineage"]), 0, [], data)

    def decrypt(self, data: bytes) -> Content:
        with self._turn:
            program = self._program
            self._state.write_bytes(data)
            return self._pull(program)

    def as_stored(self, state: bytes) -> bytes:
        """Encrypted, if the state is."""
        program = self._program
        self._state.write_bytes(b"" if self.encrypted else state)
        if self.encrypted:
            _checked(
                program, "state", "push", "-no-color", "-force", *self._original.for_reading, "-", given=state
            )
        return self._state.read_bytes()

    def imported(self, state: bytes, address: str, import_id: str) -> Content:
        """The state with that object in it."""
        self.as_stored(state)
        _checked(
            self._program, "import", "-no-color", "-input=false", *self._program.variables, address, import_id
        )
        return self._pull(self._program)

    def plan(self, state: bytes, *flags: str) -> tuple[Plan | None, list[Error]]:
        """A plan that fails can still leave a part of its result."""
        self.as_stored(state)
        file = self._top / "tfplan"
        errors = errors_in(read_only_plan(self._program, f"-out={file}", *flags))
        shown = (
            file.exists()
            and self._program.run("show", "-json", *self._original.for_reading, str(file)).stdout
        )
        file.unlink(missing_ok=True)  # It has the state, and is encrypted only if the configuration says so.
        return msgspec.json.decode(shown, type=Plan) if shown else None, errors

    def _pull(self, program: Program) -> Content:
        return read_state(_checked(program, "state", "pull", "-no-color", *self._original.for_reading))


def read_only_plan(program: Program, *flags: str) -> list[dict[str, Any]]:
    """Its messages. It takes no lock, so that an interrupt leaves none."""
    done = program.run("plan", "-json", "-input=false", "-lock=false", *program.variables, *flags)
    messages = [fields_in(Raw(line)) for line in done.stdout.splitlines()]
    if done.returncode and not errors_in(messages):
        messages.append({"diagnostic": {"severity": "error", "summary": _first_error(done.stderr)}})
    return messages


def errors_in(messages: list[dict[str, Any]]) -> list[Error]:
    said = (each["diagnostic"] for each in messages if each.get("diagnostic", {}).get("severity") == "error")
    return [Error(each["summary"], each.get("detail", ""), each.get("address")) for each in said]


def _checked(program: Program, *words: str, given: bytes = b"") -> bytes:
    if (done := program.run(*words, given=given)).returncode:
        command = " ".join([Path(program.path).name, *takewhile(lambda word: word[0] != "-", words)])
        raise UserError(f"`{command}` failed on a private copy of the state. {_first_error(done.stderr)}")
    return done.stdout


def _first_error(printed: bytes) -> str:
    """Without the lines that quote the configuration or its values."""
    first = printed.decode(errors="replace").strip().split("\nError: ")[0]
    return clipped(" ".join(line for line in first.splitlines() if line[:1].strip()))


def _mirror(folder: Path, top: Path) -> Path:
    """With links to all that is in it and in its ancestors, so that `../modules` and `file()` resolve."""
    for level, inner in pairwise([*reversed(folder.parents), folder, None]):
        assert level  # noqa: S101
        (copy := top / level.relative_to(level.anchor)).mkdir(parents=True)
        with suppress(PermissionError):
            for entry in level.iterdir():
                if entry != inner and (inner or entry.name not in _WRITTEN_BY_TERRAFORM):
                    (copy / entry.name).symlink_to(entry)
    return copy
