"""The construct for the accounts that a guarded bucket's states describe."""

from collections.abc import Sequence

from aws_cdk import Aws
from aws_cdk import aws_iam as iam
from constructs import Construct

from tfstate_guard.settings import Policy
from tfstate_guard_cdk._nag import acknowledge_probes
from tfstate_guard_deploy.options import read_trust
from tfstate_guard_deploy.probe_template import probe_role


class ProbeRole(Construct):
    """A read-only role that only the guards in `guard_accounts` can assume. See docs/deploy.md."""

    role_arn: str

    def __init__(
        self, scope: Construct, id: str, *, guard_accounts: Sequence[str], name: str = Policy().probe_role
    ) -> None:
        given, managed = probe_role(*read_trust(guard_accounts, name), Aws.PARTITION)
        super().__init__(scope, id)
        (policy,) = given["Policies"]
        role = iam.CfnRole(
            self,
            "Role",
            role_name=given["RoleName"],
            description=given["Description"],
            assume_role_policy_document=given["AssumeRolePolicyDocument"],
            policies=[{"policyName": policy["PolicyName"], "policyDocument": policy["PolicyDocument"]}],
        )
        acknowledge_probes(role, policy["PolicyDocument"]["Statement"])
        for number, document in enumerate(managed, 1):
            more = iam.CfnManagedPolicy(self, f"Probes{number}", policy_document=document, roles=[role.ref])
            acknowledge_probes(more, document["Statement"])
        self.role_arn = role.attr_arn
