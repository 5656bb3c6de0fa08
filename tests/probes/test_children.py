"""Types whose parent is asked first, and then they themselves."""

import json

import pytest

from tests.probes.answers import ALIVE, GONE, OWN_CALL, error, made
from tests.probes.recipes import RECIPES
from tests.probes.recipes.book import delete_everything
from tests.probes.states import ACCOUNT, OTHER, bare, entry, subjects_of
from tfstate_guard.catalogue.known import CATALOGUE
from tfstate_guard.probes.policy import ADDED_CALLS
from tfstate_guard.rules.departure import Why

ROLE, VIEW = f"arn:aws:iam::{ACCOUNT}:role/r", "arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy"
NOT_THERE = {"Error": {"Code": "ResourceNotFoundException"}}


def source(state, name="group"):
    return {"TrafficSources": [{"Identifier": name, "Type": "elbv2", "State": state}]}


def signing(status):
    return {"Status": {"ServeSignature": status}, "KeySigningKeys": []}


def key(name, status):
    return {"Status": {}, "KeySigningKeys": [{"Name": name, "Status": status}]}


def grants(role, *ids):
    return {"permissions": [{"role": role, "user": {"id": id}} for id in ids]}


# For types that moto lacks: the parent's type, the attribute that names it, the other attributes, and what
# each of AWS's replies means.
UNIMITATED = {
    "aws_autoscaling_traffic_source_attachment": (
        "aws_autoscaling_group",
        "autoscaling_group_name",
        {"traffic_source": [{"identifier": "group", "type": "elbv2"}]},
        [
            (source("InService"), ALIVE),
            (source("Removing"), GONE),
            (source("Removed"), GONE),
            (source("InService", "another"), GONE),
            ({"Error": {"Code": "ValidationError", "Message": "Group g not found"}}, GONE),
            ({"Error": {"Code": "ValidationError", "Message": "The type is invalid"}}, Why.UNCLEAR),
        ],
    ),
    "aws_cloudwatch_log_data_protection_policy": (
        "aws_cloudwatch_log_group",
        "log_group_name",
        {},
        [({"policyDocument": "{}"}, ALIVE), ({"logGroupIdentifier": "g"}, GONE), (NOT_THERE, GONE)],
    ),
    "aws_eks_access_policy_association": (
        "aws_eks_cluster",
        "cluster_name",
        {"principal_arn": ROLE, "policy_arn": VIEW},
        [
            ({"associatedAccessPolicies": [{"policyArn": VIEW}]}, ALIVE),
            ({"associatedAccessPolicies": [{"policyArn": f"{VIEW}2"}]}, GONE),
            (NOT_THERE, GONE),
        ],
    ),
    "aws_grafana_role_association": (
        None,
        "workspace_id",
        {"role": "ADMIN", "user_ids": ["ann"], "group_ids": ["ops"]},
        [
            (grants("ADMIN", "ann", "ops", "bo"), ALIVE),
            (grants("VIEWER", "ann", "ops"), GONE),
            (grants("ADMIN", "bo"), GONE),
            (grants("ADMIN", "ann"), Why.UNCLEAR),
        ],
    ),
    "aws_lambda_provisioned_concurrency_config": (
        "aws_lambda_function",
        "function_name",
        {"qualifier": "live"},
        [
            ({"Status": "READY"}, ALIVE),
            ({"Error": {"Code": "ProvisionedConcurrencyConfigNotFoundException"}}, GONE),
            (NOT_THERE, GONE),
        ],
    ),
    "aws_opensearch_authorize_vpc_endpoint_access": (
        "aws_opensearch_domain",
        "domain_name",
        {"account": OTHER},
        [({"AuthorizedPrincipalList": [{"Principal": a}]}, s) for a, s in [(OTHER, ALIVE), (ACCOUNT, GONE)]],
    ),
    "aws_route53_hosted_zone_dnssec": (
        "aws_route53_zone",
        "hosted_zone_id",
        {"signing_status": "SIGNING"},
        [
            (signing("SIGNING"), ALIVE),
            (signing("NOT_SIGNING"), GONE),
            (signing("DELETING"), GONE),
            (signing("INTERNAL_FAILURE"), Why.UNCLEAR),
        ],
    ),
    "aws_route53_key_signing_key": (
        "aws_route53_zone",
        "hosted_zone_id",
        {"name": "k"},
        [(key("k", "INACTIVE"), ALIVE), (key("k", "DELETING"), GONE), (key("other", "ACTIVE"), GONE)],
    ),
    "aws_route53_vpc_association_authorization": (
        "aws_route53_zone",
        "zone_id",
        {"vpc_id": "vpc-1"},
        [({"VPCs": [{"VPCId": "vpc-1"}]}, ALIVE), ({"VPCs": [{"VPCId": "vpc-2"}]}, GONE)],
    ),
    "aws_sns_topic_data_protection_policy": (
        "aws_sns_topic",
        "arn",
        {},
        [({"DataProtectionPolicy": "{}"}, ALIVE), ({"DataProtectionPolicy": ""}, GONE), ({}, GONE)],
    ),
}


