"""The permissions that the probes need, derived from the catalogue."""

from collections.abc import Iterable
from typing import Any

from tfstate_guard.catalogue.known import CATALOGUE
from tfstate_guard.grouping import collected, grouped

Grant = tuple[str, str]  # An action, and a resource that may hold `{@partition}`.

# The calls for which the first policies had no room. Add a new one at the end: IAM updates each policy on
# its own, so a grant that moved to another would be denied for a moment, and that could change a verdict.
ADDED_CALLS = [
    "apigateway:GetBasePathMappings",
    "apigateway:GetDeployments",
    "apigatewayv2:GetRoutes",
    "application-autoscaling:DescribeScalingPolicies",
    "application-autoscaling:DescribeScheduledActions",
    "autoscaling:DescribePolicies",
    "autoscaling:DescribeScheduledActions",
    "autoscaling:DescribeTrafficSources",
    "cognito-idp:DescribeUserPoolDomain",
    "dynamodb:GetResourcePolicy",
    "ec2:GetTransitGatewayRouteTableAssociations",
    "ec2:GetTransitGatewayRouteTablePropagations",
    "ec2:SearchTransitGatewayRoutes",
    "ecr:GetRegistryPolicy",
    "eks:ListAssociatedAccessPolicies",
    "grafana:ListPermissions",
    "lambda:GetFunctionEventInvokeConfig",
    "lambda:GetFunctionUrlConfig",
    "lambda:GetProvisionedConcurrencyConfig",
    "logs:DescribeLogStreams",
    "logs:GetDataProtectionPolicy",
    "opensearch:ListVpcEndpointAccess",
    "route53:GetDNSSEC",
    "route53:ListVPCAssociationAuthorizations",
    "secretsmanager:GetResourcePolicy",
    "sns:GetDataProtectionPolicy",
    "sns:GetSubscriptionAttributes",
    "wafv2:ListLoggingConfigurations",
]


def first_grants() -> list[Grant]:
    return sorted({grant for call, grant in _by_call() if call not in ADDED_CALLS})


def added_grants() -> list[Grant]:
    """In the order of their addition."""
    added = sorted((ADDED_CALLS.index(call), grant) for call, grant in _by_call() if call in ADDED_CALLS)
    return [grant for _, grant in added]


def _by_call() -> set[tuple[str, Grant]]:
    lookups = (lookup for kind in CATALOGUE.values() for lookup in kind.calls)
    return {(f"{each.service}:{each.operation}", (each.action, each.iam_resource)) for each in lookups}


def iam_statements(partition: str, grants: Iterable[Grant] | None = None) -> list[dict[str, Any]]:
    """IAM policy statements, as JSON, for these grants or else for all. `partition` may be a CDK token."""
    wanted = first_grants() + added_grants() if grants is None else grants
    resources_of = collected(
        (action, resource.replace("{@partition}", partition)) for action, resource in wanted
    )
    actions_on = grouped(sorted(resources_of), lambda action: tuple(sorted(set(resources_of[action]))))
    return [
        {"Effect": "Allow", "Action": actions, "Resource": list(resources)}
        for resources, actions in sorted(actions_on.items())
    ]
