from tests.probes.recipes.book import child, fresh, recipe
from tests.probes.recipes.network import new_balancer, new_vpc
from tests.probes.states import REGION


@recipe("aws_acm_certificate")
def certificate(aws):
    yield {"id": (made := aws("acm").request_certificate(DomainName="a.example")["CertificateArn"])}
    aws("acm").delete_certificate(CertificateArn=made)


@recipe("aws_api_gateway_rest_api")
def rest_api(aws):
    yield {"id": (made := aws("apigateway").create_rest_api(name=fresh())["id"])}
    aws("apigateway").delete_rest_api(restApiId=made)


@recipe("aws_api_gateway_domain_name")
def api_domain(aws):
    aws("apigateway").create_domain_name(domainName=(name := f"{fresh()}.example"))
    yield {"id": name, "domain_name": name}
    aws("apigateway").delete_domain_name(domainName=name)


@recipe("aws_apigatewayv2_api")
def http_api(aws):
    yield {"id": (made := aws("apigatewayv2").create_api(Name=fresh(), ProtocolType="HTTP")["ApiId"])}
    aws("apigatewayv2").delete_api(ApiId=made)


child(
    rest_api,
    *(f"aws_api_gateway_{name}" for name in ["integration", "method", "resource", "stage"]),
    rest_api_id="{id}",
)
child(http_api, *(f"aws_apigatewayv2_{name}" for name in ["integration", "stage"]), api_id="{id}")


@recipe("aws_api_gateway_deployment")
def deployment(aws):
    gateway, api = aws("apigateway"), next(rest_api(aws))["id"]
    method = {"restApiId": api, "resourceId": gateway.get_resources(restApiId=api)["items"][0]["id"]}
    gateway.put_method(**method, httpMethod="GET", authorizationType="NONE")
    gateway.put_integration(**method, httpMethod="GET", type="MOCK")
    made, _ = (gateway.create_deployment(restApiId=api)["id"] for _ in range(2))
    yield {"id": made, "rest_api_id": api}
    gateway.delete_deployment(restApiId=api, deploymentId=made)


@recipe("aws_api_gateway_base_path_mapping")
def base_path_mapping(aws):
    domain, api = next(api_domain(aws))["id"], next(rest_api(aws))["id"]
    aws("apigateway").create_base_path_mapping(domainName=domain, restApiId=api)
    aws("apigateway").create_base_path_mapping(domainName=domain, restApiId=api, basePath="other")
    yield {"id": f"{domain}/", "domain_name": domain, "base_path": "", "api_id": api}
    aws("apigateway").delete_base_path_mapping(domainName=domain, basePath="(none)")


@recipe("aws_apigatewayv2_route")
def http_route(aws):
    api = next(http_api(aws))["id"]
    made, _ = (aws("apigatewayv2").create_route(ApiId=api, RouteKey=f"GET /{n}")["RouteId"] for n in range(2))
    yield {"id": made, "api_id": api}
    aws("apigatewayv2").delete_route(ApiId=api, RouteId=made)


@recipe("aws_cloudfront_distribution")
def distribution(aws):
    origin = {"Id": "o", "DomainName": "a.s3.amazonaws.com", "S3OriginConfig": {"OriginAccessIdentity": ""}}
    config = {
        "CallerReference": fresh(),
        "Origins": {"Quantity": 1, "Items": [origin]},
        "DefaultCacheBehavior": {"TargetOriginId": "o", "ViewerProtocolPolicy": "allow-all"},
        "Comment": "",
        "Enabled": False,
    }
    made = aws("cloudfront").create_distribution(DistributionConfig=config)
    yield {"id": made["Distribution"]["Id"], "arn": made["Distribution"]["ARN"]}
    aws("cloudfront").delete_distribution(Id=made["Distribution"]["Id"], IfMatch=made["ETag"])


@recipe("aws_cloudfront_origin_access_control")
def access_control(aws):
    config = {
        "Name": fresh(),
        "SigningProtocol": "sigv4",
        "SigningBehavior": "always",
        "OriginAccessControlOriginType": "s3",
    }
    made = aws("cloudfront").create_origin_access_control(OriginAccessControlConfig=config)
    yield {"id": made["OriginAccessControl"]["Id"]}
    aws("cloudfront").delete_origin_access_control(Id=made["OriginAccessControl"]["Id"])