def child_of_a_living_parent(kind, aws, wire):
    if kind in RECIPES:
        return entry(kind, **made(aws, kind))
    parent, attribute, others, _ = UNIMITATED[kind]
    if parent is None:  # moto lacks it too.
        wire.answers["DescribeWorkspace"] = lambda _: {"workspace": {"status": "ACTIVE"}}
    found = made(aws, parent) if parent else {"id": "g-0123456789"}
    child = entry(kind, **{attribute: found.get(attribute, found["id"])})
    child["instances"][0]["attributes"] |= others  # One is called `account`.
    return child


@pytest.mark.parametrize("kind", UNIMITATED)
def test_what_moto_lacks_is_read_from_awss_replies(kind, aws, ask, wire):
    child, answers = child_of_a_living_parent(kind, aws, wire), []
    for reply, _ in UNIMITATED[kind][-1]:
        wire.answers[OWN_CALL[kind]] = lambda _, reply=reply: reply
        answers += ask(child)
    assert answers == [meaning for _, meaning in UNIMITATED[kind][-1]]


@pytest.mark.parametrize("kind", OWN_CALL)
def test_with_the_role_of_an_earlier_release_a_child_is_still_gone_with_its_parent(kind, aws, ask, wire):
    child = child_of_a_living_parent(kind, aws, wire)
    wire.answers[OWN_CALL[kind]] = error("AccessDenied")
    assert ask(child) == [Why.DENIED]

    delete_everything(aws)
    wire.answers["DescribeWorkspace"] = lambda _: NOT_THERE
    assert ask(child) == [GONE]


def test_every_parent_can_be_asked_with_the_role_of_an_earlier_release():
    parents = [call for kind in CATALOGUE.values() for call in kind.calls if call.of_parent]
    assert {f"{call.service}:{call.operation}" for call in parents}.isdisjoint(ADDED_CALLS)


@pytest.mark.parametrize(("refused", "left_out"), [(True, Why.DENIED), (False, Why.UNSAMPLED)])
def test_no_sample_speaks_for_children_that_the_role_may_not_ask_about(refused, left_out, aws, ask, wire):
    group = made(aws, "aws_cloudwatch_log_group")["id"]
    if refused:
        wire.answers["DescribeLogStreams"] = error("AccessDeniedException")
    streams = [entry("aws_cloudwatch_log_stream", log_group_name=group, name=f"s{n}") for n in range(20)]
    assert ask(*streams, max_calls=6).count(left_out) == (20 if refused else 15)


def test_a_subscription_that_a_destroy_cannot_remove_is_not_alive(aws, ask, wire):
    found = made(aws, "aws_sns_topic_subscription")
    # The state goes on saying that it is pending until the next refresh.
    subscription = entry("aws_sns_topic_subscription", **found, pending_confirmation=True)
    assert ask(subscription) == [ALIVE]
    wire.answers["GetSubscriptionAttributes"] = lambda _: {"Attributes": {"PendingConfirmation": "true"}}
    assert ask(subscription) == [Why.UNCLEAR]
    # The id that old providers gave it.
    old = entry("aws_sns_topic_subscription", id="pending confirmation", topic_arn=found["topic_arn"])
    assert ask(old) == [Why.NO_PROBE]


