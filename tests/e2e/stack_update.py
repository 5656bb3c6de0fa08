"""A stack's update as CloudFormation makes it. moto would replace most resources, or leave them."""

import json

from moto.cloudformation.exceptions import ValidationError
from moto.cloudformation.models import CloudFormationBackend
from moto.cloudformation.parsing import clean_json

from tfstate_guard.aws import Clients

# What CloudFormation changes with no interruption, by its reference. Any other change fails the deployment.
_IN_PLACE = {
    "AWS::Lambda::Function": {"Code", "Environment"},
    "AWS::IAM::Policy": {"PolicyDocument"},
    "AWS::IAM::ManagedPolicy": {"PolicyDocument"},
    "AWS::IAM::Role": {"ManagedPolicyArns"},
    "AWS::SSM::Parameter": {"Value"},
    "AWS::CDK::Metadata": {"Analytics"},
}


class _ChangeSetNotFound(ValidationError):
    code = "ChangeSetNotFound"


def let_change_sets_be_deleted(monkeypatch):
    """The CDK CLI gives all one name, and waits for the last to be gone. moto mixes up their stacks."""
    describe = CloudFormationBackend.describe_change_set

    def delete_all(backend, change_set_name):
        for arn, each in list(backend.change_sets.items()):
            if change_set_name in (arn, each.change_set_name):
                del backend.change_sets[arn]

    def describe_or_refuse(backend, change_set_name):
        try:
            return describe(backend, change_set_name)
        except ValidationError:
            raise _ChangeSetNotFound(change_set_name) from None

    monkeypatch.setattr(CloudFormationBackend, "delete_change_set", delete_all)
    monkeypatch.setattr(CloudFormationBackend, "describe_change_set", describe_or_refuse)


def update_in_place(resources, template):
    """`resources` is moto's map of the stack."""
    old, new = resources._resource_json_map, template["Resources"]
    assert not old.keys() - new.keys(), f"These would be deleted: {old.keys() - new.keys()}"
    resources._template, resources._resource_json_map = template, new
    for name in new.keys() - old.keys():
        resources[name]  # That makes it.
    for name, resource in old.items():
        was, now, kind = resource.get("Properties", {}), new[name].get("Properties", {}), new[name]["Type"]
        changed = {field for field in was.keys() | now.keys() if was.get(field) != now.get(field)}
        assert changed <= _IN_PLACE.get(kind, set()), f"{name} may be replaced, for {changed}"
        if changed and kind != "AWS::CDK::Metadata":
            _update(Clients(), kind, resources[name], clean_json(now, resources))


def _update(aws, kind, resource, given):
    match kind:
        case "AWS::Lambda::Function":
            name = {"FunctionName": resource.function_name}
            if "S3Key" in given["Code"]:
                aws("lambda").update_function_code(**name, **given["Code"])
                aws("lambda").update_function_configuration(**name, Environment=given["Environment"])
        case "AWS::IAM::Policy":
            (role,), text = given["Roles"], json.dumps(given["PolicyDocument"])
            aws("iam").put_role_policy(RoleName=role, PolicyName=given["PolicyName"], PolicyDocument=text)
        case "AWS::IAM::ManagedPolicy":
            text = json.dumps(given["PolicyDocument"])
            aws("iam").create_policy_version(PolicyArn=resource.arn, PolicyDocument=text, SetAsDefault=True)
        case "AWS::IAM::Role":
            for arn in given["ManagedPolicyArns"]:
                aws("iam").attach_role_policy(RoleName=resource.name, PolicyArn=arn)
        case "AWS::SSM::Parameter":
            aws("ssm").put_parameter(Name=given["Name"], Value=given["Value"], Type="String", Overwrite=True)
