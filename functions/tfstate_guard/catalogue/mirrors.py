"""Attributes that only reflect other objects. An apply leaves them stale until the next refresh."""

_ROUTES = ("aws_route_table", "aws_default_route_table")
_RULES = "ingress egress"
# AWS takes a deleted object out of these by itself, or refuses to delete one that they still name.
_KEPT_BY_AWS = {
    "aws_db_instance": "replicas",
    "aws_default_network_acl": "subnet_ids",
    "aws_default_route_table": "propagating_vgws",
    "aws_default_security_group": _RULES,
    "aws_ec2_transit_gateway": "association_default_route_table_id propagation_default_route_table_id",
    "aws_eip": "association_id instance network_interface",
    "aws_elb": "instances",
    "aws_iam_role": "managed_policy_arns",
    "aws_instance": "ebs_block_device network_interface security_groups vpc_security_group_ids",
    "aws_internet_gateway": "vpc_id",
    "aws_lb": "security_groups subnets subnet_mapping",
    "aws_alb": "security_groups subnets subnet_mapping",
    "aws_lb_target_group": "load_balancer_arns",
    "aws_alb_target_group": "load_balancer_arns",
    "aws_network_acl": "subnet_ids",
    "aws_network_interface": "attachment security_groups",
    "aws_organizations_organization": "accounts non_master_accounts",
    "aws_organizations_organizational_unit": "accounts",
    "aws_route": "instance_id",
    "aws_route_table": "propagating_vgws",
    "aws_security_group": _RULES,
    "aws_vpc": "dhcp_options_id main_route_table_id",
    "aws_vpc_endpoint": "network_interface_ids route_table_ids security_group_ids subnet_ids",
    "aws_vpn_gateway": "vpc_id",
}
# Where the resource that can manage an attribute is not called TYPE_ATTRIBUTE.
_MANAGERS = {
    **{(table, "route"): "aws_route" for table in _ROUTES},
    ("aws_autoscaling_group", "target_group_arns"): "aws_autoscaling_attachment",
    ("aws_autoscaling_group", "traffic_source"): "aws_autoscaling_traffic_source_attachment",
    ("aws_iam_role", "inline_policy"): "aws_iam_role_policy",
    ("aws_route53_zone", "vpc"): "aws_route53_zone_association",
}


def kept_by_aws(resource_type: str, attribute: str) -> bool:
    return attribute in _KEPT_BY_AWS.get(resource_type, "").split()


def manager_of(resource_type: str, attribute: str) -> str:
    """The type that makes the attribute a mere copy, if one of it names the object: a bucket's policy."""
    return _MANAGERS.get((resource_type, attribute), f"{resource_type}_{attribute}")
