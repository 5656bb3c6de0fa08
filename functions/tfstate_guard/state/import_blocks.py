"""Terraform `import` blocks for objects that no state tracks."""

import json
import re
from collections.abc import Iterable

from tfstate_guard.state.address import ADDRESS, NAME, as_hcl
from tfstate_guard.state.model import StateObject

_LONGEST = 4096
_UNESCAPED_TEMPLATE = re.compile(r"(?<![$%])([$%])\{")
_ALIAS = re.compile(rf'/({NAME})"\](\.{NAME})$')


class ImportBlocks:
    """Gives each object its old address if that is free, and else a new one in the root module."""

    def __init__(self, tracked: Iterable[StateObject]) -> None:
        self._taken = {o.address for o in tracked if not o.deposed}
        self._tried: dict[str, int] = {}

    def block(self, orphan: StateObject, import_id: str | None) -> str | None:
        if import_id is None or max(len(orphan.address), len(import_id)) > _LONGEST:
            return None
        if not re.fullmatch(NAME, orphan.type):
            return None
        parsed, address = re.fullmatch(ADDRESS, orphan.address), orphan.address
        stem = f"{orphan.type}.{parsed['name'] if parsed else 'unnamed'}_orphan"
        usable = parsed is not None and not orphan.deposed
        while not usable or address in self._taken:
            number = self._tried[stem] = self._tried.get(stem, 0) + 1
            address, usable = stem + (f"_{number}" if number > 1 else ""), True
        self._taken.add(address)
        alias = _ALIAS.search(orphan.provider)
        # Terraform writes a module's key as HCL already, and an instance's as JSON.
        modules = parsed["modules"] if parsed and address == orphan.address else ""
        target = _UNESCAPED_TEMPLATE.sub(r"\1\1{", modules) + as_hcl(address.removeprefix(modules))
        lines = [f"to = {target}", f"id = {as_hcl(json.dumps(import_id, ensure_ascii=False))}"]
        lines += [f"# It used the provider {alias[1]}{alias[2]}."] if alias else []
        return "\n".join(["import {", *(f"  {line}" for line in lines), "}"])
