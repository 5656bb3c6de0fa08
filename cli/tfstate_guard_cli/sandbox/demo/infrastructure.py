"""Objects that really exist in the sandbox's account, for the guard's probes to find."""

from tfstate_guard.aws import Clients
from tfstate_guard_cli.common.invented_state import Instance
from tfstate_guard_cli.sandbox.cloud import ACCOUNT, REGION


def stack(aws: Clients, name: str) -> list[Instance]:
    """A VPC, two subnets and a role, in the order of their creation."""
    network = vpc(aws)
    return [network, subnet(aws, network, 0), subnet(aws, network, 1), role(aws, name)]


def vpc(aws: Clients) -> Instance:
    made = aws("ec2").create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
    return Instance("aws_vpc", "main", _in_ec2("vpc", made))


def subnet(aws: Clients, network: Instance, number: int) -> Instance:
    made = aws("ec2").create_subnet(VpcId=network.attributes["id"], CidrBlock=f"10.0.{number}.0/24")
    return Instance("aws_subnet", f"private_{number}", _in_ec2("subnet", made["Subnet"]["SubnetId"]))


def security_group(aws: Clients, network: Instance, name: str) -> Instance:
    made = aws("ec2").create_security_group(GroupName=name, Description=name, VpcId=network.attributes["id"])
    return Instance("aws_security_group", "web", _in_ec2("security-group", made["GroupId"]))


def nat_gateway(aws: Clients) -> Instance:
    """Its attributes name no account, so the guard can't ask about it."""
    inside = subnet(aws, vpc(aws), 0).attributes["id"]
    made = aws("ec2").create_nat_gateway(SubnetId=inside, ConnectivityType="private")
    return Instance(
        "aws_nat_gateway", "main", {"id": made["NatGateway"]["NatGatewayId"], "subnet_id": inside}
    )


def role(aws: Clients, name: str) -> Instance:
    made = aws("iam").create_role(RoleName=name, AssumeRolePolicyDocument="{}")["Role"]
    return Instance(
        "aws_iam_role", "app", {"id": name, "name": name, "arn": made["Arn"], "unique_id": made["RoleId"]}
    )


def destroy(aws: Clients, instances: list[Instance]) -> None:
    """Takes what `stack` made."""
    network, *subnets, app = (instance.attributes["id"] for instance in instances)
    aws("iam").delete_role(RoleName=app)
    for inside in subnets:
        aws("ec2").delete_subnet(SubnetId=inside)
    aws("ec2").delete_vpc(VpcId=network)


def _in_ec2(kind: str, identifier: str) -> dict[str, str]:
    return {
        "id": identifier,
        "arn": f"arn:aws:ec2:{REGION}:{ACCOUNT}:{kind}/{identifier}",
        "owner_id": ACCOUNT,
    }
