"""Terraform `import` blocks for objects that no state tracks."""

import json
import re
from collections.abc import Iterable

from tfstate_guard.state.model import StateObject

_LONGEST = 4096
_NAME = r"[^\W\d][\w-]*"
_KEY = r'(\[(\d+|"([^"\\]|\\.)*")\])?'
_ADDRESS = re.compile(rf"(?P<modules>(module\.{_NAME}{_KEY}\.)*){_NAME}\.(?P<name>{_NAME}){_KEY}")
_UNESCAPED_TEMPLATE = re.compile(r"(?<![$%])([$%])\{")
_JSON_ONLY_ESCAPES = {"\\b": "\\u0008", "\\f": "\\u000c"}
_ALIAS = re.compile(rf'/({_NAME})"\](\.{_NAME})$')


class ImportBlocks:
    """Gives each object its old address if that is free, and else a new one in the root module."""

    def __init__(self, tracked: Iterable[StateObject]) -> None:
        self._taken = {o.address for o in tracked if not o.deposed}
        self._tried: dict[str, int] = {}

    def block(self, orphan: StateObject, import_id: str | None) -> str | None:
        if import_id is None or max(len(orphan.address), len(import_id)) > _LONGEST:
            return None
        if not re.fullmatch(_NAME, orphan.type):
            return None
        parsed, address = _ADDRESS.fullmatch(orphan.address), orphan.address
        stem = f"{orphan.type}.{parsed['name'] if parsed else 'unnamed'}_orphan"
        usable = parsed is not None and not orphan.deposed
        while not usable or address in self._taken:
            number = self._tried[stem] = self._tried.get(stem, 0) + 1
            address, usable = stem + (f"_{number}" if number > 1 else ""), True
        self._taken.add(address)
        alias = _ALIAS.search(orphan.provider)
        # Terraform writes a module's key as HCL already, and an instance's as JSON.
        modules = parsed["modules"] if parsed and address == orphan.address else ""
        target = _UNESCAPED_TEMPLATE.sub(r"\1\1{", modules) + _as_hcl(address.removeprefix(modules))
        lines = [f"to = {target}", f"id = {_as_hcl(json.dumps(import_id, ensure_ascii=False))}"]
        lines += [f"# It used the provider {alias[1]}{alias[2]}."] if alias else []
        return "\n".join(["import {", *(f"  {line}" for line in lines), "}"])


def _as_hcl(with_json_strings: str) -> str:
    """A string must not turn into a template."""
    hcl = re.sub(r"\\.", lambda escape: _JSON_ONLY_ESCAPES.get(escape[0], escape[0]), with_json_strings)
    return hcl.replace("${", "$${").replace("%{", "%%{")
