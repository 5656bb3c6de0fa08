"""The permissions that the probes need, derived from the catalogue."""

from collections import defaultdict
from typing import Any

from tfstate_guard.catalogue.known import CATALOGUE


def iam_statements(partition: str) -> list[dict[str, Any]]:
    """IAM policy statements, as JSON. `partition` may be a CDK token."""
    resources_of: dict[str, set[str]] = defaultdict(set)
    for kind in CATALOGUE.values():
        for lookup in kind.calls:
            resources_of[lookup.action].add(lookup.iam_resource.replace("{@partition}", partition))
    actions_on: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for action, resources in sorted(resources_of.items()):
        actions_on[tuple(sorted(resources))].append(action)
    return [
        {"Effect": "Allow", "Action": actions, "Resource": list(resources)}
        for resources, actions in sorted(actions_on.items())
    ]
