"""A state's bytes as the guard writes them: with a new serial, and with the hold entry or without it."""

import re

import msgspec
from msgspec import Raw

from tfstate_guard.state.formats import Resource, is_hold
from tfstate_guard.state.header import with_serial
from tfstate_guard.state.hold_entry import NAME, TYPE, HoldEntry

_ALIAS = "to_go_on_run_tfstate-guard_show"
_GAP = b",\n    "
_resource = msgspec.json.Decoder(Resource[Raw])


def rewritten(
    data: bytes, serial: int, *, had_entry: bool, entry: HoldEntry | None = None, bucket: str = ""
) -> list[bytes | memoryview]:
    """A state of format 4 with this serial, and this entry or none. It comes in pieces, to spare a copy."""
    if not (had_entry or entry):
        return with_serial(data, serial)
    fields = msgspec.json.decode(data, type=dict[str, Raw]) | {"serial": Raw(b"%d" % serial)}
    resources = fields.setdefault("resources", Raw(b"[]"))
    if had_entry:
        resources = fields["resources"] = _without_entry(resources)
    pieces = list[bytes | memoryview]()
    for name, value in fields.items():
        pieces.append(b"%s\n  %s: " % (b"," if pieces else b"{", msgspec.json.encode(name)))
        if entry and name == "resources":
            pieces += _with_entry(resources, entry, bucket, fields.get("terraform_version", Raw()))
        else:
            pieces.append(memoryview(value))
    return [*pieces, b"\n}\n" if data.endswith(b"\n") else b"\n}"]


def _without_entry(resources: Raw) -> Raw:
    listed = msgspec.json.decode(resources, type=list[Raw])
    rest = _GAP.join(each for each in listed if not is_hold(_resource.decode(each)))
    return Raw(b"[\n    %s\n  ]" % rest if rest else b"[]")


def _with_entry(resources: Raw, entry: HoldEntry, bucket: str, written_by: Raw) -> list[bytes | memoryview]:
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
