from tests.probes.recipes.book import fresh, recipe
from tests.probes.states import ACCOUNT, REGION


def new_vpc(aws):
    return aws("ec2").create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]


def new_subnets(aws):
    vpc = new_vpc(aws)
    made = [
        aws("ec2").create_subnet(VpcId=vpc, CidrBlock=f"10.0.{n}.0/24", AvailabilityZone=REGION + zone)
        for n, zone in enumerate("ab")
    ]
    return [subnet["Subnet"]["SubnetId"] for subnet in made]


def new_group(aws):
    return aws("ec2").create_security_group(GroupName=fresh(), Description="d", VpcId=new_vpc(aws))["GroupId"]


def new_route_table(aws):
    return aws("ec2").create_route_table(VpcId=new_vpc(aws))["RouteTable"]["RouteTableId"]


def new_transit_gateway(aws):
    return aws("ec2").create_transit_gateway()["TransitGateway"]["TransitGatewayId"]


def new_balancer(aws):
    made = aws("elbv2").create_load_balancer(Name=fresh(), Subnets=new_subnets(aws))
    return made["LoadBalancers"][0]["LoadBalancerArn"]


ANSWER = [
    {"Type": "fixed-response", "FixedResponseConfig": {"StatusCode": "200", "ContentType": "text/plain"}}
]


def new_listener(aws, **options):
    made = aws("elbv2").create_listener(
        LoadBalancerArn=new_balancer(aws), Protocol="HTTP", Port=80, DefaultActions=ANSWER, **options
    )
    return made["Listeners"][0]["ListenerArn"]


@recipe("aws_vpc", "aws_default_vpc")
def vpc(aws):
    yield {"id": (made := new_vpc(aws)), "force_destroy": True}
    aws("ec2").delete_vpc(VpcId=made)


@recipe("aws_subnet", "aws_default_subnet")
def subnet(aws):
    yield {"id": (made := new_subnets(aws)[0]), "force_destroy": True}
    aws("ec2").delete_subnet(SubnetId=made)


@recipe("aws_security_group")
def group(aws):
    yield {"id": (made := new_group(aws))}
    aws("ec2").delete_security_group(GroupId=made)


def _rule(aws, direction):
    permission = {"IpProtocol": "tcp", "FromPort": 1, "ToPort": 1, "IpRanges": [{"CidrIp": "10.0.0.0/8"}]}
    params = {"GroupId": new_group(aws), "IpPermissions": [permission]}
    made = getattr(aws("ec2"), f"authorize_security_group_{direction}")(**params)
    rule = made["SecurityGroupRules"][0]["SecurityGroupRuleId"]
    yield {"id": rule, "security_group_rule_id": rule, "security_group_id": params["GroupId"]}
    getattr(aws("ec2"), f"revoke_security_group_{direction}")(**params)


@recipe("aws_security_group_rule", "aws_vpc_security_group_ingress_rule")
def ingress(aws):
    return _rule(aws, "ingress")


@recipe("aws_vpc_security_group_egress_rule")
def egress(aws):
    return _rule(aws, "egress")


@recipe("aws_internet_gateway")
def internet_gateway(aws):
    yield {"id": (made := aws("ec2").create_internet_gateway()["InternetGateway"]["InternetGatewayId"])}
    aws("ec2").delete_internet_gateway(InternetGatewayId=made)


@recipe("aws_route_table")
def route_table(aws):
    yield {"id": (made := new_route_table(aws))}
    aws("ec2").delete_route_table(RouteTableId=made)


@recipe("aws_route")
def route(aws):
    params = {"RouteTableId": new_route_table(aws), "DestinationCidrBlock": "0.0.0.0/0"}
    aws("ec2").create_route(**params, GatewayId=next(internet_gateway(aws))["id"])
    yield {"id": "r-1", "route_table_id": params["RouteTableId"], "destination_cidr_block": "0.0.0.0/0"}
    aws("ec2").delete_route(**params)


