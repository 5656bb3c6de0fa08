"""The construct for the accounts that a guarded bucket's states describe."""

from collections.abc import Sequence

from aws_cdk import Aws
from aws_cdk import aws_iam as iam
from constructs import Construct

from tfstate_guard.probes.policy import iam_statements
from tfstate_guard_cdk._nag import acknowledge_wildcards
from tfstate_guard_deploy.options import Options, read_trust
from tfstate_guard_deploy.probe_template import WILDCARD_REASON, role_properties


class ProbeRole(Construct):
    """A read-only role that only the guards in `guard_accounts` can assume. See docs/accounts.md."""

    role_arn: str

    def __init__(
        self, scope: Construct, id: str, *, guard_accounts: Sequence[str], name: str = Options.probe_role
    ) -> None:
        given = role_properties(*read_trust(guard_accounts, name), Aws.PARTITION)
        super().__init__(scope, id)
        role = iam.CfnRole(
            self,
            "Role",
            role_name=given["RoleName"],
            description=given["Description"],
            assume_role_policy_document=given["AssumeRolePolicyDocument"],
            policies=[
                iam.CfnRole.PolicyProperty(
                    policy_name=policy["PolicyName"], policy_document=policy["PolicyDocument"]
                )
                for policy in given["Policies"]
            ],
        )
        probed = [arn for statement in iam_statements(Aws.PARTITION) for arn in statement["Resource"]]
        acknowledge_wildcards(role, probed, WILDCARD_REASON)
        self.role_arn = role.attr_arn
