"""DNS, certificates, APIs, content delivery and firewalls."""

import re
from dataclasses import replace
from typing import Any

from tfstate_guard.catalogue.checks import SIGNING
from tfstate_guard.catalogue.entry import (
    NOT_FOUND,
    Entries,
    Fields,
    Lookup,
    ResourceType,
    described,
    find,
    get,
    kept,
    kind,
    parent,
    using,
    within,
)

_OCTAL = re.compile(r"\\([0-3][0-7]{2})")


def _dns_name(name: str) -> str:
    r"""Route 53 answers in lower case, with a final dot, and with `\052` for `*`."""
    return _OCTAL.sub(lambda code: chr(int(code[1], 8)), name).lower().removesuffix(".")


def _gateway(call: str, path: str, match: Fields, of: dict[str, str] | None = None, **options: Any) -> Lookup:
    """Only these listings are allowed: elsewhere `apigateway:GET` shows API keys and stage variables."""
    items, limit = ("items", {"limit": 500}) if call.startswith("apigateway:") else ("Items", {})
    return find(
        call,
        match,
        (of or {}) | limit,
        items=items,
        not_found="NotFoundException" if of else (),
        iam_action="apigateway:GET",
        iam_resource=f"arn:{{@partition}}:apigateway:*::{path}",
        **options,
    )


def _base_path(**private: str) -> Lookup:
    return _gateway(
        "apigateway:GetBasePathMappings",
        "/domainnames/*/basepathmappings",
        {"basePath": "{base_path|base_path}"},
        {"domainName": "{domain_name}", **private},
        same={"restApiId": "{api_id}"},
    )


def _dnssec(items: str, **options: Any) -> ResourceType:
    params = {"HostedZoneId": "{hosted_zone_id}"}
    lookup = get("route53:GetDNSSEC", params, items, not_found="NoSuchHostedZone", **options)
    return within(parent(_ZONE, id="{hosted_zone_id}"), lookup)


def _firewall(name: str) -> Lookup:
    """Listed, since getting one shows the header values that it matches."""
    return find(f"wafv2:List{name}", "Id", {"Scope": "{scope}"}, next_page="NextMarker")


def _cloudfront(name: str) -> Lookup:
    return get(f"cloudfront:Get{name}", "Id", name, not_found=f"NoSuch{name}")


# In IAM, `*` would span slashes too, and so reach a stage that is named like the listing.
_API_ID = "?" * 10
_ZONE = get("route53:GetHostedZone", "Id", "HostedZone", not_found="NoSuchHostedZone")
_REST_API = _gateway("apigateway:GetRestApis", "/restapis", "id")
_IN_REST_API = parent(_REST_API, id="{rest_api_id}")
# Private domains can share a name with each other and with a public one.
_API_DOMAIN = _gateway(
    "apigateway:GetDomainNames", "/domainnames", {"domainName": "{id}", "domainNameId": "{domain_name_id?}"}
)
_API = _gateway("apigatewayv2:GetApis", "/apis", "ApiId")
_IN_API = kind(parent(_API, id="{api_id}"), import_id="{api_id}/{id}")
_WEB_ACL = _firewall("WebACLs")
_FIREWALL_ID = "{id}/{name}/{scope}"
# Asking a resource for its web ACL shows the rules. Unless told otherwise, this lists load balancers.
_PROTECTED_BALANCER = find(
    "wafv2:ListResourcesForWebACL",
    {"@": "{resource_arn|balancer}"},
    {"WebACLArn": "{web_acl_arn}"},
    items="ResourceArns",
    not_found="WAFNonexistentItemException",
)
_NAMESPACE = get("servicediscovery:GetNamespace", "Id", "Namespace", not_found="NamespaceNotFound")


def _of_web_acl(attribute: str) -> Lookup:
    return parent(replace(_WEB_ACL, match={"ARN": f"{{{attribute}}}"}), scope=f"{{{attribute}|scope}}")


