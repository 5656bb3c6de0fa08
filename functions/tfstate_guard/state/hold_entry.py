"""The hold on a key that has no lock: one entry in the state, whose provider no configuration has.

Terraform then refuses to plan, apply, refresh or destroy, and prints the entry's address and the provider's
alias. The entry is no object, so the reader leaves it out of everything but `State.hold`.
"""

import re

import msgspec
from msgspec import Raw, Struct

TYPE, NAME = "terraform_data", "held_by_tfstate_guard"
ADDRESS = f"{TYPE}.{NAME}"
_ALIAS = "to_go_on_run_tfstate-guard_show"
_ID = re.compile(r"([0-9a-f]{16})-([0-9]{1,10})")
_GAP = b",\n    "


class HoldEntry(Struct, frozen=True, array_like=True):
    incident: str = ""
    since: int = 0


class _Named(Struct):
    mode: str | None = None
    module: str | None = None
    type: str | None = None
    name: str | None = None


def is_entry(mode: object, module: object, kind: object, name: object) -> bool:
    return name == NAME and kind == TYPE and mode == "managed" and not module


def entry_with_id(id: object) -> HoldEntry:
    """One that was edited by hand still stops Terraform."""
    parts = _ID.fullmatch(id) if isinstance(id, str) else None
    return HoldEntry(parts[1], int(parts[2])) if parts else HoldEntry()


def without_entry(resources: Raw) -> Raw:
    def kept(resource: Raw) -> bool:
        return not is_entry(*msgspec.structs.astuple(msgspec.json.decode(resource, type=_Named)))

    rest = _GAP.join(filter(kept, msgspec.json.decode(resources, type=list[Raw])))
    return Raw(b"[\n    %s\n  ]" % rest if rest else b"[]")


def with_entry(resources: Raw, entry: HoldEntry, bucket: str, written_by: Raw) -> list[bytes | memoryview]:
    """In pieces, to spare a copy. `written_by` is the state's `terraform_version`."""
    # Terraform 0.12 passes over a provider that is named in the later way, and would apply.
    is_old = bytes(written_by).startswith(b'"0.12')
    provider = "provider.terraform" if is_old else 'provider["terraform.io/builtin/terraform"]'
    instance = {
        "index_key": f"Run: tfstate-guard show s3://{bucket} {entry.incident}",
        "schema_version": 0,
        "attributes": {"id": f"{entry.incident}-{entry.since}"}
        | dict.fromkeys(("input", "output", "triggers_replace")),
    }
    resource = {"mode": "managed", "type": TYPE, "name": NAME, "provider": f"{provider}.{_ALIAS}"}
    text = msgspec.json.format(msgspec.json.encode(resource | {"instances": [instance]}))
    start = b"[\n    " + text.replace(b"\n", b"\n    ")
    has_others = re.match(rb"\[\s*\{", memoryview(resources))
    return [start + b",", memoryview(resources)[1:]] if has_others else [start + b"\n  ]"]
