"""Instances, containers and functions."""

from dataclasses import replace
from typing import Any

from tfstate_guard.catalogue.checks import CAPACITY_PROVIDERS, STATEMENT
from tfstate_guard.catalogue.entry import (
    DELETED,
    NOT_FOUND,
    Batch,
    Entries,
    Lookup,
    Names,
    ResourceType,
    find,
    get,
    kept,
    kind,
    parent,
    using,
    within,
)
from tfstate_guard.catalogue.network import ec2, filtered

_ECS_FAILURES = "failures[?reason != 'MISSING']"

_VOLUME = ec2("Volume", dead={"State": DELETED})
_IMAGE = ec2("Image", dead={"State": "deregistered"})
_IMAGE = replace(_IMAGE, params={**_IMAGE.params, "IncludeDisabled": True, "IncludeDeprecated": True})
_KEY_PAIR = filtered("DescribeKeyPairs", "key-name", "KeyName", same={"KeyPairId": "{key_pair_id}"})
_SCALING_GROUP = find(
    "autoscaling:DescribeAutoScalingGroups",
    "AutoScalingGroupName",
    {"AutoScalingGroupNames": Batch("{id}", 50)},
    dead={"Status": "Delete in progress"},
    same={"AutoScalingGroupARN": "{arn}"},
    created="CreatedTime",
)
_IN_SCALING_GROUP = parent(_SCALING_GROUP, id="{autoscaling_group_name}")
_REPOSITORY = get(
    "ecr:DescribeRepositories",
    {"repositoryNames": ["{id}"]},
    "repositories[0]",
    not_found="RepositoryNotFoundException",
    created="createdAt",
)
# Describing a cluster that was registered from outside shows its activation code.
_EKS_CLUSTER = find("eks:ListClusters", "@", items="clusters")
# Every call that describes a function shows its environment.
_FUNCTION = get(
    "lambda:ListTags",
    {"Resource": "arn:{@partition}:lambda:{@region}:{@account}:function:{function_name|function}"},
    not_found=NOT_FOUND,
)
_ECS_CLUSTER = find(
    "ecs:DescribeClusters",
    {"clusterName": "{name}"},
    {"clusters": Batch("{name}", 100)},
    items="clusters",
    dead={"status": ("INACTIVE", "DEPROVISIONING")},
    doubt=_ECS_FAILURES,
)
_SCALABLE = find(
    "application-autoscaling:DescribeScalableTargets",
    {"ResourceId": "{resource_id}", "ScalableDimension": "{scalable_dimension}"},
    {"ServiceNamespace": "{service_namespace}"},
)
_SCALABLE_ID = "{service_namespace}/{resource_id}/{scalable_dimension}"


def _of_scalable(items: str, name: str, **options: Any) -> ResourceType:
    listing = find(
        f"application-autoscaling:Describe{items}",
        {**_SCALABLE.match, name: "{name}"},
        {**_SCALABLE.params, "ResourceId": "{resource_id}"},
        created="CreationTime",
    )
    return within(parent(_SCALABLE), listing, **options)


def _of_scaling_group(
    operation: str, items: str, match: dict[str, str], import_id: Names, **options: Any
) -> ResourceType:
    params = {"AutoScalingGroupName": "{autoscaling_group_name}"} | options.pop("params", {})
    missing = "ValidationError: not found"
    listing = find(f"autoscaling:{operation}", match, params, items=items, not_found=missing, **options)
    return within(_IN_SCALING_GROUP, listing, import_id=import_id)


def _of_function(name: str, **options: Any) -> list[Lookup]:
    """With its qualifier, and else without."""
    named = {"FunctionName": "{function_name}"}
    forms = (named | {"Qualifier": "{qualifier}"}, named)
    return [get(f"lambda:Get{name}", params, not_found=NOT_FOUND, **options) for params in forms]


def _in_cluster(operation: str, items: str, item: str) -> Lookup:
    return find(
        f"eks:{operation}", {"@": item}, {"clusterName": "{cluster_name}"}, items=items, not_found=NOT_FOUND
    )


def _of_repository(name: str) -> Lookup:
    missing = ("RepositoryNotFoundException", f"{name}NotFoundException")
    return get(f"ecr:Get{name}", {"repositoryName": "{repository}"}, not_found=missing)


