"""The stack that guards a bucket now."""

import json
from dataclasses import dataclass
from typing import Any

from tfstate_guard.aws import Clients, ignoring
from tfstate_guard.errors import UserError
from tfstate_guard_cli.common.connect import find_guard
from tfstate_guard_deploy.options import SETTINGS_METADATA, stack_name


@dataclass(frozen=True)
class Stack:
    id: str
    name: str
    outputs: dict[str, str]
    settings: dict[str, Any]


def find_stack(aws: Clients, bucket: str) -> Stack | None:
    """Refuses if the bucket's guard is not this command's to change, or is changing now."""
    cloudformation, name, found = aws("cloudformation"), stack_name(bucket), None
    guard = find_guard(aws, bucket, to_replace=True)
    if guard and guard.settings.terraform:
        raise UserError(
            f"Terraform owns the guard of {bucket}. Change or remove its module block, and apply. "
            "To upgrade it, first run: tfstate-guard module DIR"
        )
    with ignoring("ValidationError"):  # There is no such stack.
        (found,) = cloudformation.describe_stacks(StackName=name)["Stacks"]
    if found is None:
        if guard:
            raise UserError(
                f"The guard of {bucket} is part of another stack than {name}. Change it in that stack's app."
            )
        return None
    if (status := found["StackStatus"]) == "REVIEW_IN_PROGRESS":  # A first change set that never ran.
        return None
    if status.endswith("_IN_PROGRESS"):
        raise UserError(f"The stack {name} is busy ({status}). Try again when it has finished.")
    template = cloudformation.get_template(StackName=name)["TemplateBody"]  # Text, if it is YAML.
    metadata = template.get("Metadata", {}) if isinstance(template, dict) else {}
    if SETTINGS_METADATA not in metadata:
        raise UserError(f"The stack {name} comes from another app. Change it there.")
    outputs = {output["OutputKey"]: output["OutputValue"] for output in found.get("Outputs", [])}
    return Stack(found["StackId"], name, outputs, json.loads(metadata[SETTINGS_METADATA]))
