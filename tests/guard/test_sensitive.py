"""What the state marks sensitive stays in it."""

import json

import pytest

from tests.support.cli import data, run
from tests.support.declared import expect
from tests.support.world import SECRET, state, thing, unprobeable
from tfstate_guard.probes.imports import import_id
from tfstate_guard.state.read import read_details, read_state


def marking(*path):
    steps = [
        {"type": "get_attr", "value": path[0]},
        *({"type": "index", "value": {"value": key, "type": "string"}} for key in path[1:]),
    ]
    return {"sensitive_attributes": [steps]}


def secret_role(world):
    [role] = world.roles(SECRET)
    return thing("aws_iam_role", "app", role["instance"]["attributes"], **marking("name"))


@pytest.mark.parametrize(
    ("attributes", "path", "shown"),
    [
        ({"id": "abc"}, ["id"], None),
        ({"id": "db", "name": "DB"}, ["name"], None),
        ({"id": "Z1_db.example_A", "name": "db"}, ["name"], None),
        ({"id": "acquisition2026", "name_prefix": "acquisition"}, ["name_prefix"], None),
        ({"id": "a/b", "tags": {"x": "b", "y": "c"}}, ["tags", "x"], None),
        ({"id": "a/b", "tags": {"x": "b", "y": "c"}}, ["tags", "y"], "a/b"),
        ({"id": "/app/v1", "value": "1"}, ["value"], "/app/v1"),
        ({"id": "db", "password": ""}, ["password"], "db"),
    ],
)
def test_an_id_is_hidden_if_it_holds_a_marked_value(attributes, path, shown):
    [found] = read_state(state([thing("acme_thing", "a", attributes, **marking(*path))], 1)).objects
    assert found.shown_id == shown


def test_a_sensitive_name_is_hidden_in_the_ids_that_derive_from_it():
    things = [
        thing("aws_s3_bucket", "a", {"id": SECRET, "bucket": SECRET}, **marking("bucket")),
        thing("aws_s3_bucket_policy", "a", {"id": SECRET}),
        thing("aws_vpc", "a", {"id": "vpc-1"}),
        thing("aws_ssm_parameter", "a", {"id": "/vpc", "value": "vpc-1"}, **marking("value")),
    ]
    assert [o.shown_id for o in read_state(state(things, 1)).objects] == [None, None, "vpc-1", "/vpc"]


def test_no_alert_ledger_or_command_shows_a_sensitive_id(world, tmp_path):
    """Every helper here fails on the secret."""
    stays = unprobeable(1)
    key = world.tracking([secret_role(world), *stays])
    key.run(state(stays, 6))

    [alert] = key.look()

    assert (alert["rule"], alert["departed"][0]["id"]) == ("orphans", None)
    assert "import_block" not in alert["findings"][0]
    run("show", key.address, alert["id"])
    run("diff", *(f"{key.address}?versionId={version}" for version in key.written))
    assert data("audit", key.address)["counts"]["alive"] == 1
    assert data("restore", key.address, "--last-good", "--missing")["keys"][0]["outcome"] == "restored"
    run("report", key.address, "--output", tmp_path / "report.html")
    assert SECRET not in (tmp_path / "report.html").read_text() + json.dumps(world.ledger())


def test_a_plan_declares_an_object_with_a_sensitive_id(world):
    key = world.tracking([secret_role(world)])
    expect(world, key, app="forget")
    key.run(state([], 6))
    assert (key.look(), SECRET in json.dumps(world.ledger())) == ([], False)


@pytest.mark.parametrize("marked", ["destination_cidr_block", "description"])
def test_a_sensitive_cidr_reaches_no_import_block(world, marked):
    ec2, cidr = world.aws("ec2"), "198.51.100.0/24"
    vpc = ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
    table = ec2.create_route_table(VpcId=vpc)["RouteTable"]["RouteTableId"]
    gateway = ec2.create_internet_gateway()["InternetGateway"]["InternetGatewayId"]
    ec2.create_route(RouteTableId=table, DestinationCidrBlock=cidr, GatewayId=gateway)
    attributes = {"id": "r-1", "route_table_id": table, "destination_cidr_block": cidr, "description": SECRET}
    place = {"account_id": world.settings.account, "region": "us-east-1"}
    key = world.tracking(
        [thing("aws_route", "a", attributes, identity=place, **marking(marked)), *unprobeable(1)]
    )
    key.run(state(unprobeable(1), 6))

    [alert] = key.look()

    assert (alert["counts"]["alive"], cidr in json.dumps(alert)) == (1, marked == "description")


def test_a_parents_sensitive_name_reaches_no_import_id():
    bucket = thing("aws_s3_bucket", "a", {"id": SECRET, "bucket": SECRET}, **marking("bucket"))
    files = [
        thing("aws_s3_object", name, {"id": "k", "key": "k", "bucket": name}) for name in (SECRET, "logs")
    ]
    found = read_state(state([bucket, *files], 1))
    assert list(map(import_id, found.objects, read_details(found))) == [None, None, "logs/k"]
