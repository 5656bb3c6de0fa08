"""Every file of the module, by its path."""

from collections.abc import Mapping
from pathlib import Path

from tfstate_guard_terraform.archive import function_zip
from tfstate_guard_terraform.definition import guard_locals, probe_role_locals
from tfstate_guard_terraform.hcl import block
from tfstate_guard_terraform.variables import (
    GUARD_VARIABLES,
    PROBE_ROLE_VARIABLES,
    Variable,
    declarations,
    table,
)

_SOURCE = Path(__file__).with_name("module")
_HEADER = "# Written by `tfstate-guard module`, whose next run replaces this file.\n\n"


def module_files() -> dict[str, bytes]:
    return {name: text.encode() for name, text in text_files().items()} | {"function.zip": function_zip()}


def text_files() -> dict[str, str]:
    texts = {
        path.relative_to(_SOURCE).as_posix(): path.read_text(encoding="utf-8")
        for pattern in ("*.tf", "*.md")
        for path in _SOURCE.rglob(pattern)
    }

    def complete(folder: str, variables: Mapping[str, Variable], data: Mapping[str, object]) -> None:
        texts[f"{folder}variables.tf"] = declarations(variables) + "\n"
        texts[f"{folder}definition.tf"] = block("locals", data) + "\n"
        texts[f"{folder}README.md"] += f"\n## Variables\n\n{table(variables)}\n"

    complete("", GUARD_VARIABLES, guard_locals())
    complete("modules/probe-role/", PROBE_ROLE_VARIABLES, probe_role_locals())
    for folder in ("modules/function/", "modules/probe-role/"):
        texts[f"{folder}versions.tf"] = texts["versions.tf"]
    return {name: _HEADER * name.endswith(".tf") + text for name, text in texts.items()}
