"""Logs, alarms, events, messaging and deployment."""

from dataclasses import replace
from typing import Any

from tfstate_guard.catalogue.checks import ALL_STATEMENTS, CONFIRMED, CUSTOM_TOPIC_POLICY, GRANTEES, STATEMENT
from tfstate_guard.catalogue.entry import (
    NOT_FOUND,
    Batch,
    Check,
    Entries,
    Lookup,
    ResourceType,
    find,
    get,
    holding,
    kind,
    parent,
    using,
    within,
)

_STACK_INSTANCE = find(
    "cloudformation:ListStackInstances",
    {"Account": "{account_id}", "Region": "{region}"},
    {"StackSetName": "{stack_set_name}", "CallAs": "{call_as}"},
    items="Summaries",
    not_found="StackSetNotFoundException",
)
# A service that still has something to log makes its group anew.
_LOG_GROUP = find(
    "logs:DescribeLogGroups", "logGroupName", "logGroupNamePrefix", items="logGroups", created="creationTime"
)
_RULE = get(
    "events:DescribeRule", {"Name": "{name}", "EventBusName": "{event_bus_name|bus}"}, not_found=NOT_FOUND
)
_TOPIC = get("sns:GetTopicAttributes", "TopicArn", "Attributes", not_found="NotFound")
_BUS = get("events:DescribeEventBus", {"Name": "{event_bus_name|bus}"}, not_found=NOT_FOUND)
_CONNECTION = find(
    "events:ListConnections",
    {"ConnectionArn": "{arn}"},
    dead={"ConnectionState": "DELETING"},
    next_page="NextToken",
)
_IN_LOG_GROUP = parent(_LOG_GROUP, id="{log_group_name}")
_IN_GRAFANA = parent(
    get(
        "grafana:DescribeWorkspace",
        {"workspaceId": "{workspace_id}"},
        "workspace",
        not_found=NOT_FOUND,
        dead={"status": "DELETING"},
    )
)


def _queue(operation: str, params: dict[str, Any], **options: Any) -> ResourceType:
    """SQS answers a denied call on a queue as if there were no such queue. A denied listing says so."""
    listing = find(
        "sqs:ListQueues",
        "@",
        {"MaxResults": 1000},
        items="QueueUrls",
        fold=lambda url: url.rpartition("/")[2],  # The host has had several spellings.
    )
    missing = ("AWS.SimpleQueueService.NonExistentQueue", "QueueDoesNotExist")
    lookup = get(f"sqs:{operation}", params, not_found=missing, confirm_missing=listing, **options)
    return kind(lookup, account="{id|owner?}")


def _of_queue(name: str) -> ResourceType:
    is_set = Check(lambda replies, _: bool(replies[0].get("Attributes", {}).get(name)))
    return _queue("GetQueueAttributes", {"QueueUrl": "{id}", "AttributeNames": ["All"]}, check=is_set)


def _in_log_group(operation: str, items: str, key: str, **params: str) -> Lookup:
    params = {"logGroupName": "{log_group_name}"} | params
    return find(f"logs:{operation}", {key: "{name}"}, params, items=items, not_found=NOT_FOUND)


def _alarm(items: str, alarm_type: str) -> Lookup:
    params = {"AlarmNames": Batch("{id}", 100), "AlarmTypes": [alarm_type], "MaxRecords": 100}
    return find("cloudwatch:DescribeAlarms", "AlarmName", params, items=items)


