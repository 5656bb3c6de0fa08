"""VPCs and what is in them, and load balancers."""

import re
from dataclasses import replace
from typing import Any

from tfstate_guard.catalogue.checks import NOT_DEFAULT, PROTOCOL, RULE_SOURCES
from tfstate_guard.catalogue.entry import (
    DELETED,
    Batch,
    Entries,
    Lookup,
    ResourceType,
    find,
    get,
    kept,
    kind,
    parent,
    using,
    within,
)


def filtered(operation: str, by: str, key: str, filters: str = "Filters", **options: Any) -> Lookup:
    """By a filter, since one missing id fails a whole list of ids."""
    params = {filters: [{"Name": by, "Values": Batch("{id}", 200)}]}
    return find(f"ec2:{operation}", key, params, **options)


def ec2(name: str, **options: Any) -> Lookup:
    """As EC2 names most: `DescribeFlowLogs` takes `flow-log-id`, and gives `FlowLogs` with a `FlowLogId`."""
    by = re.sub(r"\B(?=[A-Z])", "-", f"{name}Id").lower()
    return filtered(f"Describe{name}s", by, f"{name}Id", **options)


def _in_vpc(name: str, **options: Any) -> Lookup:
    return replace(ec2(name, **options), params=using(_VPC, id="{vpc_id}").params)


def _route(destination: str, attribute: str) -> Lookup:
    return replace(
        using(_ROUTE_TABLE, id="{route_table_id}"),
        nested="Routes[?Origin != 'EnableVgwRoutePropagation']",
        match={"RouteTableId": "{route_table_id}", destination: attribute},
    )


def _in_transit_table(
    operation: str, items: str, match: dict[str, str], dead: tuple[str, ...], **params: Any
) -> ResourceType:
    table = "{transit_gateway_route_table_id}"
    listing = find(
        f"ec2:{operation}",
        match,
        {"TransitGatewayRouteTableId": table, **params},
        items=items,
        not_found="InvalidRouteTableID.NotFound",
        dead={"State": dead},
    )
    return within(parent(_TRANSIT_ROUTE_TABLE, id=table), listing)


def _block(associations: str, state: str) -> Lookup:
    return replace(
        using(_VPC, id="{vpc_id}"),
        items=f"Vpcs[].{associations}[]",
        match={"AssociationId": "{id}"},
        status=f"{state}.State",
        dead=("disassociated", "disassociating"),
    )


_VPC = ec2("Vpc")
_SUBNET = ec2("Subnet")
_RULE = ec2("SecurityGroupRule")
_ROUTE_TABLE = ec2("RouteTable")
_TRANSIT_ROUTE_TABLE = ec2("TransitGatewayRouteTable", dead={"State": DELETED})
_PEERING = filtered(
    "DescribeTransitGatewayPeeringAttachments",
    "transit-gateway-attachment-id",
    "TransitGatewayAttachmentId",
    dead={"State": (*DELETED, "failed", "rejected")},
)
_VPN_GATEWAY = ec2("VpnGateway", dead={"State": DELETED})
_DELETE_STARTED = {"State": ("delete-in-progress", "delete-complete")}
_TARGET = find(
    "elbv2:DescribeTargetHealth",
    {"Target.Id": "{target_id}", "Target.Port": "{port|port}"},
    {"TargetGroupArn": "{target_group_arn}"},
    items="TargetHealthDescriptions",
    not_found=("TargetGroupNotFound", "InvalidTarget"),
    dead={"TargetHealth.Reason": ("Target.NotRegistered", "Target.DeregistrationInProgress")},
)
# Describing a rule shows the header values that it matches, which are often shared secrets.
_TAGGED = get(
    "elbv2:DescribeTags",
    {"ResourceArns": ["{id}"]},
    "TagDescriptions[0]",
    not_found=("RuleNotFound", "TrustStoreNotFound"),
)
_BALANCER = find("elbv2:DescribeLoadBalancers", "LoadBalancerArn")
_TARGET_GROUP = find("elbv2:DescribeTargetGroups", "TargetGroupArn")
_LISTENER = get(
    "elbv2:DescribeListeners", {"ListenerArns": ["{id}"]}, "Listeners[0]", not_found="ListenerNotFound"
)

