import io
import json
import zipfile

from tests.probes.recipes.book import child, fresh, recipe
from tests.probes.recipes.network import new_subnets, new_vpc
from tests.probes.states import ACCOUNT

TRUST = {"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": "lambda.amazonaws.com"}}
MACHINE = {"ImageId": "ami-12345678", "InstanceType": "t3.micro"}


def new_role(aws):
    trust = json.dumps({"Version": "2012-10-17", "Statement": [TRUST]})
    return aws("iam").create_role(RoleName=fresh(), AssumeRolePolicyDocument=trust)["Role"]["Arn"]


@recipe("aws_instance")
def instance(aws):
    made = aws("ec2").run_instances(**MACHINE, MinCount=1, MaxCount=1)["Instances"][0]["InstanceId"]
    yield {"id": made}
    aws("ec2").terminate_instances(InstanceIds=[made])


@recipe("aws_ami", "aws_ami_copy", "aws_ami_from_instance")
def image(aws):
    yield {
        "id": (made := aws("ec2").create_image(InstanceId=next(instance(aws))["id"], Name=fresh())["ImageId"])
    }
    aws("ec2").deregister_image(ImageId=made)


@recipe("aws_ebs_volume")
def volume(aws):
    yield {"id": (made := aws("ec2").create_volume(AvailabilityZone="us-east-1a", Size=1)["VolumeId"])}
    aws("ec2").delete_volume(VolumeId=made)


@recipe("aws_volume_attachment")
def volume_attachment(aws):
    params = {
        "VolumeId": next(volume(aws))["id"],
        "InstanceId": next(instance(aws))["id"],
        "Device": "/dev/sdh",
    }
    aws("ec2").attach_volume(**params)
    yield {
        "id": "vai-1",
        "volume_id": params["VolumeId"],
        "instance_id": params["InstanceId"],
        "device_name": "/dev/sdh",
    }
    aws("ec2").detach_volume(**params)
    aws("ec2").attach_volume(**params | {"Device": "/dev/sdi"})  # Its successor.


@recipe("aws_ec2_tag")
def tag(aws):
    params = {"Resources": [vpc := new_vpc(aws)], "Tags": [{"Key": "k", "Value": "v"}]}
    aws("ec2").create_tags(**params)
    yield {"id": f"{vpc},k", "resource_id": vpc, "key": "k"}
    aws("ec2").delete_tags(**params)


@recipe("aws_key_pair")
def key_pair(aws):
    made = aws("ec2").create_key_pair(KeyName=fresh(), KeyType="ed25519")
    yield {"id": made["KeyName"], "key_pair_id": made["KeyPairId"]}
    aws("ec2").delete_key_pair(KeyName=made["KeyName"])


@recipe("aws_launch_template")
def launch_template(aws):
    made = aws("ec2").create_launch_template(LaunchTemplateName=fresh(), LaunchTemplateData=MACHINE)
    yield {"id": made["LaunchTemplate"]["LaunchTemplateId"]}
    aws("ec2").delete_launch_template(LaunchTemplateId=made["LaunchTemplate"]["LaunchTemplateId"])


@recipe("aws_autoscaling_group")
def scaling_group(aws):
    aws("autoscaling").create_auto_scaling_group(
        AutoScalingGroupName=(name := fresh()),
        MinSize=0,
        MaxSize=0,
        AvailabilityZones=["us-east-1a"],
        LaunchTemplate={"LaunchTemplateId": next(launch_template(aws))["id"]},
    )
    yield {"id": name}
    aws("autoscaling").delete_auto_scaling_group(AutoScalingGroupName=name)


child(scaling_group, "aws_autoscaling_lifecycle_hook", autoscaling_group_name="{id}")


@recipe("aws_autoscaling_policy")
def scaling_policy(aws):
    params = {"AutoScalingGroupName": (group := next(scaling_group(aws))["id"]), "PolicyName": "up"}
    step = {"AdjustmentType": "ChangeInCapacity", "ScalingAdjustment": 1}
    aws("autoscaling").put_scaling_policy(**params | {"PolicyName": "other"}, **step)
    aws("autoscaling").put_scaling_policy(**params, **step)
    made = aws("autoscaling").describe_policies(AutoScalingGroupName=group, PolicyNames=["up"])
    arn = made["ScalingPolicies"][0]["PolicyARN"]
    yield {"id": "up", "name": "up", "autoscaling_group_name": group, "arn": arn}
    aws("autoscaling").delete_policy(**params)


