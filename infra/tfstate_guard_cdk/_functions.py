"""What the stack's Lambda functions have in common."""

from collections.abc import Sequence
from typing import Any, cast

from aws_cdk import Aws, Duration, RemovalPolicy
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_logs as logs
from constructs import Construct

from tfstate_guard_cdk._nag import acknowledge
from tfstate_guard_deploy.bundle import PYTHON_VERSION
from tfstate_guard_deploy.permissions import Site, Statement
from tfstate_guard_deploy.probe_template import GUARD_ROLE_PATH
from tfstate_guard_deploy.resources import LOG_DAYS, Function

HERE = Site(Aws.PARTITION, Aws.REGION, Aws.ACCOUNT_ID)


def python_function(
    scope: Construct, definition: Function, *, statements: Sequence[Statement], **properties: Any
) -> lambda_.Function:
    """A function whose logs expire, and whose role allows only these statements and writing those logs."""
    log_group = logs.LogGroup(scope, "Logs", removal_policy=RemovalPolicy.DESTROY)
    cast("logs.CfnLogGroup", log_group.node.default_child).retention_in_days = LOG_DAYS
    # One path for all, so that a bucket or key policy admits the whole stack with one pattern.
    role = iam.Role(
        scope, "Role", assumed_by=iam.ServicePrincipal("lambda.amazonaws.com"), path=GUARD_ROLE_PATH
    )
    log_group.grant_write(role)
    for statement in statements:
        role.add_to_policy(iam.PolicyStatement.from_json(statement))
    function = lambda_.Function(
        scope,
        "Function",
        runtime=lambda_.Runtime(
            f"python{PYTHON_VERSION}", lambda_.RuntimeFamily.PYTHON, supports_inline_code=True
        ),
        description=definition.description,
        handler=definition.handler,
        memory_size=definition.memory_size,
        timeout=Duration.seconds(definition.timeout),
        role=role,
        log_group=log_group,
        **properties,
    )
    acknowledge(function, "AwsSolutions-L1", "The runtime is the one that the pins and the tests are for.")
    # CDK always lists the role under DependsOn, which cfn-lint calls redundant.
    resource = cast("lambda_.CfnFunction", function.node.default_child)
    resource.add_metadata("cfn-lint", {"config": {"ignore_checks": ["W3005"]}})
    return function