_BALANCING: Entries = {
    "aws_lb": _BALANCER,
    "aws_lb_listener": _LISTENER,
    "aws_lb_listener_certificate": kind(
        find(
            "elbv2:DescribeListenerCertificates",
            {"CertificateArn": "{certificate_arn}"},
            {"ListenerArn": "{listener_arn}"},
            items="Certificates",
            not_found="ListenerNotFound",
            check=NOT_DEFAULT,
        ),
        arn="listener_arn",
    ),
    # One call settles all the rules of a deleted listener.
    "aws_lb_listener_rule": replace(using(_LISTENER, id="{listener_arn}"), confirm_found=_TAGGED),
    "aws_lb_target_group": _TARGET_GROUP,
    "aws_lb_target_group_attachment": kind(
        _TARGET,
        # Named without a port, as it was registered, so that the same target on another port doesn't answer.
        replace(
            _TARGET,
            params={**_TARGET.params, "Targets": [{"Id": "{target_id}"}]},
            match={"Target.Id": "{target_id}"},
        ),
        arn="target_group_arn",
        import_id=(
            "{target_group_arn},{target_id},{port},{availability_zone}",
            "{target_group_arn},{target_id},{port}",
            "{target_group_arn},{target_id}",
        ),
    ),
}

TYPES: Entries = {
    **_BALANCING,
    **{name.replace("aws_lb", "aws_alb"): entry for name, entry in _BALANCING.items()},
    "aws_customer_gateway": ec2("CustomerGateway", dead={"State": DELETED}),
    "aws_default_network_acl": kept(),
    "aws_default_route_table": kept(import_id="{vpc_id}"),
    "aws_default_security_group": kept(),
    "aws_default_subnet": kept(_SUBNET, unless="force_destroy"),
    "aws_default_vpc": kept(_VPC, unless="force_destroy"),
    "aws_ec2_managed_prefix_list": filtered(
        "DescribeManagedPrefixLists",
        "prefix-list-id",
        "PrefixListId",
        items="PrefixLists",
        dead=_DELETE_STARTED,
    ),
    "aws_ec2_transit_gateway": ec2("TransitGateway", dead={"State": DELETED}),
    "aws_ec2_transit_gateway_peering_attachment": _PEERING,
    "aws_ec2_transit_gateway_peering_attachment_accepter": _PEERING,
    "aws_ec2_transit_gateway_route": _in_transit_table(
        "SearchTransitGatewayRoutes",
        "Routes[?Type == 'static']",  # A propagated route can take its place.
        {"DestinationCidrBlock": "{destination_cidr_block}"},
        DELETED,
        Filters=[
            {"Name": "route-search.exact-match", "Values": ["{destination_cidr_block}"]},
            {"Name": "type", "Values": ["static"]},
        ],
    ),
    "aws_ec2_transit_gateway_route_table": _TRANSIT_ROUTE_TABLE,
    "aws_ec2_transit_gateway_route_table_association": _in_transit_table(
        "GetTransitGatewayRouteTableAssociations",
        "Associations",
        {"TransitGatewayAttachmentId": "{transit_gateway_attachment_id}"},
        ("disassociating", "disassociated"),
    ),
    "aws_ec2_transit_gateway_route_table_propagation": _in_transit_table(
        "GetTransitGatewayRouteTablePropagations",
        "TransitGatewayRouteTablePropagations",
        {"TransitGatewayAttachmentId": "{transit_gateway_attachment_id}"},
        ("disabling", "disabled"),
    ),
    "aws_egress_only_internet_gateway": find(
        "ec2:DescribeEgressOnlyInternetGateways", "EgressOnlyInternetGatewayId"
    ),
    # Before VPCs, the id was the address itself.
    "aws_eip": using(filtered("DescribeAddresses", "allocation-id", "AllocationId"), id="{id|allocation}"),
    "aws_flow_log": ec2("FlowLog", filters="Filter"),
    "aws_internet_gateway": ec2("InternetGateway"),
    "aws_lb_trust_store": _TAGGED,
    "aws_lb_trust_store_revocation": kind(
        find(
            "elbv2:DescribeTrustStoreRevocations",
            {"RevocationId": "{revocation_id}"},
            {"TrustStoreArn": "{trust_store_arn}"},
            not_found="TrustStoreNotFound",
        ),
        arn="trust_store_arn",
    ),
    "aws_nat_gateway": ec2("NatGateway", filters="Filter", dead={"State": (*DELETED, "failed")}),
    "aws_network_acl": _in_vpc("NetworkAcl"),
    "aws_network_acl_rule": kind(
        # An ACL has one rule for each number and direction, so another protocol means a successor.
        find(
            "ec2:DescribeNetworkAcls",
            {"NetworkAclId": "{network_acl_id}", "RuleNumber": "{rule_number}", "Egress": "{egress}"},
            nested="Entries",
            fold=str.lower,
            check=PROTOCOL,
        ),
        import_id="{network_acl_id}:{rule_number}:{protocol}:{egress}",
    ),
    "aws_route": kind(
        _route("DestinationCidrBlock", "{destination_cidr_block}"),
        _route("DestinationIpv6CidrBlock", "{destination_ipv6_cidr_block}"),
        _route("DestinationPrefixListId", "{destination_prefix_list_id}"),
        parent(_ROUTE_TABLE, id="{route_table_id}"),
        # The local route can be adopted and redirected, but not deleted.
        kept_if={"gateway_id": "local", "origin": "CreateRouteTable"},
        import_id=(
            "{route_table_id}_{destination_cidr_block}",
            "{route_table_id}_{destination_ipv6_cidr_block}",
            "{route_table_id}_{destination_prefix_list_id}",
        ),
    ),
    "aws_route_table": _ROUTE_TABLE,
    "aws_route_table_association": kind(
        filtered(
            "DescribeRouteTables",
            "association.route-table-association-id",
            "RouteTableAssociationId",
            items="RouteTables[].Associations[]",
            dead={"AssociationState.State": ("disassociated", "disassociating")},
        ),
        import_id=("{subnet_id}/{route_table_id}", "{gateway_id}/{route_table_id}"),
    ),
    "aws_security_group": filtered("DescribeSecurityGroups", "group-id", "GroupId"),
    "aws_security_group_rule": kind(
        # The rule's id is empty if it has several sources, or an old provider made it.
        using(_RULE, id="{security_group_rule_id}"),
        using(
            filtered("DescribeSecurityGroupRules", "group-id", "GroupId", check=RULE_SOURCES),
            id="{security_group_id}",
        ),
        import_id="{security_group_id}_{type}_{protocol|protocol}_{from_port}_{to_port}{self|self?}"
        "{cidr_blocks|suffix?}{ipv6_cidr_blocks|suffix?}{prefix_list_ids|suffix?}"
        "{source_security_group_id|suffix?}",
    ),
    "aws_subnet": _SUBNET,
    "aws_vpc": _VPC,
    "aws_vpc_block_public_access_exclusion": find(
        "ec2:DescribeVpcBlockPublicAccessExclusions",
        "ExclusionId",
        {"MaxResults": 1000},
        dead=_DELETE_STARTED,
        next_page="NextToken",
    ),
    "aws_vpc_block_public_access_options": kept(),  # A destroy only resets it.
    "aws_vpc_dhcp_options": filtered("DescribeDhcpOptions", "dhcp-options-id", "DhcpOptionsId"),
    "aws_vpc_dhcp_options_association": kind(
        replace(
            using(_VPC, id="{vpc_id}"), match={"VpcId": "{vpc_id}", "DhcpOptionsId": "{dhcp_options_id}"}
        ),
        kept_if={"dhcp_options_id": "default"},
        import_id="{vpc_id}",
    ),
    "aws_vpc_endpoint": _in_vpc("VpcEndpoint", dead={"State": DELETED}),
    "aws_vpc_ipam": find("ec2:DescribeIpams", "IpamId", dead=_DELETE_STARTED),
    "aws_vpc_ipam_pool": find("ec2:DescribeIpamPools", "IpamPoolId", dead=_DELETE_STARTED),
    "aws_vpc_ipam_pool_cidr": find(
        "ec2:GetIpamPoolCidrs",
        {"Cidr": "{cidr}"},
        {"IpamPoolId": "{ipam_pool_id}"},
        not_found="InvalidIpamPoolId.NotFound",
        dead={"State": ("deprovisioned", "pending-deprovision")},
        same={"IpamPoolCidrId": "{ipam_pool_cidr_id}"},
    ),
    "aws_vpc_ipv4_cidr_block_association": _block("CidrBlockAssociationSet", "CidrBlockState"),
    "aws_vpc_ipv6_cidr_block_association": _block("Ipv6CidrBlockAssociationSet", "Ipv6CidrBlockState"),
    "aws_vpc_security_group_egress_rule": _RULE,
    "aws_vpc_security_group_ingress_rule": _RULE,
    "aws_vpn_gateway": _VPN_GATEWAY,
    "aws_vpn_gateway_attachment": kind(
        replace(
            using(_VPN_GATEWAY, id="{vpn_gateway_id}"),
            nested="VpcAttachments",
            match={"VpnGatewayId": "{vpn_gateway_id}", "VpcId": "{vpc_id}"},
            dead=("detached", "detaching"),
        ),
        import_id=(),
    ),
    "aws_vpn_gateway_route_propagation": kind(
        replace(
            using(_ROUTE_TABLE, id="{route_table_id}"),
            nested="PropagatingVgws",
            match={"RouteTableId": "{route_table_id}", "GatewayId": "{vpn_gateway_id}"},
        ),
        import_id=(),
    ),
}
