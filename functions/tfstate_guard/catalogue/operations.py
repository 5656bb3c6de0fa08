"""Logs, alarms, events, messaging and deployment."""

from dataclasses import replace

from tfstate_guard.catalogue.entry import NOT_FOUND, Batch, Entries, find, get, kind, parent, using

_STACK_INSTANCE = find(
    "cloudformation:ListStackInstances",
    "Summaries",
    {"Account": "{account_id}", "Region": "{region}"},
    {"StackSetName": "{stack_set_name}", "CallAs": "{call_as}"},
    not_found="StackSetNotFoundException",
)
# A service that still has something to log makes its group anew.
_LOG_GROUP = find(
    "logs:DescribeLogGroups", "logGroups", "logGroupName", "logGroupNamePrefix", created="creationTime"
)
_RULE = get(
    "events:DescribeRule", {"Name": "{name}", "EventBusName": "{event_bus_name|bus}"}, not_found=NOT_FOUND
)
_TOPIC = get("sns:GetTopicAttributes", "TopicArn", "Attributes", not_found="NotFound")
_QUEUE = get(
    "sqs:GetQueueUrl",
    {"QueueName": "{id|last}"},
    "QueueUrl",
    not_found=("AWS.SimpleQueueService.NonExistentQueue", "QueueDoesNotExist"),
)
# The id is the queue's URL, which names its account: it need not be the provider's.
_OF_QUEUE = kind(parent(replace(_QUEUE, params={**_QUEUE.params, "QueueOwnerAWSAccountId": "{id|owner}"})))
_IN_GRAFANA = parent(
    get(
        "grafana:DescribeWorkspace",
        {"workspaceId": "{workspace_id}"},
        "workspace",
        not_found=NOT_FOUND,
        dead={"status": "DELETING"},
    )
)

TYPES: Entries = {
    "aws_cloudformation_stack": kind(
        # Describing a stack shows its parameters and outputs.
        find(
            "cloudformation:ListStacks",
            "StackSummaries",
            {"StackId": "{id|arn}"},
            dead={"StackStatus": ("DELETE_COMPLETE", "DELETE_IN_PROGRESS")},
        ),
        arn="id",
        import_id="{name}",
    ),
    "aws_cloudformation_stack_set_instance": kind(
        using(_STACK_INSTANCE, region="{stack_set_instance_region}"),
        _STACK_INSTANCE,
        parent(replace(_STACK_INSTANCE, items="@", match={})),  # One for whole organisational units.
        region=None,
        import_id="{id},{call_as}",
    ),
    "aws_cloudwatch_event_rule": _RULE,
    "aws_cloudwatch_event_target": kind(
        # Listing a rule's targets shows the input and the headers that it sends them.
        find(
            "events:ListRuleNamesByTarget",
            "RuleNames",
            {"@": "{rule}"},
            {"TargetArn": "{arn}", "EventBusName": "{event_bus_name|bus}"},
            not_found=NOT_FOUND,
        ),
        parent(_RULE, name="{rule}"),
        arn=None,  # It is the target's.
        import_id=("{event_bus_name}/{rule}/{target_id}", "{rule}/{target_id}"),
    ),
    "aws_cloudwatch_log_delivery": get("logs:GetDelivery", "id", "delivery", not_found=NOT_FOUND),
    "aws_cloudwatch_log_delivery_destination": kind(
        find("logs:DescribeDeliveryDestinations", "deliveryDestinations", {"name": "{name}"}),
        import_id="{name}",
    ),
    "aws_cloudwatch_log_delivery_source": kind(
        find("logs:DescribeDeliverySources", "deliverySources", {"name": "{name}"}), import_id="{name}"
    ),
    "aws_cloudwatch_log_group": _LOG_GROUP,
    "aws_cloudwatch_log_metric_filter": kind(
        find(
            "logs:DescribeMetricFilters",
            "metricFilters",
            {"filterName": "{name}"},
            {"logGroupName": "{log_group_name}"},
            not_found=NOT_FOUND,
        ),
        import_id="{log_group_name}:{name}",
    ),
    "aws_cloudwatch_log_resource_policy": find(
        "logs:DescribeResourcePolicies", "resourcePolicies", {"policyName": "{id|name}"}
    ),
    "aws_cloudwatch_metric_alarm": find(
        "cloudwatch:DescribeAlarms",
        "MetricAlarms",
        "AlarmName",
        {"AlarmNames": Batch("{id}", 100), "MaxRecords": 100},
    ),
    "aws_codecommit_repository": get(
        "codecommit:GetRepository",
        {"repositoryName": "{repository_name}"},
        "repositoryMetadata",
        not_found="RepositoryDoesNotExistException",
        same={"repositoryId": "{repository_id}"},
    ),
    "aws_grafana_role_association": kind(_IN_GRAFANA, import_id=()),
    "aws_grafana_workspace_api_key": kind(_IN_GRAFANA, import_id=()),
    # Describing one shows its scrape configuration.
    "aws_prometheus_scraper": find(
        "amp:ListScrapers", "scrapers", "scraperId", dead={"status.statusCode": "DELETING"}
    ),
    # Getting one shows the input that it sends.
    "aws_scheduler_schedule": find(
        "scheduler:ListSchedules",
        "Schedules",
        {"GroupName": "{group_name}", "Name": "{name}"},
        created="CreationDate",
    ),
    "aws_sns_topic": _TOPIC,
    "aws_sns_topic_policy": parent(_TOPIC, id="{arn}"),
    # A subscription's endpoint can be a URL with a token in it.
    "aws_sns_topic_subscription": parent(_TOPIC, id="{topic_arn}"),
    "aws_sqs_queue": _QUEUE,
    "aws_sqs_queue_policy": _OF_QUEUE,
    "aws_sqs_queue_redrive_allow_policy": _OF_QUEUE,
    "aws_sqs_queue_redrive_policy": _OF_QUEUE,
    # Describing one shows its parameters.
    "aws_ssm_association": find(
        "ssm:ListAssociations", "Associations", {"AssociationId": "{association_id}"}
    ),
    "aws_ssm_document": find(
        "ssm:ListDocuments",
        "DocumentIdentifiers",
        "Name",
        {"Filters": [{"Key": "Owner", "Values": ["Self"]}]},
    ),
}
