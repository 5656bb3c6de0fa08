"""Large states that look like real ones, from a fixed seed."""

import base64
import json
import random
from typing import Any

INSTANCES_PER_RESOURCE = 5
CHANGED = 100  # Of each kind: replaced, moved.
SECRETS_CHANGED = 5  # Of each kind: rotated, emptied.
ONE_MARKED_IN = 50
ACCOUNT, REGION = "123456789012", "eu-west-1"

Json = dict[str, Any]


def _subnet(name: str, chance: random.Random) -> tuple[str, Json]:
    subnet = f"subnet-{chance.randbytes(8).hex()}"
    return subnet, {
        "arn": f"arn:aws:ec2:{REGION}:{ACCOUNT}:subnet/{subnet}",
        "assign_ipv6_address_on_creation": False,
        "availability_zone": f"{REGION}a",
        "availability_zone_id": "euw1-az1",
        "cidr_block": f"10.{chance.randrange(256)}.{chance.randrange(256)}.0/24",
        "customer_owned_ipv4_pool": "",
        "enable_dns64": False,
        "enable_resource_name_dns_a_record_on_launch": False,
        "ipv6_cidr_block": "",
        "ipv6_native": False,
        "map_public_ip_on_launch": False,
        "outpost_arn": "",
        "owner_id": ACCOUNT,
        "private_dns_hostname_type_on_launch": "ip-name",
        "timeouts": None,
        "vpc_id": f"vpc-{chance.randbytes(8).hex()}",
    }


def _security_group(name: str, chance: random.Random) -> tuple[str, Json]:
    group = f"sg-{chance.randbytes(8).hex()}"
    rule = {"cidr_blocks": ["10.0.0.0/8"], "description": "", "protocol": "tcp", "security_groups": []}
    return group, {
        "arn": f"arn:aws:ec2:{REGION}:{ACCOUNT}:security-group/{group}",
        "description": "Managed by Terraform",
        "egress": [],
        "ingress": [{**rule, "from_port": port, "self": False, "to_port": port} for port in (80, 443)],
        "name": name,
        "owner_id": ACCOUNT,
        "revoke_rules_on_delete": False,
        "vpc_id": f"vpc-{chance.randbytes(8).hex()}",
    }


def _role(name: str, chance: random.Random) -> tuple[str, Json]:
    role = f"{name}-{chance.randbytes(4).hex()}"
    trust = {"Action": "sts:AssumeRole", "Effect": "Allow", "Principal": {"Service": "ec2.amazonaws.com"}}
    return role, {
        "arn": f"arn:aws:iam::{ACCOUNT}:role/{role}",
        "assume_role_policy": json.dumps({"Statement": [trust], "Version": "2012-10-17"}),
        "create_date": "2026-01-15T09:30:00Z",
        "description": "",
        "force_detach_policies": False,
        "inline_policy": [],
        "managed_policy_arns": ["arn:aws:iam::aws:policy/AmazonSSMManagedInstanceCore"],
        "max_session_duration": 3600,
        "name": role,
        "path": "/",
        "unique_id": f"AROA{chance.randbytes(8).hex().upper()}",
    }


_TYPES = {"aws_subnet": _subnet, "aws_security_group": _security_group, "aws_iam_role": _role}


def _resource(number: int, chance: random.Random) -> Json:
    kind, module = list(_TYPES)[number % len(_TYPES)], f"module.service_{number // 20}"
    instances, marked = [], number % ONE_MARKED_IN == 0
    for index in range(INSTANCES_PER_RESOURCE):
        name = f"service-{number}-{index}"
        identifier, attributes = _TYPES[kind](name, chance)
        tags = {"Environment": "production", "Name": name, "Team": "platform"}
        attributes.update(id=identifier, tags=tags, tags_all=tags)
        attributes |= {"token": chance.randbytes(16).hex()} if marked else {}
        instances.append(
            {
                "index_key": index if number % 2 else f"zone-{index}",
                "schema_version": 1,
                "attributes": dict(sorted(attributes.items())),
                "sensitive_attributes": [[{"type": "get_attr", "value": "token"}]] if marked else [],
                "identity_schema_version": 0,
                "identity": {"account_id": ACCOUNT, "id": identifier, "region": REGION},
                "private": base64.b64encode(chance.randbytes(60)).decode(),
                "dependencies": [f"{module}.aws_vpc.main"],
            }
        )
    return {
        "module": module,
        "mode": "managed",
        "type": kind,
        "name": f"r{number}",
        "provider": 'provider["registry.terraform.io/hashicorp/aws"]',
        "instances": instances,
    }


def two_states(objects: int) -> tuple[bytes, bytes]:
    """Indented as Terraform writes them."""

    def saved(serial: int) -> bytes:
        header = {"version": 4, "terraform_version": "1.15.5", "serial": serial, "lineage": "benchmark"}
        in_order = sorted(resources, key=lambda r: (r["module"], r["type"], r["name"]))
        return json.dumps({**header, "outputs": outputs, "resources": in_order}, indent=2).encode()

    chance = random.Random(0)  # noqa: S311 - only repeatable ids are wanted.
    resources = [_resource(number, chance) for number in range(objects // INSTANCES_PER_RESOURCE)]
    outputs = {"region": {"value": REGION, "type": "string"}}
    old, each = saved(1), CHANGED // INSTANCES_PER_RESOURCE
    changed = chance.sample([n for n in range(len(resources)) if n % ONE_MARKED_IN], 2 * each)
    for replaced, moved in zip(changed[:each], changed[each:], strict=True):
        resources[replaced] = _resource(replaced, chance)
        resources[moved]["module"] = "module.renamed"
    for number, token in ((0, ""), (ONE_MARKED_IN, chance.randbytes(16).hex())):
        for instance in resources[number]["instances"][:SECRETS_CHANGED]:
            instance["attributes"]["token"] = token
    return old, saved(2)
