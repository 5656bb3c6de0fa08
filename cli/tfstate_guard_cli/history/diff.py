"""`tfstate-guard diff`."""

import json
from pathlib import Path
from typing import Any

import typer
from botocore.exceptions import BotoCoreError, ClientError

from tfstate_guard.errors import UserError
from tfstate_guard.state.diff import Diff, diff, with_new_types
from tfstate_guard.state.model import (
    Absent,
    Content,
    Encrypted,
    NotAState,
    StateObject,
    Unreadable,
    secrets_of,
)
from tfstate_guard.state.read import SIZE_LIMIT, TOO_LARGE, read_state
from tfstate_guard.state.snapshot import NOTHING, Snapshot
from tfstate_guard.state.summary import summary_of
from tfstate_guard.state.values import LostValue, lost_values
from tfstate_guard.text import counted, value_line
from tfstate_guard_cli.common.address import SCHEME, Address, parse_address
from tfstate_guard_cli.common.terminal import as_text, print_json


def show_diff(old: str, new: str, *, as_json: bool) -> None:
    before, after = _load("old", old), _load("new", new)
    secrets = secrets_of(before.content, after.content)
    changes = diff(*([found.knowing(secrets) for found in side.objects] for side in (before, after)))
    changes = with_new_types(changes, before.content, after.content)
    values = lost_values(before.content, after.content, changes)
    if as_json:
        print_json(_for_programs(before, after, changes) | {"values_lost": values})
    else:
        sides = f"old: {old} ({_summary(before)})", f"new: {new} ({_summary(after)})"
        typer.echo(as_text([*sides, *_for_people(before, after, changes, values)]))


def _load(role: str, source: str) -> Snapshot:
    try:
        content = _from_s3(parse_address(source)) if source.startswith(SCHEME) else _from_file(Path(source))
    except (BotoCoreError, ClientError) as error:
        content = Unreadable(str(error))
    except OSError as error:
        content = Unreadable(error.strerror or str(error))
    if isinstance(content, Encrypted):
        content = Unreadable("it is encrypted. `tofu state pull` gives a copy that can be compared")
    if isinstance(content, NotAState | Unreadable):
        raise UserError(f"Can't read the {role} state, {source}: {content.cause}")
    return Snapshot(NOTHING.version, content)


def _from_file(path: Path) -> Content:
    if path.stat().st_size > SIZE_LIMIT:
        return TOO_LARGE
    with path.open("rb") as file:
        data = file.read(SIZE_LIMIT + 1)  # A pipe has no size to ask for.
    if len(data) > SIZE_LIMIT:
        return TOO_LARGE
    try:
        return read_state(data.decode(json.detect_encoding(data)).encode())
    except UnicodeDecodeError as error:
        return NotAState(f"it is not {error.encoding.upper()} text, from byte {error.start}")


def _from_s3(address: Address) -> Content:
    from tfstate_guard.aws import Clients  # Two files need no boto3, which is slow to import.

    s3 = Clients()("s3")
    where = {"Bucket": address.bucket, "Key": address.key}
    if address.version:
        where["VersionId"] = address.version
    try:
        if s3.head_object(**where)["ContentLength"] > SIZE_LIMIT:
            return TOO_LARGE
    except ClientError as error:
        # Any other failure is left to the GET, whose answer has a body that names the cause.
        if error.response["ResponseMetadata"]["HTTPHeaders"].get("x-amz-delete-marker") == "true":
            return Absent.DELETED
    return read_state(s3.get_object(**where)["Body"].read())


def _for_programs(before: Snapshot, after: Snapshot, changes: Diff) -> dict[str, Any]:
    def side(of: Snapshot) -> dict[str, Any]:
        absent = {"absent": _absence(of)} if isinstance(of.content, Absent) else {}
        return {"objects": len(of.objects), **absent}

    def identifiers(found: StateObject) -> dict[str, str | None]:
        return {"deposed": found.deposed, "type": found.type, "id": found.shown_id}

    return {
        "before": side(before),
        "after": side(after),
        "departed": [{"address": o.address, **identifiers(o)} for o in changes.departed],
        "arrived": [{"address": o.address, **identifiers(o)} for o in changes.arrived],
        "moved": [{"from": was.address, "to": now.address, **identifiers(now)} for was, now in changes.moved],
    }


def _for_people(before: Snapshot, after: Snapshot, changes: Diff, values: list[LostValue]) -> list[str]:
    unrelated = len({before.lineage, after.lineage} - {None}) == 2
    lines = ["The lineages differ, so neither state descends from the other."] if unrelated else []
    listed = [
        *(f"  - {_named(o)}" for o in changes.departed),
        *(f"  + {_named(o)}" for o in changes.arrived),
        *(f"  > {was.address} -> {_named(now)}" for was, now in changes.moved),
        *(f"  ~ {value_line(lost.kind, lost.address, lost.path)}" for lost in values),
    ]
    total = f"{len(changes.departed)} removed, {len(changes.arrived)} added, {len(changes.moved)} moved."
    total += f" {counted(len(values), 'value')} lost." if values else ""
    return [*lines, "", *listed, "", total] if listed else [*lines, "", total]


def _summary(side: Snapshot) -> str:
    note = _absence(side) if isinstance(side.content, Absent) else f"serial {side.serial}"
    return f"{counted(len(side.objects), 'object')}, {note}"


def _absence(side: Snapshot) -> str:
    return summary_of(side).content.replace("-", " ")


def _named(found: StateObject) -> str:
    deposed = f" (deposed {found.deposed})" if found.deposed else " (tainted)" if found.tainted else ""
    return f"{found.address}{deposed}" + (f"  {found.shown_id}" if found.shown_id else "")
