"""The probe role, as plain CloudFormation. The construct and the CLI share it."""

from collections.abc import Sequence
from typing import Any

from tfstate_guard_deploy.probe_layout import probe_role_policies

# Probe roles, bucket policies and key policies recognise a guard by this, so it can never change.
GUARD_ROLE_PATH = "/tfstate-guard/"
DESCRIPTION = "Lets tfstate-guard ask whether an object still exists. It reads no data and changes nothing."
_PARTITION = "${AWS::Partition}"


def probe_role(guard_accounts: Sequence[str], name: str, partition: str) -> tuple[dict[str, Any], list[Any]]:
    """Its properties, and its managed policies. It has none while its inline one holds everything."""
    accounts = [f"arn:{partition}:iam::{account}" for account in guard_accounts]
    # IAM binds a role's ARN as principal to that very role, so a guard deployed anew would be shut out.
    trust = {
        "Effect": "Allow",
        "Action": "sts:AssumeRole",
        "Principal": {"AWS": [f"{account}:root" for account in accounts]},
        "Condition": {"ArnLike": {"aws:PrincipalArn": [f"{a}:role{GUARD_ROLE_PATH}*" for a in accounts]}},
    }
    trusting, inline, *managed = (
        {"Version": "2012-10-17", "Statement": each} for each in ([trust], *probe_role_policies(partition))
    )
    return {
        "RoleName": name,
        "Description": DESCRIPTION,
        "AssumeRolePolicyDocument": trusting,
        "Policies": [{"PolicyName": "probes", "PolicyDocument": inline}],
    }, managed


def probe_template(guard_accounts: Sequence[str], name: str) -> dict[str, Any]:
    """It has no assets or parameters, so a StackSet can take it to accounts that were never bootstrapped."""
    properties, managed = probe_role(guard_accounts, name, _PARTITION)
    resources = {"ProbeRole": {"Type": "AWS::IAM::Role", "Properties": _substituted(properties)}}
    for number, document in enumerate(managed, 1):
        attached = {"PolicyDocument": _substituted(document), "Roles": [{"Ref": "ProbeRole"}]}
        resources[f"Probes{number}"] = {"Type": "AWS::IAM::ManagedPolicy", "Properties": attached}
    return {
        "AWSTemplateFormatVersion": "2010-09-09",
        "Description": DESCRIPTION,
        "Resources": resources,
    }


def _substituted(value: object) -> object:
    match value:
        case dict():
            return {name: _substituted(item) for name, item in value.items()}
        case list():
            return [_substituted(item) for item in value]
        case str() if _PARTITION in value:
            return {"Fn::Sub": value}
    return value
