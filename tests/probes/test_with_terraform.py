"""Children as the real AWS provider stores and destroys them, on moto."""

import json

import pytest

from tests.probes.answers import OWN_CALL
from tests.terraform.configuration import Configuration
from tfstate_guard.catalogue.known import CATALOGUE
from tfstate_guard.probes.targets import locate
from tfstate_guard.rules.departure import Status
from tfstate_guard.state.read import read_state

pytestmark = [pytest.mark.e2e, pytest.mark.release]


def policy(action):
    statement = {"Sid": "s", "Effect": "Allow", "Principal": {"AWS": "arn:aws:iam::210987654321:root"}}
    return json.dumps(
        {"Version": "2012-10-17", "Statement": [statement | {"Action": [action], "Resource": "*"}]}
    )


PARENTS = {
    "aws_cloudwatch_event_bus": {"name": "bus"},
    "aws_cloudwatch_log_group": {"name": "group"},
    "aws_dynamodb_table": {
        "name": "table",
        "billing_mode": "PAY_PER_REQUEST",
        "hash_key": "k",
        "attribute": [{"name": "k", "type": "S"}],
    },
    "aws_secretsmanager_secret": {"name": "secret"},
    "aws_sns_topic": {"name": "topic"},
}
CHILDREN = {
    "aws_cloudwatch_event_bus_policy": {
        "event_bus_name": "${aws_cloudwatch_event_bus.it.name}",
        "policy": policy("events:PutEvents"),
    },
    "aws_cloudwatch_log_stream": {"log_group_name": "${aws_cloudwatch_log_group.it.name}", "name": "stream"},
    "aws_dynamodb_resource_policy": {
        "resource_arn": "${aws_dynamodb_table.it.arn}",
        "policy": policy("dynamodb:Scan"),
    },
    "aws_ecr_registry_policy": {"policy": policy("ecr:ReplicateImage")},
    "aws_secretsmanager_secret_policy": {
        "secret_arn": "${aws_secretsmanager_secret.it.arn}",
        "policy": policy("secretsmanager:DescribeSecret"),
    },
    "aws_sns_topic_subscription": {
        "topic_arn": "${aws_sns_topic.it.arn}",
        "protocol": "sqs",
        "endpoint": "arn:aws:sqs:us-east-1:123456789012:queue",
    },
}


def test_children_are_alive_after_an_apply_and_gone_after_their_destroy(aws, prober, tmp_path):
    def apply(types):
        root.write(resource={kind: {"it": given} for kind, given in types.items()})
        root.run("init")
        root.run("apply", "-auto-approve")

    def statuses():
        return dict(zip((o.type for o in state.objects), prober.survey(targets).statuses, strict=True))

    root = Configuration(tmp_path)
    apply(PARENTS | CHILDREN)
    state = read_state((tmp_path / "terraform.tfstate").read_bytes())
    targets = locate(state, state.objects)
    assert statuses() == dict.fromkeys(PARENTS | CHILDREN, Status.ALIVE)

    apply(PARENTS)
    assert statuses() == dict.fromkeys(PARENTS, Status.ALIVE) | dict.fromkeys(CHILDREN, Status.GONE)

    (provider,) = json.loads(root.run("providers", "schema", "-json"))["provider_schemas"].values()
    for kind in (*OWN_CALL, *CHILDREN, "aws_ecs_cluster_capacity_providers"):
        block = provider["resource_schemas"][kind]["block"]
        read = {name.partition(".")[0] for lookup in CATALOGUE[kind].lookups for name in lookup.attributes}
        assert read <= {*block["attributes"], *block.get("block_types", ())}, kind