def test_a_subscription_that_sns_still_shows_is_gone_with_its_topic(aws, ask, wire):
    found = made(aws, "aws_sns_topic_subscription")
    aws("sns").delete_topic(TopicArn=found["topic_arn"])
    wire.answers["GetSubscriptionAttributes"] = lambda _: {"Attributes": {"PendingConfirmation": "false"}}
    assert ask(entry("aws_sns_topic_subscription", **found)) == [GONE]


@pytest.mark.parametrize(
    ("kind", "differing"),
    [
        ("aws_api_gateway_base_path_mapping", {"api_id": "another"}),
        ("aws_autoscaling_policy", {"arn": f"arn:aws:autoscaling:us-east-1:{ACCOUNT}:scalingPolicy:earlier"}),
        ("aws_dynamodb_resource_policy", {"revision_id": "1"}),
        ("aws_lambda_function_url", {"function_url": "https://earlier.invalid/"}),
        ("aws_cloudwatch_event_bus_policy", {"policy": json.dumps({"Statement": [{"Sid": "earlier"}]})}),
        ("aws_ecs_cluster_capacity_providers", {"capacity_providers": ["FARGATE_SPOT"]}),
    ],
)
def test_a_successor_does_not_answer_for_what_was_destroyed(kind, differing, aws, ask):
    found = made(aws, kind)
    assert ask(entry(kind, **found), entry(kind, **found | differing)) == [ALIVE, GONE]


def test_a_domain_that_another_pool_took_is_gone(aws, ask):
    found, other = made(aws, "aws_cognito_user_pool_domain"), made(aws, "aws_cognito_user_pool")["id"]
    assert ask(entry("aws_cognito_user_pool_domain", **found | {"user_pool_id": other})) == [GONE]


def test_a_propagated_route_does_not_answer_for_a_static_one(aws, ask, wire):
    found = made(aws, "aws_ec2_transit_gateway_route")
    route = {"DestinationCidrBlock": found["destination_cidr_block"], "Type": "propagated", "State": "active"}
    wire.answers["SearchTransitGatewayRoutes"] = lambda _: {"Routes": [route]}
    assert ask(entry("aws_ec2_transit_gateway_route", **found)) == [GONE]


def test_a_setting_that_a_destroy_would_not_change_shows_nothing(aws, ask):
    zone, cluster = made(aws, "aws_route53_zone")["id"], made(aws, "aws_ecs_cluster")["name"]
    assert ask(
        entry("aws_route53_hosted_zone_dnssec", hosted_zone_id=zone, signing_status="NOT_SIGNING"),
        entry("aws_ecs_cluster_capacity_providers", cluster_name=cluster, capacity_providers=[]),
    ) == [Why.UNCLEAR, Why.UNCLEAR]


@pytest.mark.parametrize("kind", ["aws_lambda_function_url", "aws_lambda_function_event_invoke_config"])
def test_what_belongs_to_an_alias_is_asked_about_there(kind, aws, ask, wire):
    found = made(aws, kind)
    wire.answers[OWN_CALL[kind]] = lambda params: (
        NOT_THERE if "Qualifier" in params else {"FunctionUrl": found.get("function_url")}
    )
    assert ask(entry(kind, **found), entry(kind, **found | {"qualifier": "live"})) == [ALIVE, GONE]


def test_a_streams_policy_is_asked_about_without_its_table(ask, wire):
    stream = f"arn:aws:dynamodb:us-east-1:{ACCOUNT}:table/t/stream/2026-01-01T00:00:00.000"
    wire.answers["GetResourcePolicy"] = lambda _: {"Policy": "{}", "RevisionId": "1"}
    assert ask(entry("aws_dynamodb_resource_policy", resource_arn=stream, revision_id="1")) == [ALIVE]
    assert wire.operations() == ["GetResourcePolicy"]


def test_a_registrys_policy_names_its_account():
    assert subjects_of(bare("aws_ecr_registry_policy", id=OTHER, registry_id=OTHER))[0].place.account == OTHER