@recipe("aws_autoscaling_schedule")
def scaling_schedule(aws):
    params = {
        "AutoScalingGroupName": (group := next(scaling_group(aws))["id"]),
        "ScheduledActionName": "night",
    }
    aws("autoscaling").put_scheduled_update_group_action(**params, Recurrence="0 0 * * *", MinSize=0)
    yield {"id": "night", "scheduled_action_name": "night", "autoscaling_group_name": group}
    aws("autoscaling").delete_scheduled_action(**params)


@recipe("aws_ecr_registry_policy")
def registry_policy(aws):
    statement = {"Effect": "Allow", "Principal": "*", "Action": ["ecr:ReplicateImage"], "Resource": "*"}
    aws("ecr").put_registry_policy(policyText=json.dumps({"Version": "2012-10-17", "Statement": [statement]}))
    yield {"id": ACCOUNT, "registry_id": ACCOUNT}
    aws("ecr").delete_registry_policy()


@recipe("aws_ecr_repository")
def repository(aws):
    aws("ecr").create_repository(repositoryName=(name := fresh()))
    yield {"id": name}
    aws("ecr").delete_repository(repositoryName=name)


@recipe("aws_ecr_lifecycle_policy")
def lifecycle_policy(aws):
    selection = {"tagStatus": "any", "countType": "imageCountMoreThan", "countNumber": 1}
    policy = json.dumps(
        {"rules": [{"rulePriority": 1, "selection": selection, "action": {"type": "expire"}}]}
    )
    aws("ecr").put_lifecycle_policy(
        repositoryName=(name := next(repository(aws))["id"]), lifecyclePolicyText=policy
    )
    yield {"id": name, "repository": name}
    aws("ecr").delete_lifecycle_policy(repositoryName=name)


@recipe("aws_ecr_repository_policy")
def repository_policy(aws):
    policy = json.dumps({"Version": "2012-10-17", "Statement": [TRUST | {"Action": "ecr:ListImages"}]})
    aws("ecr").set_repository_policy(repositoryName=(name := next(repository(aws))["id"]), policyText=policy)
    yield {"id": name, "repository": name}
    aws("ecr").delete_repository_policy(repositoryName=name)


@recipe("aws_appautoscaling_target")
def scalable_target(aws):
    service, dimension, table = "dynamodb", "dynamodb:table:ReadCapacityUnits", f"table/{fresh()}"
    params = {"ServiceNamespace": service, "ScalableDimension": dimension, "ResourceId": table}
    aws("application-autoscaling").register_scalable_target(**params, MinCapacity=1, MaxCapacity=2)
    yield {"id": table, "service_namespace": service, "scalable_dimension": dimension, "resource_id": table}
    aws("application-autoscaling").deregister_scalable_target(**params)


def _of_target(aws, what, named, **options):
    target, client = next(scalable_target(aws)), aws("application-autoscaling")
    params = {
        "ServiceNamespace": target["service_namespace"],
        "ScalableDimension": target["scalable_dimension"],
        "ResourceId": target["resource_id"],
    }
    for name in ("own", "other"):
        getattr(client, f"put_{what}")(**params, **{named: name}, **options)
    yield target | {"id": "own", "name": "own"}
    getattr(client, f"delete_{what}")(**params, **{named: "own"})


@recipe("aws_appautoscaling_policy")
def target_policy(aws):
    step = {"AdjustmentType": "ChangeInCapacity"}
    return _of_target(
        aws, "scaling_policy", "PolicyName", PolicyType="StepScaling", StepScalingPolicyConfiguration=step
    )


@recipe("aws_appautoscaling_scheduled_action")
def target_schedule(aws):
    return _of_target(
        aws,
        "scheduled_action",
        "ScheduledActionName",
        Schedule="rate(1 day)",
        ScalableTargetAction={"MinCapacity": 1},
    )


@recipe("aws_ecs_cluster")
def ecs_cluster(aws):
    made = aws("ecs").create_cluster(clusterName=fresh())["cluster"]
    yield {"id": made["clusterArn"], "name": made["clusterName"]}
    aws("ecs").delete_cluster(cluster=made["clusterArn"])


@recipe("aws_ecs_cluster_capacity_providers")
def capacity_providers(aws):
    params = {"cluster": (name := next(ecs_cluster(aws))["name"]), "defaultCapacityProviderStrategy": []}
    aws("ecs").put_cluster_capacity_providers(**params, capacityProviders=["FARGATE"])
    yield {"id": name, "cluster_name": name, "capacity_providers": ["FARGATE"]}
    aws("ecs").put_cluster_capacity_providers(**params, capacityProviders=[])


