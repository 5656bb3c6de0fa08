"""What makes two entries one object, where their type and id don't show it."""

import functools
import re

_HOLDERS = ("role", "user", "group")
# Types that can track the same object. `removed` and `import`, or `moved`, take it from one to another.
_ALIASES = (
    ("aws_ami", "aws_ami_copy", "aws_ami_from_instance"),
    ("aws_cognito_user_pool_client", "aws_cognito_managed_user_pool_client"),
    ("aws_db_subnet_group", "aws_docdb_subnet_group", "aws_neptune_subnet_group"),
    ("aws_iam_policy_attachment", *(f"aws_iam_{holder}_policy_attachment" for holder in _HOLDERS)),
    ("aws_opensearch_domain", "aws_elasticsearch_domain"),
    ("aws_opensearch_domain_policy", "aws_elasticsearch_domain_policy"),
    ("aws_rds_cluster", "aws_docdb_cluster", "aws_neptune_cluster"),
    ("aws_rds_cluster_instance", "aws_docdb_cluster_instance", "aws_neptune_cluster_instance"),
    ("aws_s3_object", "aws_s3_bucket_object"),
    ("aws_security_group_rule", "aws_vpc_security_group_ingress_rule", "aws_vpc_security_group_egress_rule"),
    ("azurerm_app_service", "azurerm_linux_web_app", "azurerm_windows_web_app"),
    ("azurerm_app_service_plan", "azurerm_service_plan"),
    ("azurerm_function_app", "azurerm_linux_function_app", "azurerm_windows_function_app"),
    ("azurerm_virtual_machine", "azurerm_linux_virtual_machine", "azurerm_windows_virtual_machine"),
    ("kubernetes_daemon_set", "kubernetes_daemonset"),
    ("terraform_data", "null_resource"),
)
_FIRST_ALIAS = {alias: names[0] for names in _ALIASES for alias in names}
_RESPELLINGS = (
    (r"^aws_alb", "aws_lb"),
    (r"^aws_default_(vpc|subnet|security_group|route_table|network_acl|vpc_dhcp_options)$", r"aws_\1"),
    (r"^azurerm_sql_", "azurerm_mssql_"),
    (r"^(kubernetes_\w+)_v\d(beta\d)?$", r"\1"),
)

# With no region or parent to tell them apart, one id is one object for a provider configuration.
NAMED_ONCE_PER_PROVIDER = ("aws_iam_", "aws_s3_bucket", "kubernetes_")

# Their `arn` is that of what they point at, which any number of them can share.
FOREIGN_ARN = frozenset(
    {"aws_cloudwatch_event_target", "aws_lakeformation_resource", "aws_notifications_channel_association"}
)


def _rule(direction: str, protocol: str, *sources: str) -> tuple[str, ...]:
    rule = f"{{security_group_id}} {direction} {{{protocol}|protocol}} {{from_port|port?}} {{to_port|port?}}"
    for_all = f"{{security_group_id}} {direction} {{{protocol}|all}}"  # Its ports mean nothing.
    return ("{security_group_rule_id}", *(f"{r} {{{source}}}" for r in (rule, for_all) for source in sources))


_SOURCES = ("cidr_ipv4", "cidr_ipv6", "prefix_list_id", "referenced_security_group_id")

# Templates for what AWS knows an object by. A list gives one name for each member, and one shared name is
# enough.
_NAMES: dict[str, str | tuple[str, ...]] = {
    # The provider makes up the id, or it changes with the spelling of an argument.
    "aws_autoscaling_attachment": (
        "{autoscaling_group_name} {lb_target_group_arn}",
        "{autoscaling_group_name} {alb_target_group_arn}",
        "{autoscaling_group_name} {elb}",
    ),
    "aws_ebs_encryption_by_default": "default",
    "aws_elb_attachment": "{elb} {instance}",
    "aws_iam_account_password_policy": "default",
    "aws_iam_group_membership": "{group} {users}",
    "aws_iam_policy_attachment": tuple(f"{holder} {{{holder}s}} {{policy_arn}}" for holder in _HOLDERS),
    **{f"aws_iam_{holder}_policy_attachment": f"{holder} {{{holder}}} {{policy_arn}}" for holder in _HOLDERS},
    "aws_iam_user_group_membership": "{user} {groups}",
    "aws_lambda_function_event_invoke_config": "{function_name|function} {qualifier|qualifier?}",
    "aws_lambda_provisioned_concurrency_config": "{function_name|function} {qualifier}",
    "aws_lb_target_group_attachment": "{target_group_arn} {target_id} {port|port?}",
    "aws_network_acl_rule": "{network_acl_id} {egress} {rule_number}",
    "aws_route": (
        "{route_table_id} {destination_cidr_block}",
        "{route_table_id} {destination_ipv6_cidr_block}",
        "{route_table_id} {destination_prefix_list_id}",
    ),
    "aws_route53_record": "{zone_id|last} {fqdn} {type} {set_identifier?}",
    "aws_security_group_rule": _rule(
        "{type}", "protocol", "cidr_blocks", "ipv6_cidr_blocks", "prefix_list_ids", "source_security_group_id"
    ),
    # SNS still shows the old one when its topic was made anew. Any other endpoint can be a secret.
    "aws_sns_topic_subscription": "{topic_arn} {endpoint|arn}",
    "aws_vpc_security_group_egress_rule": _rule("egress", "ip_protocol", *_SOURCES),
    "aws_vpc_security_group_ingress_rule": _rule("ingress", "ip_protocol", *_SOURCES),
    # The id is unique only within a parent.
    "aws_apigatewayv2_stage": "{api_id} {name}",
    "aws_appautoscaling_policy": "{resource_id} {scalable_dimension} {name}",
    "aws_appautoscaling_target": "{resource_id} {scalable_dimension}",
    "aws_autoscaling_lifecycle_hook": "{autoscaling_group_name} {name}",
    "aws_autoscaling_policy": "{autoscaling_group_name} {name}",
    "aws_autoscaling_schedule": "{autoscaling_group_name} {scheduled_action_name}",
    "aws_cloudwatch_event_target": "{event_bus_name|bus_name} {rule} {target_id}",
    "aws_cloudwatch_log_metric_filter": "{log_group_name} {name}",
    "aws_cloudwatch_log_stream": "{log_group_name} {name}",
    "aws_cloudwatch_log_subscription_filter": "{log_group_name} {name}",
    "aws_cognito_resource_server": "{user_pool_id} {identifier}",
    "aws_lambda_permission": "{function_name|function} {qualifier?} {statement_id}",
    "aws_s3_bucket_object": "{bucket} {key}",
    "aws_s3_object": "{bucket} {key}",
    "helm_release": "{namespace} {name}",
}
NAMES = {kind: (names,) if isinstance(names, str) else names for kind, names in _NAMES.items()}
NAMES["aws_alb_target_group_attachment"] = NAMES["aws_lb_target_group_attachment"]


@functools.lru_cache(4096)
def family(resource_type: str) -> str:
    """Equal for types that can track the same object."""
    for pattern, spelling in _RESPELLINGS:
        resource_type = re.sub(pattern, spelling, resource_type)
    return _FIRST_ALIAS.get(resource_type, resource_type)
