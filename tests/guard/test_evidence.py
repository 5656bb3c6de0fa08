"""Other accounts, samples and leftovers."""

import boto3
import pytest
from botocore.exceptions import ClientError

from tests.support.world import state, thing

OTHER = "222222222222"
OWN_CALLS = {
    "ListTables",
    "UpdateItem",
    "GetObject",
    "BatchGetItem",
    "GetItem",
    "BatchWriteItem",
    "ListObjectVersions",
    "ListObjectsV2",
    "Query",
    "Publish",
    "PutItem",
    "TransactWriteItems",
    "DeleteItem",
}


def role_in_other_account(world):
    login = world.aws("sts").assume_role(RoleArn=f"arn:aws:iam::{OTHER}:role/x", RoleSessionName="test")[
        "Credentials"
    ]
    iam = boto3.Session(login["AccessKeyId"], login["SecretAccessKey"], login["SessionToken"]).client("iam")
    role = iam.create_role(RoleName="app", AssumeRolePolicyDocument="{}")["Role"]
    return iam, thing("aws_iam_role", "app", {"id": "app", "name": "app", "arn": role["Arn"]})


@pytest.mark.parametrize(("destroyed", "verdict"), [(False, "lost"), (True, "destroyed")])
def test_a_listed_account_is_asked(world, destroyed, verdict):
    world.configure(accounts=(OTHER,))
    iam, role = role_in_other_account(world)
    key = world.tracking([role])
    if destroyed:
        iam.delete_role(RoleName="app")
    key.run(state([], 6))
    assert [alert["verdict"] for alert in key.look()] == [verdict]


def test_the_alert_names_a_missing_role(world):
    world.configure(accounts=(OTHER,))
    key = world.tracking([role_in_other_account(world)[1]])
    world.deny("AssumeRole")
    key.run(state([], 6))

    [alert] = key.look()

    assert (alert["verdict"], alert["counts"]["unknown"]) == ("unverified", 1)
    assert f"arn:aws:iam::{OTHER}:role/tfstate-guard-probe" in alert["notes"][0]


def test_a_strange_account_is_named_and_never_called(world):
    key = world.tracking([role_in_other_account(world)[1]])
    key.run(state([], 6))

    [alert] = key.look()

    assert OTHER in alert["notes"][0]
    assert set(dict(world.calls)) <= OWN_CALLS


def test_a_destroy_of_10000_objects_is_judged_on_a_sample(world):
    def named(kind, service, number):
        arn = f"arn:aws:{service}:us-east-1:123456789012:table/n{number}"
        return thing(kind, f"n{number}", {"id": f"n{number}", "name": f"n{number}", "arn": arn})

    kinds = [("aws_dynamodb_table", "dynamodb"), ("aws_kinesis_stream", "kinesis")]
    key = world.key()
    key.run(state([named(*kind, number) for kind in kinds for number in range(5000)], 5))
    key.run(state([], 6))
    world.deny("BatchWriteItem")  # It holds up no alert, and moto would take minutes to fill the index.

    with pytest.raises(ClientError, match="BatchWriteItem"):
        key.look()
    world.deliver()
    [alert] = world.alerts()

    assert 0 < sum(name not in OWN_CALLS for name, _ in world.calls) <= 100
    assert (alert["verdict"], alert["severity"], alert["counts"]["departed"]) == ("destroyed", "info", 10_000)
    assert all(counts["gone"] for counts in alert["by_type"].values())
    assert f"a sample of {alert['counts']['checked']} objects," in alert["notes"][0]


def test_leftovers_are_counted_by_type_and_named(world):
    inbox, roles = world.inbox(), world.roles(*(f"r{n}" for n in range(30)))
    key = world.tracking(roles)
    world.destroy(roles[2:])
    key.run(state([], 6))

    [alert], [mail] = key.look(), world.drain(inbox)

    assert alert["by_type"] == {"aws_iam_role": {"departed": 30, "alive": 2, "gone": 28}}
    assert "aws_iam_role: 2 still in AWS, 28 gone" in mail["Message"]
    assert 'import {\n  to = aws_iam_role.r1\n  id = "r1"\n}' in mail["Message"]