TYPES: Entries = {
    "aws_cloudformation_stack": kind(
        # Describing a stack shows its parameters and outputs.
        find(
            "cloudformation:ListStacks",
            {"StackId": "{id|arn}"},
            items="StackSummaries",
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
    "aws_cloudwatch_composite_alarm": _alarm("CompositeAlarms", "CompositeAlarm"),
    # Its endpoint can be a URL with a token in it. It is of no use without its connection.
    "aws_cloudwatch_event_api_destination": parent(_CONNECTION, arn="{connection_arn}"),
    "aws_cloudwatch_event_archive": find(
        "events:ListArchives", "ArchiveName", created="CreationTime", next_page="NextToken"
    ),
    "aws_cloudwatch_event_bus": kind(
        replace(_BUS, params={"Name": "{id}"}, created="CreationTime"), kept_if={"id": "default"}
    ),
    "aws_cloudwatch_event_bus_policy": replace(_BUS, items=holding("Policy"), check=ALL_STATEMENTS),
    "aws_cloudwatch_event_connection": _CONNECTION,
    "aws_cloudwatch_event_permission": replace(_BUS, items=holding("Policy"), check=STATEMENT),
    "aws_cloudwatch_event_rule": _RULE,
    "aws_cloudwatch_event_target": kind(
        # Listing a rule's targets shows the input and the headers that it sends them.
        find(
            "events:ListRuleNamesByTarget",
            {"@": "{rule}"},
            {"TargetArn": "{arn}", "EventBusName": "{event_bus_name|bus}"},
            items="RuleNames",
            not_found=NOT_FOUND,
        ),
        parent(_RULE, name="{rule}"),
        arn=None,  # It is the target's.
        import_id=("{event_bus_name}/{rule}/{target_id}", "{rule}/{target_id}"),
    ),
    "aws_cloudwatch_log_data_protection_policy": within(
        _IN_LOG_GROUP,
        get(
            "logs:GetDataProtectionPolicy",
            {"logGroupIdentifier": "{log_group_name}"},
            holding("policyDocument"),
            not_found=NOT_FOUND,
        ),
    ),
    "aws_cloudwatch_log_delivery": get("logs:GetDelivery", "id", "delivery", not_found=NOT_FOUND),
    "aws_cloudwatch_log_delivery_destination": kind(
        find("logs:DescribeDeliveryDestinations", {"name": "{name}"}, items="deliveryDestinations"),
        import_id="{name}",
    ),
    "aws_cloudwatch_log_delivery_source": kind(
        find("logs:DescribeDeliverySources", {"name": "{name}"}, items="deliverySources"), import_id="{name}"
    ),
    "aws_cloudwatch_log_group": _LOG_GROUP,
    "aws_cloudwatch_log_metric_filter": kind(
        _in_log_group("DescribeMetricFilters", "metricFilters", "filterName"),
        import_id="{log_group_name}:{name}",
    ),
    "aws_cloudwatch_log_resource_policy": find(
        "logs:DescribeResourcePolicies", {"policyName": "{id|name}"}, items="resourcePolicies"
    ),
    "aws_cloudwatch_log_stream": within(
        _IN_LOG_GROUP,
        # In the order of names, it comes before all that start like it.
        replace(
            _in_log_group("DescribeLogStreams", "logStreams", "logStreamName", logStreamNamePrefix="{name}"),
            created="creationTime",
            one_page=True,
        ),
        import_id="{log_group_name}:{name}",
    ),
    # Describing filters shows the URL and the headers of an OTLP destination.
    "aws_cloudwatch_log_subscription_filter": kind(_IN_LOG_GROUP, import_id="{log_group_name}|{name}"),
    "aws_cloudwatch_metric_alarm": _alarm("MetricAlarms", "MetricAlarm"),
    "aws_codecommit_repository": get(
        "codecommit:GetRepository",
        {"repositoryName": "{repository_name}"},
        "repositoryMetadata",
        not_found="RepositoryDoesNotExistException",
        same={"repositoryId": "{repository_id}"},
    ),
    "aws_grafana_role_association": within(
        _IN_GRAFANA,
        find(
            "grafana:ListPermissions",
            {"role": "{role}"},
            {"workspaceId": "{workspace_id}"},
            items="permissions",
            not_found=NOT_FOUND,
            check=GRANTEES,
        ),
        import_id=(),
    ),
    "aws_grafana_workspace_api_key": kind(_IN_GRAFANA, import_id=()),
    # Describing one shows the input and the headers that it sends.
    "aws_pipes_pipe": find(
        "pipes:ListPipes", "Name", dead={"CurrentState": "DELETING"}, created="CreationTime"
    ),
    # Describing one shows its scrape configuration.
    "aws_prometheus_scraper": find(
        "amp:ListScrapers", "scraperId", items="scrapers", dead={"status.statusCode": "DELETING"}
    ),
    # Getting one shows the input that it sends.
    "aws_scheduler_schedule": find(
        "scheduler:ListSchedules", {"GroupName": "{group_name}", "Name": "{name}"}, created="CreationDate"
    ),
    "aws_scheduler_schedule_group": get(
        "scheduler:GetScheduleGroup",
        "Name",
        not_found=NOT_FOUND,
        dead={"State": "DELETING"},
        created="CreationDate",
    ),
    "aws_schemas_discoverer": find("schemas:ListDiscoverers", "DiscovererId"),
    "aws_sns_topic": _TOPIC,
    "aws_sns_topic_data_protection_policy": within(
        parent(_TOPIC, id="{arn}"),
        get(
            "sns:GetDataProtectionPolicy",
            {"ResourceArn": "{arn}"},
            holding("DataProtectionPolicy"),
            not_found="NotFound",
        ),
    ),
    "aws_sns_topic_policy": replace(using(_TOPIC, id="{arn}"), check=CUSTOM_TOPIC_POLICY),
    # Its endpoint can be a URL with a token in it. So the role can't list subscriptions, and is shown one
    # only for its random ARN, which comes from a state that holds the endpoint too.
    "aws_sns_topic_subscription": within(
        parent(_TOPIC, id="{topic_arn}"),
        get(
            "sns:GetSubscriptionAttributes",
            {"SubscriptionArn": "{id|arn}"},
            "Attributes",
            not_found="NotFound",
            check=CONFIRMED,
        ),
    ),
    "aws_sqs_queue": _queue("GetQueueUrl", {"QueueName": "{id|last}"}, items="QueueUrl"),
    "aws_sqs_queue_policy": _of_queue("Policy"),
    "aws_sqs_queue_redrive_allow_policy": _of_queue("RedriveAllowPolicy"),
    "aws_sqs_queue_redrive_policy": _of_queue("RedrivePolicy"),
    # Describing one shows its parameters.
    "aws_ssm_association": find("ssm:ListAssociations", {"AssociationId": "{association_id}"}),
    "aws_ssm_document": find(
        "ssm:ListDocuments",
        "Name",
        {"Filters": [{"Key": "Owner", "Values": ["Self"]}]},
        items="DocumentIdentifiers",
    ),
}