@recipe("aws_route_table_association")
def association(aws):
    made = aws("ec2").associate_route_table(RouteTableId=new_route_table(aws), SubnetId=new_subnets(aws)[0])
    yield {"id": made["AssociationId"]}
    aws("ec2").disassociate_route_table(AssociationId=made["AssociationId"])


@recipe("aws_network_acl")
def acl(aws):
    made = aws("ec2").create_network_acl(VpcId=new_vpc(aws))["NetworkAcl"]
    yield {"id": made["NetworkAclId"], "vpc_id": made["VpcId"]}
    aws("ec2").delete_network_acl(NetworkAclId=made["NetworkAclId"])


@recipe("aws_eip")
def address(aws):
    yield {"id": (made := aws("ec2").allocate_address(Domain="vpc")["AllocationId"])}
    aws("ec2").release_address(AllocationId=made)


@recipe("aws_nat_gateway")
def nat_gateway(aws):
    made = aws("ec2").create_nat_gateway(SubnetId=new_subnets(aws)[0], ConnectivityType="private")
    yield {"id": made["NatGateway"]["NatGatewayId"]}
    aws("ec2").delete_nat_gateway(NatGatewayId=made["NatGateway"]["NatGatewayId"])


@recipe("aws_vpc_endpoint")
def endpoint(aws):
    made = aws("ec2").create_vpc_endpoint(
        VpcId=new_vpc(aws), VpcEndpointType="Gateway", ServiceName="com.amazonaws.us-east-1.s3"
    )
    yield {"id": made["VpcEndpoint"]["VpcEndpointId"], "vpc_id": made["VpcEndpoint"]["VpcId"]}
    aws("ec2").delete_vpc_endpoints(VpcEndpointIds=[made["VpcEndpoint"]["VpcEndpointId"]])


@recipe("aws_flow_log")
def flow_log(aws):
    aws("s3").create_bucket(Bucket=(bucket := fresh()))
    made = aws("ec2").create_flow_logs(
        ResourceType="VPC",
        ResourceIds=[new_vpc(aws)],
        TrafficType="ALL",
        LogDestinationType="s3",
        LogDestination=f"arn:aws:s3:::{bucket}",
    )
    yield {"id": made["FlowLogIds"][0]}
    aws("ec2").delete_flow_logs(FlowLogIds=made["FlowLogIds"])


@recipe("aws_ec2_transit_gateway")
def transit_gateway(aws):
    yield {"id": (made := new_transit_gateway(aws))}
    aws("ec2").delete_transit_gateway(TransitGatewayId=made)


@recipe("aws_ec2_transit_gateway_route_table")
def transit_route_table(aws):
    made = aws("ec2").create_transit_gateway_route_table(TransitGatewayId=new_transit_gateway(aws))
    yield {"id": (table := made["TransitGatewayRouteTable"]["TransitGatewayRouteTableId"])}
    aws("ec2").delete_transit_gateway_route_table(TransitGatewayRouteTableId=table)


@recipe("aws_ec2_transit_gateway_route")
def transit_route(aws):
    table, block = next(transit_route_table(aws))["id"], "10.1.0.0/16"
    for each in (block, "10.1.0.0/24"):
        aws("ec2").create_transit_gateway_route(
            TransitGatewayRouteTableId=table, DestinationCidrBlock=each, Blackhole=True
        )
    yield {"id": f"{table}_{block}", "transit_gateway_route_table_id": table, "destination_cidr_block": block}
    aws("ec2").delete_transit_gateway_route(TransitGatewayRouteTableId=table, DestinationCidrBlock=block)


def _of_attachment(aws, make, delete):
    table = next(transit_route_table(aws))["id"]
    attachment = next(peering(aws))["id"]
    params = {"TransitGatewayRouteTableId": table, "TransitGatewayAttachmentId": attachment}
    make(**params)
    yield {
        "id": f"{table}_{attachment}",
        "transit_gateway_route_table_id": table,
        "transit_gateway_attachment_id": attachment,
    }
    delete(**params)


@recipe("aws_ec2_transit_gateway_route_table_association")
def transit_association(aws):
    ec2 = aws("ec2")
    return _of_attachment(
        aws, ec2.associate_transit_gateway_route_table, ec2.disassociate_transit_gateway_route_table
    )


