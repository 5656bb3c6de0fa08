import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.probes.states import ACCOUNT, OTHER, PROVIDER, bare, entry, legacy_state_of, state_of, subjects_of
from tfstate_guard.catalogue.known import CATALOGUE
from tfstate_guard.probes.plan import question_about, requests_for
from tfstate_guard.probes.targets import locate
from tfstate_guard.state.identity import AccountRegion

HERE = AccountRegion(ACCOUNT, "eu-west-1")
NOWHERE = AccountRegion()
GATEWAY = bare("aws_nat_gateway", id="nat-1")


def vpc(account=ACCOUNT, region="eu-west-1", **options):
    return bare("aws_vpc", id="vpc-1", arn=f"arn:aws:ec2:{region}:{account}:vpc/vpc-1", **options)


def places(*entries):
    return [target.place for target in subjects_of(*entries)]


@pytest.mark.parametrize(
    "found",
    [
        entry("aws_vpc", region="eu-west-1", id="vpc-1"),
        vpc(),
        bare("aws_subnet", id="subnet-1", owner_id=ACCOUNT, availability_zone="eu-west-1b"),
        bare("aws_subnet", id="subnet-1", owner_id=ACCOUNT, availability_zone="eu-west-1-lon-1a"),
        bare("aws_route_table", id="rtb-1", owner_id=ACCOUNT, region="eu-west-1"),
        bare("aws_ecs_service", id=f"arn:aws:ecs:eu-west-1:{ACCOUNT}:service/c/s"),
    ],
)
def test_an_object_says_where_it_is(found):
    assert places(found) == [HERE]


def test_with_nothing_to_go_by_the_place_is_unknown():
    assert places(GATEWAY) == [NOWHERE]


def test_siblings_that_stay_in_the_state_count_too():
    state = state_of(vpc(), GATEWAY)
    assert [target.place for target in locate(state, state.objects[1:])] == [HERE]


def test_siblings_must_agree():
    assert places(vpc(), vpc(account=OTHER), GATEWAY) == [
        HERE,
        AccountRegion(OTHER, "eu-west-1"),
        AccountRegion("", "eu-west-1"),
    ]
    assert places(vpc(), vpc(region="us-east-2"), GATEWAY)[-1] == AccountRegion(ACCOUNT, "")


@pytest.mark.parametrize("provider", [f"{PROVIDER}.other", f"module.m.{PROVIDER}"])
def test_another_provider_configuration_says_nothing(provider):
    assert places(vpc(provider=provider), GATEWAY)[-1] == NOWHERE


def test_objects_that_name_no_provider_are_not_siblings():
    assert places(vpc(provider=None), bare("aws_nat_gateway", provider=None, id="nat-1"))[-1] == NOWHERE


def test_an_object_that_contradicts_itself_is_not_settled_by_siblings():
    shared = entry("aws_vpc", region="eu-west-1", id="vpc-2", owner_id=OTHER)
    assert places(vpc(), shared)[-1] == AccountRegion("", "eu-west-1")


@pytest.mark.parametrize(
    "pointer",
    [
        bare("aws_cloudwatch_event_target", id="t", arn=f"arn:aws:events:us-west-2:{OTHER}:event-bus/b"),
        bare("aws_lakeformation_resource", id="r", arn=f"arn:aws:glue:us-west-2:{OTHER}:connection/c"),
        bare("aws_cloudformation_stack_set_instance", id="s", account_id=OTHER, region="us-west-2"),
    ],
)
def test_a_place_that_an_object_only_points_to_is_not_its_own(pointer):
    assert places(pointer, GATEWAY) == [NOWHERE, NOWHERE]


def test_flat_states_piece_the_place_together_within_a_module():
    state = legacy_state_of(
        root=[
            ("aws_instance", {"id": "i-1", "availability_zone": "eu-west-1a"}),
            ("aws_security_group", {"id": "sg-1", "owner_id": ACCOUNT}),
        ],
        other=[("aws_nat_gateway", {"id": "nat-1"})],
    )
    assert [target.place for target in locate(state, state.objects)] == [HERE, HERE, NOWHERE]


def test_a_nested_attribute_reads_the_same_when_flat():
    flat = legacy_state_of(root=[("aws_lakeformation_permissions", {"id": "1", "database.0.name": "sales"})])
    (nested,) = subjects_of(bare("aws_lakeformation_permissions", id="1", database=[{"name": "sales"}]))
    assert locate(flat, flat.objects)[0].values == nested.values == {"database.0.name": "sales"}


def test_a_name_that_looks_like_a_placeholder_is_still_asked_for():
    assert subjects_of(entry("aws_iam_role", id="static"))[0].values == {"id": "static"}


def test_a_subject_holds_no_secret():
    parameter, password = subjects_of(
        entry("aws_ssm_parameter", id="/db", value="hunter2"), bare("random_string", id="hunter2")
    )
    assert parameter.values == {"id": "/db"}
    assert not password.values
    assert "hunter2" not in repr([parameter, password])


@pytest.mark.parametrize(
    ("found", "kept"),
    [
        (entry("aws_cloudwatch_log_group", id="g", skip_destroy=True), True),
        (entry("aws_cloudwatch_log_group", id="g", skip_destroy=False), False),
        (entry("aws_lambda_layer_version", id="not in the catalogue", skip_destroy=True), True),
        (entry("aws_cloudfront_distribution", id="E1", retain_on_delete="true"), True),
        (entry("aws_default_vpc", id="vpc-1", force_destroy=False), True),
        (entry("aws_default_vpc", id="vpc-1", force_destroy=True), False),
        (entry("aws_route", id="r", origin="CreateRouteTable"), True),
        (entry("aws_route", id="r", origin="CreateRoute"), False),
        (entry("aws_vpc_peering_connection_accepter", id="pcx-1"), True),
    ],
)
def test_what_a_real_destroy_leaves_in_place(found, kept):
    assert subjects_of(found)[0].kept is kept


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | st.text(max_size=8) | st.just("arn:aws:x:y:z:w"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["name", "0"]), inner),
    max_leaves=3,
)


@given(st.sampled_from([name for name, kind in CATALOGUE.items() if kind.lookups]), st.data())
def test_no_attribute_can_make_planning_fail(kind, data):
    names = {name.partition(".")[0] for lookup in CATALOGUE[kind].lookups for name in lookup.attributes}
    attributes = {name: data.draw(ANY_JSON) for name in sorted(names)}
    odd = bare(kind, **attributes)
    odd["instances"][0]["identity"] = data.draw(ANY_JSON)
    targets = subjects_of(odd, vpc())
    asked = [question_about(n, target, "aws", frozenset({"eu-west-1"})) for n, target in enumerate(targets)]
    questions = list(filter(None, asked))
    assert sum(len(request.questions) for request in requests_for(questions)) == len(questions)
