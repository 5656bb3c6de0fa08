"""Which of a role's policies holds which of the probes' grants. A new grant never moves an earlier one."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar

from tfstate_guard.probes.policy import Grant, added_grants, first_grants, iam_statements
from tfstate_guard_deploy.options import compact_json

# IAM allows a managed policy 6,144 characters, and a role's inline ones 10,240 in all, blanks not counted.
MANAGED_CHARACTERS, _INLINE_CHARACTERS = 6000, 10000
_LONGEST_PARTITION = "aws-us-gov"

_T = TypeVar("_T")
Statements = list[dict[str, Any]]


def first_statements(partition: str) -> Statements:
    """For a guard's first managed policies, which those for `accounts` follow."""
    return iam_statements(partition, first_grants())


def added_policies(partition: str) -> list[Statements]:
    """For a guard's last managed policies."""
    return _filled(partition, added_grants(), MANAGED_CHARACTERS)


def probe_role_policies(partition: str) -> list[Statements]:
    """An inline policy, and then managed ones for what it has no room for."""
    return _filled(partition, first_grants() + added_grants(), _INLINE_CHARACTERS)


def _filled(partition: str, grants: Iterable[Grant], room: int) -> list[Statements]:
    policies = packed(grants, partial(iam_statements, _LONGEST_PARTITION), room)
    return [iam_statements(partition, policy) for policy in policies]


def packed(
    parts: Iterable[_T], as_policy: Callable[[list[_T]], object] = list, room: int = MANAGED_CHARACTERS
) -> list[list[_T]]:
    """In order, into as few policies as hold them. The first has `room`, and the rest are managed ones."""
    policies: list[list[_T]] = [[]]
    for part in parts:
        if len(compact_json(as_policy([*policies[-1], part]))) > room:
            policies.append([])
            room = MANAGED_CHARACTERS
        policies[-1].append(part)
    return policies