@recipe("aws_ec2_transit_gateway_route_table_propagation")
def transit_propagation(aws):
    ec2 = aws("ec2")
    return _of_attachment(
        aws,
        ec2.enable_transit_gateway_route_table_propagation,
        ec2.disable_transit_gateway_route_table_propagation,
    )


@recipe("aws_ec2_transit_gateway_peering_attachment", "aws_ec2_transit_gateway_peering_attachment_accepter")
def peering(aws):
    made = aws("ec2").create_transit_gateway_peering_attachment(
        TransitGatewayId=new_transit_gateway(aws),
        PeerTransitGatewayId=new_transit_gateway(aws),
        PeerAccountId=ACCOUNT,
        PeerRegion=REGION,
    )
    yield {"id": (attachment := made["TransitGatewayPeeringAttachment"]["TransitGatewayAttachmentId"])}
    aws("ec2").delete_transit_gateway_peering_attachment(TransitGatewayAttachmentId=attachment)


@recipe("aws_lb", "aws_alb")
def balancer(aws):
    yield {"id": (made := new_balancer(aws))}
    aws("elbv2").delete_load_balancer(LoadBalancerArn=made)


@recipe("aws_lb_target_group", "aws_alb_target_group")
def target_group(aws):
    made = aws("elbv2").create_target_group(Name=fresh(), Protocol="HTTP", Port=80, VpcId=new_vpc(aws))
    yield {"id": (arn := made["TargetGroups"][0]["TargetGroupArn"])}
    aws("elbv2").delete_target_group(TargetGroupArn=arn)


@recipe("aws_lb_listener", "aws_alb_listener")
def listener(aws):
    yield {"id": (made := new_listener(aws))}
    aws("elbv2").delete_listener(ListenerArn=made)


@recipe("aws_lb_listener_rule", "aws_alb_listener_rule")
def listener_rule(aws):
    conditions = [{"Field": "path-pattern", "Values": ["/a"]}]
    arn = new_listener(aws)
    made = aws("elbv2").create_rule(ListenerArn=arn, Priority=1, Conditions=conditions, Actions=ANSWER)
    yield {"id": (rule := made["Rules"][0]["RuleArn"]), "listener_arn": arn}
    aws("elbv2").delete_rule(RuleArn=rule)


@recipe("aws_lb_listener_certificate", "aws_alb_listener_certificate")
def listener_certificate(aws):
    default, arn = (aws("acm").request_certificate(DomainName=f"{n}.example")["CertificateArn"] for n in "ab")
    params = {
        "ListenerArn": new_listener(aws, Certificates=[{"CertificateArn": default}]),
        "Certificates": [{"CertificateArn": arn}],
    }
    aws("elbv2").add_listener_certificates(**params)
    yield {"id": "c", "listener_arn": params["ListenerArn"], "certificate_arn": arn}
    aws("elbv2").remove_listener_certificates(**params)


def _attachment(aws, **port):
    params = {"TargetGroupArn": next(target_group(aws))["id"], "Targets": [{"Id": "10.0.0.5", **port}]}
    aws("elbv2").register_targets(**params)
    yield {"target_group_arn": params["TargetGroupArn"], "target_id": "10.0.0.5", "port": port.get("Port", 0)}
    aws("elbv2").deregister_targets(**params)
    if port:
        aws("elbv2").register_targets(
            **params | {"Targets": [{"Id": "10.0.0.5", "Port": 81}]}
        )  # Its successor.


@recipe("aws_lb_target_group_attachment")
def target_on_a_port(aws):
    return _attachment(aws, Port=8080)


@recipe("aws_alb_target_group_attachment")
def target_without_a_port(aws):
    return _attachment(aws)