@recipe("aws_route53_zone")
def zone(aws, **options):
    made = aws("route53").create_hosted_zone(Name="x.example", CallerReference=fresh(), **options)
    yield {"id": (zone_id := made["HostedZone"]["Id"].removeprefix("/hostedzone/"))}
    aws("route53").delete_hosted_zone(Id=zone_id)


@recipe("aws_route53_record")
def record(aws):
    zone_id = next(zone(aws))["id"]
    records = {"Name": "a.x.example", "Type": "A", "TTL": 1, "ResourceRecords": [{"Value": "10.0.0.1"}]}

    def change(action):
        batch = {"Changes": [{"Action": action, "ResourceRecordSet": records}]}
        aws("route53").change_resource_record_sets(HostedZoneId=zone_id, ChangeBatch=batch)

    change("CREATE")
    yield {"id": f"{zone_id}_a_A", "zone_id": zone_id, "fqdn": "a.x.example", "type": "A"}
    change("DELETE")


@recipe("aws_route53_zone_association")
def zone_association(aws):
    first, second = ({"VPCId": new_vpc(aws), "VPCRegion": REGION} for _ in range(2))
    zone_id = next(zone(aws, VPC=first, HostedZoneConfig={"PrivateZone": True}))["id"]
    aws("route53").associate_vpc_with_hosted_zone(HostedZoneId=zone_id, VPC=second)
    yield {"id": "association", "zone_id": zone_id, "vpc_id": second["VPCId"], "vpc_region": REGION}
    aws("route53").disassociate_vpc_from_hosted_zone(HostedZoneId=zone_id, VPC=second)


@recipe(*(f"aws_service_discovery_{name}_namespace" for name in ["http", "private_dns", "public_dns"]))
def namespace(aws):
    discovery = aws("servicediscovery")
    started = discovery.create_http_namespace(Name=fresh())["OperationId"]
    yield {"id": (made := discovery.get_operation(OperationId=started)["Operation"]["Targets"]["NAMESPACE"])}
    discovery.delete_namespace(Id=made)


@recipe("aws_service_discovery_service")
def discovered_service(aws):
    made = aws("servicediscovery").create_service(Name="s", NamespaceId=next(namespace(aws))["id"])
    yield {"id": made["Service"]["Id"]}
    aws("servicediscovery").delete_service(Id=made["Service"]["Id"])


@recipe("aws_shield_protection")
def protection(aws):
    made = aws("shield").create_protection(Name=fresh(), ResourceArn=new_balancer(aws))["ProtectionId"]
    yield {"id": made}
    aws("shield").delete_protection(ProtectionId=made)


def _firewall(aws, noun, **params):
    named = {"Name": fresh(), "Scope": "REGIONAL"}
    made = getattr(aws("wafv2"), f"create_{noun}")(**named, **params)["Summary"]
    yield {"id": made["Id"], "arn": made["ARN"], "scope": "REGIONAL"}
    getattr(aws("wafv2"), f"delete_{noun}")(**named, Id=made["Id"], LockToken=made["LockToken"])


@recipe("aws_wafv2_web_acl")
def web_acl(aws):
    visibility = {"SampledRequestsEnabled": False, "CloudWatchMetricsEnabled": False, "MetricName": "m"}
    return _firewall(aws, "web_acl", DefaultAction={"Allow": {}}, VisibilityConfig=visibility)


@recipe("aws_wafv2_ip_set")
def ip_set(aws):
    return _firewall(aws, "ip_set", IPAddressVersion="IPV4", Addresses=[])


@recipe("aws_wafv2_regex_pattern_set")
def pattern_set(aws):
    return _firewall(aws, "regex_pattern_set", RegularExpressionList=[])


@recipe("aws_wafv2_web_acl_logging_configuration")
def web_acl_logging(aws):
    arn, logs = next(web_acl(aws))["arn"], ["arn:aws:s3:::aws-waf-logs-a"]
    aws("wafv2").put_logging_configuration(
        LoggingConfiguration={"ResourceArn": arn, "LogDestinationConfigs": logs}
    )
    yield {"id": arn, "resource_arn": arn}
    aws("wafv2").delete_logging_configuration(ResourceArn=arn)
