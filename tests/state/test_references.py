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
