"""The output of `terraform show -json PLANFILE`, or why a file isn't that. A cause never quotes the file."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

import msgspec
from msgspec import Raw, Struct

from tfstate_guard.errors import UserError
from tfstate_guard.state.model import NULL

SIZE_LIMIT = 1024**3
_HOW = "Run `terraform plan -out=tfplan`, then `terraform show -json tfplan > plan.json`."
_STREAM = re.compile(r'\s*\{\s*"@level"')


class Resource(Struct, gc=False):
    address: str
    type: str
    mode: str = "managed"
    deposed_key: str | None = None
    schema_version: int | None = None
    values: Raw = NULL
    sensitive_values: Raw = NULL


class Module(Struct):
    resources: list[Resource] = []
    child_modules: "list[Module]" = []

    def everything(self) -> Iterator[Resource]:
        yield from self.resources
        for child in self.child_modules:
            yield from child.everything()

    def managed(self) -> Iterator[Resource]:
        return (resource for resource in self.everything() if resource.mode == "managed")


class Values(Struct):
    root_module: Module = msgspec.field(default_factory=Module)
    outputs: Raw = NULL


class PriorState(Struct):
    values: Values = msgspec.field(default_factory=Values)


class Change(Struct, gc=False):
    actions: list[str]
    before: Raw = NULL
    after: Raw = NULL
    after_unknown: Raw = NULL
    before_sensitive: Raw = NULL
    after_sensitive: Raw = NULL
    importing: Raw = NULL


class ResourceChange(Struct, gc=False):
    address: str
    type: str
    change: Change
    mode: str = "managed"
    deposed: str | None = None
    previous_address: str | None = None
    action_reason: str | None = None


class Plan(Struct):
    format_version: str | None = None
    errored: bool = False
    prior_state: PriorState | None = None  # Already refreshed, moved and imported into. Absent if empty.
    planned_values: Values | None = None
    resource_drift: list[ResourceChange] = []
    resource_changes: list[ResourceChange] | None = None
    output_changes: dict[str, Change] = {}
    variables: Raw = NULL
    configuration: Raw = NULL
    # Of the files that are taken for a plan.
    lineage: Raw = NULL
    encrypted_data: Raw = NULL


class _NoPlan(UserError):
    pass


def read_plan(source: str) -> Plan:
    try:
        return parse_plan(_bytes_from(source))
    except (_NoPlan, OSError) as error:
        cause = f"{error.strerror}. {_HOW}" if isinstance(error, OSError) else error
        raise UserError(f"Can't use {'stdin' if source == '-' else source} as a plan: {cause}") from None


def _bytes_from(source: str) -> bytes:
    if source == "-" and sys.stdin.isatty():
        raise _NoPlan("nothing is piped in. Put `terraform show -json tfplan |` before this command.")
    if source == "-" or Path(source).stat().st_size <= SIZE_LIMIT:
        with nullcontext(sys.stdin.buffer) if source == "-" else Path(source).open("rb") as file:
            if len(data := file.read(SIZE_LIMIT + 1)) <= SIZE_LIMIT:  # A pipe has no size to ask for.
                return data
    raise _NoPlan("it is over the limit of 1 GB.")


def parse_plan(data: bytes) -> Plan:
    if data.startswith(b"PK\x03\x04"):
        raise _NoPlan(
            "it is a binary plan file. Convert it with `terraform show -json PLANFILE > plan.json`."
        )
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise _NoPlan(f"it is not {error.encoding.upper()} text, from byte {error.start}. {_HOW}") from None
    if not text or text.isspace():
        raise _NoPlan(f"it is empty, so `terraform show` may have failed. {_HOW}")
    if _STREAM.match(text):
        raise _NoPlan(f"it is the log that `terraform plan -json` prints. {_HOW}")
    if text.startswith("[command]"):
        raise _NoPlan(
            "setup-terraform's wrapper added its own lines. "
            "Use version 3 or later of that action, or set `terraform_wrapper: false`."
        )
    try:
        plan = msgspec.json.decode(text, type=Plan)
    except msgspec.ValidationError as error:
        raise _NoPlan(f"it is not laid out as one ({error}). {_HOW}") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise _NoPlan(f"it is not valid JSON ({error}). {_HOW}") from None
    return _usable(plan)


def _usable(plan: Plan) -> Plan:
    if plan.encrypted_data != NULL:
        raise _NoPlan("it is an encrypted plan file or state. Run `tofu show -json PLANFILE > plan.json`.")
    if plan.lineage != NULL:
        raise _NoPlan(f"it is a state. {_HOW}")
    if plan.format_version is None:
        raise _NoPlan(f"it is JSON, but not from `terraform show -json`. {_HOW}")
    if plan.format_version.partition(".")[0] not in ("0", "1"):
        raise _NoPlan("its format is newer than this tfstate-guard knows. Upgrade tfstate-guard.")
    if plan.planned_values is None and plan.resource_changes is None:
        raise _NoPlan(f"it shows a state, as `terraform show -json` does without a plan file. {_HOW}")
    if plan.errored:
        raise _NoPlan("planning failed, so it can't be applied. Fix the error, and plan again.")
    return plan
