import json

from tests.probes.recipes.book import child, fresh, recipe
from tests.probes.states import ACCOUNT, OTHER, REGION

TEMPLATE = json.dumps({"Resources": {"T": {"Type": "AWS::SNS::Topic", "Properties": {"TopicName": "t"}}}})
POLICY = json.dumps({"Statement": [{"Effect": "Deny", "Principal": "*", "Action": "*", "Resource": "*"}]})
QUEUE_ARN = f"arn:aws:sqs:{REGION}:{ACCOUNT}:somewhere"


@recipe("aws_cloudformation_stack")
def stack(aws):
    made = aws("cloudformation").create_stack(StackName=fresh(), TemplateBody=TEMPLATE)["StackId"]
    yield {"id": made}
    aws("cloudformation").delete_stack(StackName=made)


@recipe("aws_cloudformation_stack_set_instance")
def stack_instance(aws):
    formation = aws("cloudformation")
    formation.create_stack_set(StackSetName=(name := fresh()), TemplateBody=TEMPLATE)
    params = {"StackSetName": name, "Accounts": [OTHER], "Regions": ["eu-west-1"]}
    formation.create_stack_instances(**params)
    yield {
        "stack_set_name": name,
        "call_as": "SELF",
        "account_id": OTHER,
        "stack_set_instance_region": "eu-west-1",
    }
    formation.delete_stack_instances(**params, RetainStacks=False)


@recipe("aws_cloudwatch_event_rule")
def rule(aws):
    aws("events").put_rule(Name=(name := fresh()), ScheduleExpression="rate(1 hour)")
    yield {"id": name, "name": name, "event_bus_name": "default"}
    aws("events").delete_rule(Name=name)


@recipe("aws_cloudwatch_event_target")
def target(aws):
    aws("events").put_targets(Rule=(name := next(rule(aws))["id"]), Targets=[{"Id": "t", "Arn": QUEUE_ARN}])
    yield {"id": f"{name}-t", "rule": name, "target_id": "t", "arn": QUEUE_ARN}
    aws("events").remove_targets(Rule=name, Ids=["t"])


@recipe("aws_cloudwatch_log_group")
def log_group(aws):
    aws("logs").create_log_group(logGroupName=(name := fresh()))
    aws("logs").create_log_group(logGroupName=f"{name}-longer")
    yield {"id": name}
    aws("logs").delete_log_group(logGroupName=name)


child(log_group, "aws_cloudwatch_log_subscription_filter", log_group_name="{id}")


@recipe("aws_cloudwatch_log_stream")
def log_stream(aws):
    group = next(log_group(aws))["id"]
    for name in ("own-longer", "own"):
        aws("logs").create_log_stream(logGroupName=group, logStreamName=name)
    yield {"id": "own", "name": "own", "log_group_name": group}
    aws("logs").delete_log_stream(logGroupName=group, logStreamName="own")


@recipe("aws_cloudwatch_log_metric_filter")
def metric_filter(aws):
    params = {"logGroupName": next(log_group(aws))["id"], "filterName": "f"}
    metric = {"metricName": "m", "metricNamespace": "n", "metricValue": "1"}
    aws("logs").put_metric_filter(**params, filterPattern="", metricTransformations=[metric])
    yield {"id": "f", "name": "f", "log_group_name": params["logGroupName"]}
    aws("logs").delete_metric_filter(**params)


@recipe("aws_cloudwatch_log_resource_policy")
def log_policy(aws):
    aws("logs").put_resource_policy(policyName=(name := fresh()), policyDocument="{}")
    yield {"id": name}
    aws("logs").delete_resource_policy(policyName=name)


@recipe("aws_cloudwatch_log_delivery_source")
def delivery_source(aws):
    source = f"arn:aws:cloudfront::{ACCOUNT}:distribution/{fresh()}"
    aws("logs").put_delivery_source(name=(name := fresh()), resourceArn=source, logType="ACCESS_LOGS")
    yield {"name": name}
    aws("logs").delete_delivery_source(name=name)


@recipe("aws_cloudwatch_log_delivery_destination")
def delivery_destination(aws):
    config = {"destinationResourceArn": "arn:aws:s3:::logs"}
    made = aws("logs").put_delivery_destination(
        name=(name := fresh()), deliveryDestinationConfiguration=config
    )
    yield {"name": name, "arn": made["deliveryDestination"]["arn"]}
    aws("logs").delete_delivery_destination(name=name)


@recipe("aws_cloudwatch_log_delivery")
def delivery(aws):
    made = aws("logs").create_delivery(
        deliverySourceName=next(delivery_source(aws))["name"],
        deliveryDestinationArn=next(delivery_destination(aws))["arn"],
    )
    yield {"id": made["delivery"]["id"]}
    aws("logs").delete_delivery(id=made["delivery"]["id"])


@recipe("aws_cloudwatch_metric_alarm")
def alarm(aws):
    aws("cloudwatch").put_metric_alarm(
        AlarmName=(name := f"is {fresh()} > 80%?"),
        MetricName="m",
        Namespace="n",
        Period=60,
        Statistic="Sum",
        EvaluationPeriods=1,
        Threshold=1,
        ComparisonOperator="GreaterThanThreshold",
    )
    yield {"id": name}
    aws("cloudwatch").delete_alarms(AlarmNames=[name])


@recipe("aws_codecommit_repository")
def repository(aws):
    made = aws("codecommit").create_repository(repositoryName=(name := fresh()))["repositoryMetadata"]
    yield {"id": name, "repository_name": name, "repository_id": made["repositoryId"]}
    aws("codecommit").delete_repository(repositoryName=name)