TYPES: Entries = {
    "aws_ami": _IMAGE,
    "aws_ami_copy": kind(_IMAGE, import_id=()),
    "aws_ami_from_instance": kind(_IMAGE, import_id=()),
    "aws_appautoscaling_policy": _of_scalable(
        "ScalingPolicies", "PolicyName", import_id=f"{_SCALABLE_ID}/{{name}}"
    ),
    "aws_appautoscaling_scheduled_action": _of_scalable(
        "ScheduledActions", "ScheduledActionName", import_id=()
    ),
    "aws_appautoscaling_target": kind(_SCALABLE, import_id=_SCALABLE_ID),
    "aws_autoscaling_group": _SCALING_GROUP,
    # Describing hooks shows the metadata that they send.
    "aws_autoscaling_lifecycle_hook": kind(_IN_SCALING_GROUP, import_id="{autoscaling_group_name}/{name}"),
    "aws_autoscaling_policy": _of_scaling_group(
        "DescribePolicies",
        "ScalingPolicies",
        {"PolicyName": "{name}"},
        same={"PolicyARN": "{arn}"},
        import_id="{autoscaling_group_name}/{name}",
    ),
    "aws_autoscaling_schedule": _of_scaling_group(
        "DescribeScheduledActions",
        "ScheduledUpdateGroupActions",
        {"ScheduledActionName": "{scheduled_action_name}"},
        same={"ScheduledActionARN": "{arn}"},
        import_id="{autoscaling_group_name}/{scheduled_action_name}",
    ),
    "aws_autoscaling_traffic_source_attachment": _of_scaling_group(
        "DescribeTrafficSources",
        "TrafficSources",
        {"Identifier": "{traffic_source.0.identifier}"},
        params={"TrafficSourceType": "{traffic_source.0.type}"},
        dead={"State": ("Removing", "Removed")},
        next_page="NextToken",
        import_id=(),
    ),
    "aws_ebs_volume": _VOLUME,
    "aws_ec2_tag": find(
        "ec2:DescribeTags",
        {"ResourceId": "{resource_id}", "Key": "{key}"},
        {"Filters": [{"Name": "resource-id", "Values": Batch("{resource_id}", 200)}]},
    ),
    "aws_ecr_lifecycle_policy": kind(_of_repository("LifecyclePolicy"), account="{registry_id|account?}"),
    "aws_ecr_registry_policy": kind(
        get("ecr:GetRegistryPolicy", not_found="RegistryPolicyNotFoundException"),
        account="{registry_id|account?}",
    ),
    "aws_ecr_registry_scanning_configuration": kept(),  # A destroy only resets it.
    "aws_ecr_repository": _REPOSITORY,
    "aws_ecr_repository_policy": kind(_of_repository("RepositoryPolicy"), account="{registry_id|account?}"),
    "aws_ecs_cluster": kind(_ECS_CLUSTER, import_id="{name}"),
    "aws_ecs_cluster_capacity_providers": replace(
        using(_ECS_CLUSTER, name="{cluster_name|last}"), check=CAPACITY_PROVIDERS
    ),
    "aws_ecs_service": kind(
        find(
            "ecs:DescribeServices",
            {"serviceName": "{name}"},
            {"cluster": "{cluster}", "services": Batch("{name}", 10)},
            items="services",
            not_found="ClusterNotFoundException",
            dead={"status": ("INACTIVE", "DRAINING")},
            created="createdAt",
            doubt=_ECS_FAILURES,
        ),
        arn="id",
        import_id="{cluster|last}/{name}",
    ),
    "aws_ecs_task_definition": kind(
        # Describing one shows its containers' environment.
        find(
            "ecs:ListTaskDefinitions",
            {"@": "{arn}"},
            {"familyPrefix": "{family}", "status": "ACTIVE"},
            items="taskDefinitionArns",
        ),
        import_id="{arn}",
    ),
    "aws_eks_access_entry": kind(
        _in_cluster("ListAccessEntries", "accessEntries", "{principal_arn}"), arn="access_entry_arn"
    ),
    "aws_eks_access_policy_association": within(
        parent(_EKS_CLUSTER, id="{cluster_name}"),
        find(
            "eks:ListAssociatedAccessPolicies",
            {"policyArn": "{policy_arn}"},
            {"clusterName": "{cluster_name}", "principalArn": "{principal_arn}"},
            items="associatedAccessPolicies",
            not_found=NOT_FOUND,
            created="associatedAt",
        ),
    ),
    "aws_eks_addon": _in_cluster("ListAddons", "addons", "{addon_name}"),
    "aws_eks_cluster": _EKS_CLUSTER,
    "aws_eks_node_group": get(
        "eks:DescribeNodegroup",
        {"clusterName": "{cluster_name}", "nodegroupName": "{node_group_name}"},
        "nodegroup",
        not_found=NOT_FOUND,
        dead={"status": "DELETING"},
        same={"nodegroupArn": "{arn}"},
    ),
    "aws_instance": ec2(
        "Instance", items="Reservations[].Instances[]", dead={"State.Name": ("terminated", "shutting-down")}
    ),
    "aws_key_pair": _KEY_PAIR,
    "aws_lambda_alias": kind(
        get(
            "lambda:GetAlias",
            {"FunctionName": "{function_name}", "Name": "{name}"},
            not_found=NOT_FOUND,
        ),
        import_id="{function_name|function}/{name}",
    ),
    "aws_lambda_event_source_mapping": get(
        "lambda:GetEventSourceMapping", "UUID", not_found=NOT_FOUND, dead={"State": "Deleting"}
    ),
    "aws_lambda_function": _FUNCTION,
    "aws_lambda_function_event_invoke_config": within(
        parent(_FUNCTION), *_of_function("FunctionEventInvokeConfig")
    ),
    "aws_lambda_function_recursion_config": kept(import_id="{function_name}"),  # A destroy only resets it.
    "aws_lambda_function_url": within(
        parent(_FUNCTION),
        *_of_function("FunctionUrlConfig", same={"FunctionUrl": "{function_url}"}),
        arn="function_arn",
    ),
    "aws_lambda_permission": kind(
        *_of_function("Policy", items="Policy", check=STATEMENT),
        arn="function_name",
        import_id=(
            "{function_name|function}:{qualifier}/{statement_id}",
            "{function_name|function}/{statement_id}",
        ),
    ),
    "aws_lambda_provisioned_concurrency_config": within(
        parent(_FUNCTION),
        get(
            "lambda:GetProvisionedConcurrencyConfig",
            {"FunctionName": "{function_name}", "Qualifier": "{qualifier}"},
            not_found=(NOT_FOUND, "ProvisionedConcurrencyConfigNotFoundException"),
        ),
    ),
    "aws_launch_template": find("ec2:DescribeLaunchTemplates", "LaunchTemplateId"),
    "aws_volume_attachment": kind(
        replace(
            using(_VOLUME, id="{volume_id}"),
            items="Volumes[].Attachments[]",
            match={"VolumeId": "{volume_id}", "InstanceId": "{instance_id}", "Device": "{device_name}"},
            dead=("detached", "detaching"),
        ),
        import_id="{device_name}:{volume_id}:{instance_id}",
    ),
}