TYPES: Entries = {
    # The provider drops one whose validation timed out from the state, too.
    "aws_acm_certificate": described(
        "acm", "Certificate", "Arn", not_found=NOT_FOUND, dead={"Status": "VALIDATION_TIMED_OUT"}
    ),
    "aws_acm_certificate_validation": kept(import_id=()),
    "aws_api_gateway_base_path_mapping": within(
        parent(_API_DOMAIN, id="{domain_name}"), _base_path(domainNameId="{domain_name_id}"), _base_path()
    ),
    "aws_api_gateway_deployment": within(
        _IN_REST_API,
        _gateway(
            "apigateway:GetDeployments",
            f"/restapis/{_API_ID}/deployments",
            "id",
            {"restApiId": "{rest_api_id}"},
        ),
        import_id="{rest_api_id}/{id}",
    ),
    "aws_api_gateway_domain_name": using(_API_DOMAIN, id="{domain_name}"),
    "aws_api_gateway_integration": kind(_IN_REST_API, import_id="{rest_api_id}/{resource_id}/{http_method}"),
    "aws_api_gateway_method": kind(_IN_REST_API, import_id="{rest_api_id}/{resource_id}/{http_method}"),
    "aws_api_gateway_resource": kind(_IN_REST_API, import_id="{rest_api_id}/{id}"),
    "aws_api_gateway_rest_api": kind(_REST_API, arn="execution_arn"),
    "aws_api_gateway_stage": kind(_IN_REST_API, arn="execution_arn", import_id="{rest_api_id}/{stage_name}"),
    "aws_apigatewayv2_api": kind(_API, arn="execution_arn"),
    "aws_apigatewayv2_integration": _IN_API,
    "aws_apigatewayv2_route": within(
        parent(_API, id="{api_id}"),
        _gateway("apigatewayv2:GetRoutes", f"/apis/{_API_ID}/routes", "RouteId", {"ApiId": "{api_id}"}),
        import_id="{api_id}/{id}",
    ),
    "aws_apigatewayv2_stage": _IN_API,
    "aws_cloudfront_cache_policy": _cloudfront("CachePolicy"),
    # Getting or listing distributions shows the headers that they send to their origins.
    # So ask for an invalidation that isn't there, and see which of the two AWS misses.
    # AWS doesn't say which it looks for first, so only the second call shows a distribution alive.
    "aws_cloudfront_distribution": get(
        "cloudfront:GetInvalidation",
        {"DistributionId": "{id}", "Id": "I0000000000000"},
        not_found="NoSuchDistribution",
        found=("NoSuchInvalidation",),
        confirm_found=get(
            "cloudfront:ListTagsForResource",
            {"Resource": "arn:{@partition}:cloudfront::{@account}:distribution/{id}"},
            not_found="NoSuchResource",
        ),
    ),
    "aws_cloudfront_origin_access_control": _cloudfront("OriginAccessControl"),
    "aws_cloudfront_origin_request_policy": _cloudfront("OriginRequestPolicy"),
    "aws_globalaccelerator_endpoint_group": described(
        "globalaccelerator", "EndpointGroup", "Arn", not_found="EndpointGroupNotFoundException"
    ),
    "aws_route53_hosted_zone_dnssec": _dnssec("Status", check=SIGNING),
    "aws_route53_key_signing_key": _dnssec(
        "KeySigningKeys", match={"Name": "{name}"}, dead={"Status": "DELETING"}, created="CreatedDate"
    ),
    "aws_route53_record": kind(
        find(
            "route53:ListResourceRecordSets",
            {"Name": "{fqdn}", "Type": "{type|deletable}", "SetIdentifier": "{set_identifier?}"},
            {"HostedZoneId": "{zone_id}"},
            not_found="NoSuchHostedZone",
            fold=_dns_name,
        ),
        parent(_ZONE, id="{zone_id}"),
        import_id=("{zone_id}_{name}_{type}_{set_identifier}", "{zone_id}_{name?}_{type}"),
    ),
    "aws_route53_vpc_association_authorization": within(
        parent(_ZONE, id="{zone_id}"),
        find(
            "route53:ListVPCAssociationAuthorizations",
            {"VPCId": "{vpc_id}"},
            {"HostedZoneId": "{zone_id}"},
            items="VPCs",
            not_found="NoSuchHostedZone",
        ),
    ),
    "aws_route53_zone": _ZONE,
    # By the VPC, since the zone may belong to another account.
    "aws_route53_zone_association": find(
        "route53:ListHostedZonesByVPC",
        {"HostedZoneId": "{zone_id}"},
        {"VPCId": "{vpc_id}", "VPCRegion": "{vpc_region}"},
        items="HostedZoneSummaries",
        fold=lambda zone: zone.removeprefix("/hostedzone/"),
        next_page="NextToken",
    ),
    "aws_service_discovery_http_namespace": _NAMESPACE,
    "aws_service_discovery_private_dns_namespace": kind(_NAMESPACE, import_id="{id}:{vpc}"),
    "aws_service_discovery_public_dns_namespace": _NAMESPACE,
    "aws_service_discovery_service": get(
        "servicediscovery:GetService", "Id", "Service", not_found="ServiceNotFound"
    ),
    "aws_shield_protection": described("shield", "Protection", "Id", not_found=NOT_FOUND),
    "aws_wafv2_ip_set": kind(_firewall("IPSets"), import_id=_FIREWALL_ID),
    "aws_wafv2_regex_pattern_set": kind(_firewall("RegexPatternSets"), import_id=_FIREWALL_ID),
    "aws_wafv2_web_acl": kind(_WEB_ACL, import_id=_FIREWALL_ID),
    "aws_wafv2_web_acl_association": within(
        _of_web_acl("web_acl_arn"),
        _PROTECTED_BALANCER,
        arn="web_acl_arn",
        import_id="{web_acl_arn},{resource_arn}",
    ),
    "aws_wafv2_web_acl_logging_configuration": within(
        _of_web_acl("resource_arn"),
        find(
            "wafv2:ListLoggingConfigurations",
            {"ResourceArn": "{resource_arn}"},
            {"Scope": "{resource_arn|scope}", "LogScope": "CUSTOMER"},
            next_page="NextMarker",
        ),
        arn="resource_arn",
    ),
}
