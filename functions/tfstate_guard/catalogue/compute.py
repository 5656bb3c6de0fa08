"""Instances, containers and functions."""

from dataclasses import replace

from tfstate_guard.catalogue.checks import STATEMENT
from tfstate_guard.catalogue.entry import (
    DELETED,
    NOT_FOUND,
    Batch,
    Entries,
    Lookup,
    find,
    get,
    kept,
    kind,
    parent,
    using,
)
from tfstate_guard.catalogue.network import ec2

_ECS_FAILURES = "failures[?reason != 'MISSING']"

_VOLUME = ec2("DescribeVolumes", "volume-id", "Volumes", "VolumeId", dead={"State": DELETED})
_IMAGE = ec2("DescribeImages", "image-id", "Images", "ImageId", dead={"State": "deregistered"})
_IMAGE = replace(_IMAGE, params={**_IMAGE.params, "IncludeDisabled": True, "IncludeDeprecated": True})
_KEY_PAIR = ec2("DescribeKeyPairs", "key-name", "KeyPairs", "KeyName", same={"KeyPairId": "{key_pair_id}"})
_SCALING_GROUP = find(
    "autoscaling:DescribeAutoScalingGroups",
    "AutoScalingGroups",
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
_EKS_CLUSTER = find("eks:ListClusters", "clusters", "@")
# Every call that describes a function shows its environment.
_FUNCTION = get(
    "lambda:ListTags",
    {"Resource": "arn:{@partition}:lambda:{@region}:{@account}:function:{function_name|function}"},
    not_found=NOT_FOUND,
)
_PERMISSION = get(
    "lambda:GetPolicy",
    {"FunctionName": "{function_name}"},
    "Policy",
    not_found=NOT_FOUND,
    check=STATEMENT,
)
_ECS_CLUSTER = find(
    "ecs:DescribeClusters",
    "clusters",
    {"clusterName": "{name}"},
    {"clusters": Batch("{name}", 100)},
    dead={"status": ("INACTIVE", "DEPROVISIONING")},
    doubt=_ECS_FAILURES,
)
_SCALABLE = find(
    "application-autoscaling:DescribeScalableTargets",
    "ScalableTargets",
    {"ResourceId": "{resource_id}", "ScalableDimension": "{scalable_dimension}"},
    {"ServiceNamespace": "{service_namespace}"},
)
_SCALABLE_ID = "{service_namespace}/{resource_id}/{scalable_dimension}"


def _of_repository(name: str) -> Lookup:
    missing = ("RepositoryNotFoundException", f"{name}NotFoundException")
    return get(f"ecr:Get{name}", {"repositoryName": "{repository}"}, not_found=missing)


TYPES: Entries = {
    "aws_ami": _IMAGE,
    "aws_ami_copy": kind(_IMAGE, import_id=()),
    "aws_ami_from_instance": kind(_IMAGE, import_id=()),
    "aws_appautoscaling_policy": kind(parent(_SCALABLE), import_id=f"{_SCALABLE_ID}/{{name}}"),
    "aws_appautoscaling_scheduled_action": kind(parent(_SCALABLE), import_id=()),
    "aws_appautoscaling_target": kind(_SCALABLE, import_id=_SCALABLE_ID),
    "aws_autoscaling_group": _SCALING_GROUP,
    "aws_autoscaling_lifecycle_hook": kind(_IN_SCALING_GROUP, import_id="{autoscaling_group_name}/{name}"),
    "aws_autoscaling_policy": kind(_IN_SCALING_GROUP, import_id="{autoscaling_group_name}/{name}"),
    "aws_autoscaling_schedule": kind(
        _IN_SCALING_GROUP, import_id="{autoscaling_group_name}/{scheduled_action_name}"
    ),
    "aws_autoscaling_traffic_source_attachment": kind(_IN_SCALING_GROUP, import_id=()),
    "aws_ebs_volume": _VOLUME,
    "aws_ec2_tag": find(
        "ec2:DescribeTags",
        "Tags",
        {"ResourceId": "{resource_id}", "Key": "{key}"},
        {"Filters": [{"Name": "resource-id", "Values": Batch("{resource_id}", 200)}]},
    ),
    "aws_ecr_lifecycle_policy": kind(_of_repository("LifecyclePolicy"), account="{registry_id|account?}"),
    "aws_ecr_registry_scanning_configuration": kept(),  # A destroy only resets it.
    "aws_ecr_repository": _REPOSITORY,
    "aws_ecr_repository_policy": kind(_of_repository("RepositoryPolicy"), account="{registry_id|account?}"),
    "aws_ecs_cluster": kind(_ECS_CLUSTER, import_id="{name}"),
    "aws_ecs_cluster_capacity_providers": parent(_ECS_CLUSTER, name="{cluster_name|last}"),
    "aws_ecs_service": kind(
        find(
            "ecs:DescribeServices",
            "services",
            {"serviceName": "{name}"},
            {"cluster": "{cluster}", "services": Batch("{name}", 10)},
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
            "taskDefinitionArns",
            {"@": "{arn}"},
            {"familyPrefix": "{family}", "status": "ACTIVE"},
        ),
        import_id="{arn}",
    ),
    "aws_eks_access_entry": kind(
        find(
            "eks:ListAccessEntries",
            "accessEntries",
            {"@": "{principal_arn}"},
            {"clusterName": "{cluster_name}"},
            not_found=NOT_FOUND,
        ),
        arn="access_entry_arn",
    ),
    "aws_eks_access_policy_association": parent(_EKS_CLUSTER, id="{cluster_name}"),
    "aws_eks_addon": find(
        "eks:ListAddons",
        "addons",
        {"@": "{addon_name}"},
        {"clusterName": "{cluster_name}"},
        not_found=NOT_FOUND,
    ),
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
        "DescribeInstances",
        "instance-id",
        "Reservations[].Instances[]",
        "InstanceId",
        dead={"State.Name": ("terminated", "shutting-down")},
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
    "aws_lambda_function_event_invoke_config": parent(_FUNCTION),
    "aws_lambda_function_recursion_config": kept(import_id="{function_name}"),  # A destroy only resets it.
    "aws_lambda_function_url": kind(parent(_FUNCTION), arn="function_arn"),
    "aws_lambda_permission": kind(
        replace(_PERMISSION, params={**_PERMISSION.params, "Qualifier": "{qualifier}"}),
        _PERMISSION,
        arn="function_name",
        import_id=(
            "{function_name|function}:{qualifier}/{statement_id}",
            "{function_name|function}/{statement_id}",
        ),
    ),
    "aws_lambda_provisioned_concurrency_config": parent(_FUNCTION),
    "aws_launch_template": find("ec2:DescribeLaunchTemplates", "LaunchTemplates", "LaunchTemplateId"),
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
