"""Answers to cdk-nag, which also hold in the app of someone who imports the construct."""

from collections.abc import Iterable
from typing import Any

from aws_cdk import Acknowledgment, Stack, Validations
from constructs import Construct


def acknowledge(scope: Construct, rule: str, reason: str) -> None:
    Validations.of(scope).acknowledge(Acknowledgment(id=rule, reason=reason))


def acknowledge_wildcards(scope: Construct, resources: Iterable[str], reason: str) -> None:
    """Accept just these resources, so that any other wildcard is still reported."""
    for resource in resources:
        spelt = _spell(Stack.of(scope).resolve(resource))
        acknowledge(scope, f"AwsSolutions-IAM5[Resource::{spelt}]", reason)


def acknowledge_probes(scope: Construct, statements: Iterable[dict[str, Any]]) -> None:
    probed = [arn for statement in statements for arn in statement["Resource"]]
    acknowledge_wildcards(scope, probed, "A state can name any object. A probe asks only if it exists.")


def _spell(value: Any) -> str:
    """A CloudFormation expression, as cdk-nag writes it in a finding."""
    match value:
        case {"Fn::Join": [separator, parts]}:
            return str(separator).join(map(_spell, parts))
        case {"Ref": name}:
            return f"<{name}>"
        case {"Fn::GetAtt": [name, attribute]}:
            return f"<{name}.{attribute}>"
        case {"Fn::ImportValue": name}:
            return _spell(name)
    return str(value)