@recipe("aws_scheduler_schedule")
def schedule(aws):
    aws("scheduler").create_schedule(
        Name=(name := fresh()),
        ScheduleExpression="rate(1 hour)",
        FlexibleTimeWindow={"Mode": "OFF"},
        Target={"Arn": QUEUE_ARN, "RoleArn": f"arn:aws:iam::{ACCOUNT}:role/r"},
    )
    yield {"id": f"default/{name}", "group_name": "default", "name": name}
    aws("scheduler").delete_schedule(Name=name)


@recipe("aws_sns_topic")
def topic(aws):
    yield {"id": (made := aws("sns").create_topic(Name=fresh())["TopicArn"])}
    aws("sns").delete_topic(TopicArn=made)


@recipe("aws_sns_topic_policy")
def topic_policy(aws):
    params = {"TopicArn": (arn := next(topic(aws))["id"]), "AttributeName": "Policy"}
    default = aws("sns").get_topic_attributes(TopicArn=arn)["Attributes"]["Policy"]
    aws("sns").set_topic_attributes(**params, AttributeValue=POLICY)
    yield {"id": arn, "arn": arn}
    aws("sns").set_topic_attributes(**params, AttributeValue=default)


@recipe("aws_sns_topic_subscription")
def subscription(aws):
    arn = next(topic(aws))["id"]
    made = aws("sns").subscribe(TopicArn=arn, Protocol="sqs", Endpoint=QUEUE_ARN)["SubscriptionArn"]
    yield {"id": made, "arn": made, "topic_arn": arn, "protocol": "sqs", "endpoint": QUEUE_ARN}
    aws("sns").unsubscribe(SubscriptionArn=made)


@recipe("aws_sqs_queue")
def queue(aws):
    yield {"id": (made := aws("sqs").create_queue(QueueName=fresh())["QueueUrl"])}
    aws("sqs").delete_queue(QueueUrl=made)


def _of_queue(kind, name, value):
    @recipe(f"aws_sqs_queue_{kind}")
    def made(aws):
        aws("sqs").create_queue(QueueName="somewhere")
        aws("sqs").set_queue_attributes(QueueUrl=(url := next(queue(aws))["id"]), Attributes={name: value})
        yield {"id": url}
        aws("sqs").set_queue_attributes(QueueUrl=url, Attributes={name: ""})


_of_queue("policy", "Policy", POLICY)
_of_queue(
    "redrive_policy", "RedrivePolicy", json.dumps({"deadLetterTargetArn": QUEUE_ARN, "maxReceiveCount": 1})
)


@recipe("aws_ssm_document")
def document(aws):
    content = json.dumps({"schemaVersion": "2.2", "description": "d", "mainSteps": []})
    aws("ssm").create_document(Name=(name := fresh()), Content=content, DocumentType="Command")
    yield {"id": name}
    aws("ssm").delete_document(Name=name)


@recipe("aws_cloudwatch_event_bus")
def bus(aws):
    yield {"id": (name := fresh()), "arn": aws("events").create_event_bus(Name=name)["EventBusArn"]}
    aws("events").delete_event_bus(Name=name)


@recipe("aws_cloudwatch_event_permission")
def permission(aws):
    name = next(bus(aws))["id"]
    for statement in ("first", "second"):
        aws("events").put_permission(
            EventBusName=name,
            Action="events:PutEvents",
            Principal=OTHER if statement == "first" else "*",
            StatementId=statement,
        )
    yield {"id": f"{name}/second", "event_bus_name": name, "statement_id": "second"}
    aws("events").remove_permission(EventBusName=name, StatementId="second")


@recipe("aws_cloudwatch_event_bus_policy")
def bus_policy(aws):
    name = next(permission(aws))["event_bus_name"]
    yield {
        "id": name,
        "event_bus_name": name,
        "policy": aws("events").describe_event_bus(Name=name)["Policy"],
    }
    aws("events").remove_permission(EventBusName=name, RemoveAllPermissions=True)


@recipe("aws_cloudwatch_event_archive")
def archive(aws):
    aws("events").create_archive(ArchiveName=(name := fresh()), EventSourceArn=next(bus(aws))["arn"])
    yield {"id": name}
    aws("events").delete_archive(ArchiveName=name)


@recipe("aws_cloudwatch_event_connection")
def connection(aws):
    key = {"ApiKeyAuthParameters": {"ApiKeyName": "k", "ApiKeyValue": "v"}}
    made = aws("events").create_connection(
        Name=(name := fresh()), AuthorizationType="API_KEY", AuthParameters=key
    )
    yield {"id": name, "arn": made["ConnectionArn"]}
    aws("events").delete_connection(Name=name)


child(connection, "aws_cloudwatch_event_api_destination", connection_arn="{arn}")


@recipe("aws_pipes_pipe")
def pipe(aws):
    role = f"arn:aws:iam::{ACCOUNT}:role/r"
    aws("pipes").create_pipe(Name=(name := fresh()), Source=QUEUE_ARN, Target=QUEUE_ARN, RoleArn=role)
    yield {"id": name}
    aws("pipes").delete_pipe(Name=name)


@recipe("aws_scheduler_schedule_group")
def schedule_group(aws):
    aws("scheduler").create_schedule_group(Name=(name := fresh()))
    yield {"id": name}
    aws("scheduler").delete_schedule_group(Name=name)