@recipe("aws_ecs_task_definition")
def task_definition(aws):
    containers = [{"name": "a", "image": "a", "memory": 64}]
    made = aws("ecs").register_task_definition(family=(family := fresh()), containerDefinitions=containers)
    yield {"id": family, "family": family, "arn": (arn := made["taskDefinition"]["taskDefinitionArn"])}
    aws("ecs").deregister_task_definition(taskDefinition=arn)


@recipe("aws_ecs_service")
def ecs_service(aws):
    cluster, task = next(ecs_cluster(aws))["id"], next(task_definition(aws))["arn"]
    made = aws("ecs").create_service(cluster=cluster, serviceName="web", taskDefinition=task, desiredCount=0)
    yield {"id": made["service"]["serviceArn"], "name": "web", "cluster": cluster}
    aws("ecs").delete_service(cluster=cluster, service="web")


@recipe("aws_eks_cluster")
def eks_cluster(aws):
    aws("eks").create_cluster(name=(name := fresh()), roleArn=new_role(aws), resourcesVpcConfig={})
    yield {"id": name}
    aws("eks").delete_cluster(name=name)


@recipe("aws_eks_node_group")
def node_group(aws):
    params = {"clusterName": (cluster := next(eks_cluster(aws))["id"]), "nodegroupName": "n"}
    made = aws("eks").create_nodegroup(**params, nodeRole=new_role(aws), subnets=new_subnets(aws))[
        "nodegroup"
    ]
    yield {"id": f"{cluster}:n", "cluster_name": cluster, "node_group_name": "n", "arn": made["nodegroupArn"]}
    aws("eks").delete_nodegroup(**params)


@recipe("aws_lambda_function")
def function(aws):
    with zipfile.ZipFile(code := io.BytesIO(), "w") as archive:
        archive.writestr("h.py", "")
    made = aws("lambda").create_function(
        FunctionName=(name := fresh()),
        Role=new_role(aws),
        Runtime="python3.12",
        Handler="h.h",
        Code={"ZipFile": code.getvalue()},
    )
    yield {"id": name, "function_name": name, "arn": made["FunctionArn"]}
    aws("lambda").delete_function(FunctionName=name)


@recipe("aws_lambda_function_url")
def function_url(aws):
    name = next(function(aws))["id"]
    url = aws("lambda").create_function_url_config(FunctionName=name, AuthType="AWS_IAM")["FunctionUrl"]
    yield {"id": name, "function_name": name, "qualifier": "", "function_url": url}
    aws("lambda").delete_function_url_config(FunctionName=name)


@recipe("aws_lambda_function_event_invoke_config")
def invoke_config(aws):
    name = next(function(aws))["id"]
    aws("lambda").put_function_event_invoke_config(FunctionName=name, MaximumRetryAttempts=0)
    yield {"id": name, "function_name": name, "qualifier": ""}
    aws("lambda").delete_function_event_invoke_config(FunctionName=name)


@recipe("aws_lambda_permission")
def permission(aws):
    name = next(function(aws))["id"]
    for statement in ("first", "second"):
        aws("lambda").add_permission(
            FunctionName=name,
            StatementId=statement,
            Action="lambda:InvokeFunction",
            Principal="s3.amazonaws.com",
        )
    yield {"id": "second", "function_name": name, "statement_id": "second", "qualifier": ""}
    aws("lambda").remove_permission(FunctionName=name, StatementId="second")


@recipe("aws_lambda_alias")
def alias(aws):
    params = {"FunctionName": next(function(aws))["id"], "Name": "live"}
    made = aws("lambda").create_alias(**params, FunctionVersion="$LATEST")
    yield {"id": made["AliasArn"], "function_name": params["FunctionName"], "name": "live"}
    aws("lambda").delete_alias(**params)


@recipe("aws_lambda_event_source_mapping")
def source_mapping(aws):
    aws("sqs").create_queue(QueueName=(queue := fresh()))
    made = aws("lambda").create_event_source_mapping(
        FunctionName=next(function(aws))["id"], EventSourceArn=f"arn:aws:sqs:us-east-1:123456789012:{queue}"
    )
    yield {"id": made["UUID"]}
    aws("lambda").delete_event_source_mapping(UUID=made["UUID"])
