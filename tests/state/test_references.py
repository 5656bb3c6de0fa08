import json

import pytest

from tests.support.world import state, thing
from tfstate_guard.state.diff import diff
from tfstate_guard.state.read import read_state
from tfstate_guard.state.references import references_to

NAT_ID, TABLE_ID = "nat-0123456789abcdef0", "rtb-0123456789abcdef0"
ROLE_ARN = "arn:aws:iam::123456789012:role/acme-production-billing-worker"
NAT = thing("aws_nat_gateway", "main", {"id": NAT_ID})
ROLE = thing("aws_iam_role", "app", {"id": "acme-production-billing-worker", "arn": ROLE_ARN})


def dangling(destroyed, attributes, also_departed=()):
    holder = thing("aws_route_table", "private", {"id": TABLE_ID} | attributes)
    before, after = read_state(state([destroyed, holder, *also_departed], 1)), read_state(state([holder], 2))
    return [r.path for r in references_to(diff(before.objects, after.objects).departed[:1], before, after)]


@pytest.mark.parametrize(
    ("destroyed", "attributes", "paths"),
    [
        (NAT, {"route": [{"nat_gateway_id": ""}, {"nat_gateway_id": NAT_ID}]}, ["route[1].nat_gateway_id"]),
        (ROLE, {"policy": json.dumps({"Principal": {"AWS": [ROLE_ARN]}})}, ["policy"]),
        (ROLE, {"policy": json.dumps({"Resource": f"{ROLE_ARN}/*"})}, ["policy"]),
        (ROLE, {"role": f"{ROLE_ARN}-2"}, []),
        (ROLE, {"family": "acme-production-billing-worker"}, []),
        (thing("aws_ecs_cluster", "main", {"id": "default"}), {"tenancy": "default"}, []),
        (NAT, {"tags": {"Was": NAT_ID}, "description": f"replaces {NAT_ID}"}, []),
        (thing("aws_main_route_table_association", "x", {"id": TABLE_ID}), {"self": TABLE_ID}, []),
    ],
    ids=[
        "inline route",
        "in a policy",
        "with a wildcard",
        "a longer ARN",
        "a name",
        "a common name",
        "labels",
        "a parent's id",
    ],
)
def test_only_an_id_or_arn_dangles(destroyed, attributes, paths):
    assert dangling(destroyed, attributes) == paths


def test_a_route_that_was_removed_with_its_gateway_only_looks_stale():
    route = thing("aws_route", "out", {"id": "r-1", "route_table_id": TABLE_ID, "nat_gateway_id": NAT_ID})
    assert dangling(NAT, {"route": [{"nat_gateway_id": NAT_ID}]}, [route]) == []


SUBNET_ID = "subnet-0123456789abcdef0"
POLICY = json.dumps({"Principal": {"AWS": ROLE_ARN}})


def dangling_among(destroyed, *survivors):
    before, after = read_state(state([destroyed, *survivors], 1)), read_state(state(survivors, 2))
    return [f"{r.holder.type} {r.path}" for r in references_to(before.objects[:1], before, after)]


@pytest.mark.parametrize(
    ("kind", "paths"), [("aws_default_network_acl", []), ("aws_db_subnet_group", ["subnet_ids[0]"])]
)
def test_a_list_that_aws_keeps_by_itself_only_looks_stale(kind, paths):
    subnet, holder = (
        thing("aws_subnet", "a", {"id": SUBNET_ID}),
        thing(kind, "b", {"subnet_ids": [SUBNET_ID]}),
    )
    assert dangling_among(subnet, holder) == [f"{kind} {path}" for path in paths]


@pytest.mark.parametrize(("target", "paths"), [("nat-2", []), (NAT_ID, ["aws_route nat_gateway_id"])])
def test_where_a_route_has_a_resource_of_its_own_only_that_counts(target, paths):
    table = thing("aws_route_table", "a", {"id": TABLE_ID, "route": [{"nat_gateway_id": NAT_ID}]})
    route = thing("aws_route", "a", {"id": "r-1", "route_table_id": TABLE_ID, "nat_gateway_id": target})
    assert dangling_among(NAT, table, route) == paths


@pytest.mark.parametrize(("attached_to", "paths"), [("logs", []), ("other", ["aws_s3_bucket policy"])])
def test_a_buckets_copy_of_its_policy_only_looks_stale(attached_to, paths):
    bucket = thing("aws_s3_bucket", "a", {"id": "logs", "policy": POLICY})
    policy = thing("aws_s3_bucket_policy", "a", {"id": attached_to, "bucket": attached_to, "policy": "{}"})
    assert dangling_among(ROLE, bucket, policy) == paths


def test_the_keys_of_a_sensitive_map_stay_in_the_state():
    marked = {"sensitive_attributes": [[{"type": "get_attr", "value": "data"}]]}
    holder = thing("kubernetes_secret", "a", {"id": "a", "data": {"acquisition": ROLE_ARN}}, **marked)
    assert dangling_among(ROLE, holder) == ["kubernetes_secret data"]
