"""From an apply's messages to its journal's steps, with no id that could be a secret. Pure."""

import re
from collections.abc import Iterator
from functools import reduce
from typing import Any

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from tfstate_guard.ledger.journals import CREATED, DELETED, FAILED, STARTED, Step
from tfstate_guard.probes.imports import import_id
from tfstate_guard.state.address import as_stored
from tfstate_guard.state.model import Details, StateObject
from tfstate_guard.state.secrets import Secrets, Values, reveals
from tfstate_guard.state.sensitive import leaves
from tfstate_guard.text import clipped
from tfstate_guard_cli.common.plans.plan_file import Plan, ResourceChange
from tfstate_guard_cli.common.plans.secrets import secrets_in, true_paths
from tfstate_guard_cli.run.messages import COMPLETE, ERRORED, START, Message

_CHOSEN_BY_AWS = re.compile(r"[a-z]+(-[a-z]+)?-([0-9a-f]{17}|[0-9a-f]{8})")
_ARN_UP_TO_NAMES = re.compile(r"arn:(?:[^:]*:){4}(?:[a-zA-Z-]+[:/])?")


def planned_creates(plan: Plan) -> dict[str, ResourceChange]:
    changes = (each for each in plan.resource_changes or () if each.mode == "managed")
    return {as_stored(each.address): each for each in changes if "create" in each.change.actions}


class Creates:
    def __init__(self, plan: Plan, of_state: Secrets) -> None:
        self.planned, self._names = planned_creates(plan), Values()
        self._secrets = of_state | secrets_in(plan) | Secrets(lambda: self._names)
        self._in_flight = set[str]()

    def steps(self, message: Message) -> Iterator[Step]:
        hook = message.hook
        if message.type not in (START, COMPLETE, ERRORED) or not (planned := self.planned.get(hook.address)):
            return
        address, kind = clipped(hook.address), clipped(planned.type)
        # While a deposed object is deleted beside it, a create's end can be reported as the delete's.
        is_create = hook.action == "create" or (hook.id is not None and message.type == COMPLETE)
        if message.type == START and is_create:
            self._in_flight.add(hook.address)
            yield Step(STARTED, address, kind)
        elif is_create and hook.address in self._in_flight:
            self._in_flight.remove(hook.address)
            identifiers = self._identifiers(planned, hook.id) if message.type == COMPLETE else ()
            yield Step(CREATED if message.type == COMPLETE else FAILED, address, kind, *identifiers)
        elif message.type == COMPLETE and hook.action == "delete":
            yield Step(DELETED, address, kind)

    def _identifiers(self, planned: ResourceChange, id: str | None) -> tuple[str | None, str | None]:
        change = planned.change
        after, marks, unknown = map(
            msgspec.json.decode, (change.after, change.after_sensitive, change.after_unknown)
        )
        marked = list(true_paths(marks))
        secrets = {str(value) for value in leaves([reduce(_member, path, after) for path in marked])}
        # Whether some of a sensitive value is known only after the apply.
        unseen = any(a[: len(b)] == b[: len(a)] for a in true_paths(unknown) for b in marked)
        found = StateObject(planned.address, None, planned.type, id, None, "", False, 0, self._secrets)
        if id and found.plain_id:
            known = {part for leaf in leaves(after) for part in _parts(str(leaf))}
            unexplained = set() if _CHOSEN_BY_AWS.fullmatch(id) else set(_names_in(id)) - known
            if reveals(id, secrets) or (unexplained and unseen):
                # No mark follows a name through an id, into the ids of the objects that are made later.
                shown = {name for name in _names_in(id) if reveals(name, secrets)}
                self._names.add((id, *shown, *unexplained))
        id = found.shown_id
        arn = {"arn": id} if id and id.startswith("arn:") else {}
        details = Details(Raw(msgspec.json.encode(arn | (after if isinstance(after, dict) else {}))))
        by_import = import_id(replace(found, id=id), details)
        return clipped(id), None if reveals(by_import or "", secrets) else clipped(by_import)


def _member(value: Any, key: Any) -> Any:
    members = dict(enumerate(value)) if isinstance(value, list) else value
    return members.get(key) if isinstance(members, dict) else None


def _parts(text: str) -> list[str]:
    return [part for part in re.split("[/:]", text) if part]


def _names_in(id: str) -> list[str]:
    """The parts that a configuration can have chosen."""
    if start := _ARN_UP_TO_NAMES.match(id):
        return _parts(id[start.end() :])
    return _parts(id)[1::2] if id.startswith("projects/") else _parts(id)