@recipe("aws_network_acl_rule")
def acl_rule(aws):
    place = {"NetworkAclId": next(acl(aws))["id"], "RuleNumber": 100, "Egress": False}
    rule = {"CidrBlock": "10.0.0.0/8", "RuleAction": "allow", "PortRange": {"From": 1, "To": 1}}
    aws("ec2").create_network_acl_entry(**place, **rule, Protocol="6")
    aws("ec2").create_network_acl_entry(**place | {"Egress": True}, **rule, Protocol="6")
    yield {"network_acl_id": place["NetworkAclId"], "rule_number": 100, "egress": False, "protocol": "tcp"}
    aws("ec2").delete_network_acl_entry(**place)
    aws("ec2").create_network_acl_entry(**place, **rule, Protocol="17")  # Its successor.


@recipe("aws_vpc_dhcp_options")
def dhcp_options(aws):
    made = aws("ec2").create_dhcp_options(
        DhcpConfigurations=[{"Key": "domain-name", "Values": ["a.example"]}]
    )
    yield {"id": (options := made["DhcpOptions"]["DhcpOptionsId"])}
    aws("ec2").delete_dhcp_options(DhcpOptionsId=options)


@recipe("aws_vpc_dhcp_options_association")
def dhcp_association(aws):
    options, network = next(dhcp_options(aws))["id"], new_vpc(aws)
    aws("ec2").associate_dhcp_options(DhcpOptionsId=options, VpcId=network)
    yield {"id": f"{options}-{network}", "dhcp_options_id": options, "vpc_id": network}
    aws("ec2").associate_dhcp_options(DhcpOptionsId="default", VpcId=network)


def _block(aws, family, **params):
    made = aws("ec2").associate_vpc_cidr_block(VpcId=new_vpc(aws), **params)
    yield {"id": (block := made[f"{family}CidrBlockAssociation"]["AssociationId"]), "vpc_id": made["VpcId"]}
    aws("ec2").disassociate_vpc_cidr_block(AssociationId=block)


@recipe("aws_vpc_ipv4_cidr_block_association")
def ipv4_block(aws):
    return _block(aws, "", CidrBlock="10.1.0.0/16")


@recipe("aws_vpc_ipv6_cidr_block_association")
def ipv6_block(aws):
    return _block(aws, "Ipv6", AmazonProvidedIpv6CidrBlock=True)


@recipe("aws_egress_only_internet_gateway")
def egress_gateway(aws):
    made = aws("ec2").create_egress_only_internet_gateway(VpcId=new_vpc(aws))["EgressOnlyInternetGateway"]
    yield {"id": (gateway := made["EgressOnlyInternetGatewayId"])}
    aws("ec2").delete_egress_only_internet_gateway(EgressOnlyInternetGatewayId=gateway)


@recipe("aws_customer_gateway")
def customer_gateway(aws):
    made = aws("ec2").create_customer_gateway(Type="ipsec.1", IpAddress="192.0.2.1", BgpAsn=65000)
    yield {"id": (gateway := made["CustomerGateway"]["CustomerGatewayId"])}
    aws("ec2").delete_customer_gateway(CustomerGatewayId=gateway)


@recipe("aws_vpn_gateway")
def vpn_gateway(aws):
    yield {"id": (made := aws("ec2").create_vpn_gateway(Type="ipsec.1")["VpnGateway"]["VpnGatewayId"])}
    aws("ec2").delete_vpn_gateway(VpnGatewayId=made)


@recipe("aws_vpn_gateway_attachment")
def vpn_attachment(aws):
    params = {"VpnGatewayId": next(vpn_gateway(aws))["id"], "VpcId": new_vpc(aws)}
    aws("ec2").attach_vpn_gateway(**params)
    yield {"id": "a", "vpn_gateway_id": params["VpnGatewayId"], "vpc_id": params["VpcId"]}
    aws("ec2").detach_vpn_gateway(**params)


@recipe("aws_ec2_managed_prefix_list")
def prefix_list(aws):
    made = aws("ec2").create_managed_prefix_list(PrefixListName=fresh(), MaxEntries=1, AddressFamily="IPv4")
    yield {"id": made["PrefixList"]["PrefixListId"]}
    aws("ec2").delete_managed_prefix_list(PrefixListId=made["PrefixList"]["PrefixListId"])
