"""A plan's secrets, by the rules for a state's. It can mark what the state doesn't, or doesn't have yet."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import msgspec
from msgspec import Raw

from tfstate_guard.state.model import NULL, Details, Holder
from tfstate_guard.state.secret_values import SECRET_ATTRIBUTES, secret_values
from tfstate_guard.state.secrets import Secrets, Values
from tfstate_guard.state.values import attributes_of
from tfstate_guard_cli.common.plans.plan_file import Plan


def secrets_in(plan: Plan) -> Secrets:
    return Secrets(partial(_gather, plan))


def _gather(plan: Plan) -> Values:
    shown = [each for each in (plan.prior_state and plan.prior_state.values, plan.planned_values) if each]
    parts = [(r.type, r.values, r.sensitive_values) for each in shown for r in each.root_module.everything()]
    for entry in (*plan.resource_drift, *(plan.resource_changes or ())):
        change = entry.change
        parts.append((entry.type, change.before, change.before_sensitive))
        parts.append((entry.type, change.after, change.after_sensitive))
    holders, ids = [], []
    for kind, values, marks in (part for part in parts if part[1] != NULL):
        attributes = attributes_of(Details(values))
        id, arn = (text if isinstance(text := attributes.get(name), str) else None for name in ("id", "arn"))
        ids.append(id)
        # As a state writes them.
        paths = [[{"value": key} for key in path] for path in true_paths(msgspec.json.decode(marks))]
        if paths or kind in SECRET_ATTRIBUTES:
            details = Details(values, sensitive_paths=Raw(msgspec.json.encode(paths)))
            holders.append(Holder(kind, details, id, arn))
    return secret_values(holders, [each.outputs for each in shown], ids)


def true_paths(marks: Any, *start: str | int) -> Iterator[tuple[str | int, ...]]:
    """A plan marks what is sensitive, or unknown, by a `true` at its place in a tree of the same shape."""
    if marks is True:
        yield start
    elif isinstance(marks, dict | list):
        for key, mark in marks.items() if isinstance(marks, dict) else enumerate(marks):
            yield from true_paths(mark, *start, key)
