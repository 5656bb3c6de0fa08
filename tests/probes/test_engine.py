import logging
import threading
from collections import Counter
from datetime import UTC, datetime, timedelta

import boto3
import pytest
from botocore.exceptions import ReadTimeoutError

from tests.probes.answers import ALIVE, GONE, UNKNOWN, error, made
from tests.probes.recipes import RECIPES
from tests.probes.states import ACCOUNT, OTHER, bare, entry, subjects_of
from tfstate_guard.probes.engine import Prober
from tfstate_guard.rules.departure import Status, Why


def roles(count, **options):
    return [entry("aws_iam_role", id=f"role-{n}", **options) for n in range(count)]


def test_statuses_come_in_the_order_of_the_subjects(aws, prober):
    targets = subjects_of(
        bare("random_password", id="none"),
        entry("aws_vpc", id="vpc-00000000"),
        entry("aws_s3_bucket_acl", id="b"),
        entry("aws_vpc", **made(aws, "aws_vpc")),
        entry("aws_not_in_the_catalogue", id="x"),
        bare("google_compute_network", id="n"),
    )
    assert prober.survey(targets, max_calls=None).statuses == [
        Status.STATE_ONLY,
        GONE,
        Status.KEPT,
        ALIVE,
        UNKNOWN,
        UNKNOWN,
    ]


def test_each_object_is_looked_for_in_its_own_region(aws, prober):
    vpc = aws("ec2", "eu-west-1").create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
    targets = subjects_of(entry("aws_vpc", id=vpc, region="eu-west-1"), entry("aws_vpc", id=vpc))
    assert prober.survey(targets, max_calls=None).statuses == [ALIVE, GONE]


def test_a_global_object_needs_no_region(aws, prober):
    assert prober.survey(
        subjects_of(entry("aws_iam_role", region=None, **made(aws, "aws_iam_role"))), max_calls=None
    ).statuses == [ALIVE]


@pytest.mark.parametrize(
    "found",
    [
        entry("aws_vpc", id="vpc-1", account=OTHER),
        entry("aws_vpc", id="vpc-1", account=None),
        entry("aws_vpc", id="vpc-1", account=f"{ACCOUNT}\n"),
        entry("aws_iam_role", id="r", account=None),
        entry("aws_vpc", id="vpc-1", region=None),
        entry("aws_vpc", id="vpc-1", region="xx-nowhere-9"),
        entry("aws_vpc", id="vpc-1", region="cn-north-1"),
        entry("aws_vpc", id="vpc-1", region="us-east-1.invalid/"),
        entry("aws_vpc"),
        entry("aws_vpc", id="vpc-*"),
        entry("aws_key_pair", id="key?"),
        entry("aws_vpc", id="v" * 5000),
        entry("aws_vpc", id=["vpc-1"]),
        entry("aws_eip", id="192.0.2.1"),
        entry("aws_route53_zone", id=".."),
        entry("aws_iam_role_policy", id="r:p", role="r"),
        entry("aws_kms_key", id=f"arn:aws:kms:eu-west-1:{OTHER}:key/1"),
        entry("aws_lambda_permission", id="p", function_name=f"arn:aws:lambda:eu-west-1:{OTHER}:function:f"),
        entry("aws_s3_object", id="k", bucket=f"arn:aws:s3:us-east-1:{ACCOUNT}:accesspoint/a"),
        entry("aws_s3_object", id="k", bucket="b--use1-az4--x-s3"),
    ],
)
def test_what_cannot_be_asked_safely_is_unknown_and_causes_no_call(found, prober, wire):
    wire.answers["*"] = error("Unexpected")
    survey = prober.survey(subjects_of(found))
    assert (survey.statuses, wire.calls) == ([UNKNOWN], [])
    assert survey.why[0] in (Why.NO_PROBE, Why.NO_ACCOUNT)


def test_a_value_is_never_read_as_a_query_or_a_template(aws, prober):
    role = made(aws, "aws_iam_role_policy")["role"]
    names = ["' || `true` || '", "{role}", "inline"]
    targets = subjects_of(*(entry("aws_iam_role_policy", id="p", role=role, name=name) for name in names))
    assert prober.survey(targets, max_calls=None).statuses == [GONE, GONE, ALIVE]


@pytest.mark.parametrize(
    ("code", "why"),
    [
        ("AccessDenied", Why.DENIED),
        ("UnauthorizedOperation", Why.DENIED),
        ("Throttling", Why.THROTTLED),
        ("RequestLimitExceeded", Why.THROTTLED),
        ("InternalFailure", Why.THROTTLED),
        ("PermanentRedirect", Why.UNCLEAR),
        ("404", Why.UNCLEAR),
    ],
)
def test_a_refusal_is_unknown_and_only_its_code_is_logged(code, why, aws, prober, wire, caplog):
    wire.answers["GetRole"] = error(code, "hunter2")
    targets = subjects_of(entry("aws_iam_role", id="hunter2"), entry("aws_vpc", id="vpc-00000000"))
    with caplog.at_level(logging.INFO):
        survey = prober.survey(targets)
    assert (survey.statuses, survey.why) == ([UNKNOWN, GONE], {0: why})
    assert wire.operations().count("GetRole") == (3 if why is Why.THROTTLED else 1)
    assert f"iam:GetRole {code}" in caplog.text
    assert "hunter2" not in caplog.text


@pytest.mark.parametrize("fault", ["throttled", "timed out"])
def test_only_what_got_no_answer_is_asked_again(fault, prober, wire):
    faults = [fault] * 2

    def answer(params):
        if params["RoleName"] == "role-0":
            return error("NoSuchEntity")(params)
        if not faults:
            return {"Role": {"RoleName": "role-1"}}
        if faults.pop() == "timed out":
            raise ReadTimeoutError(endpoint_url="")
        return error("Throttling")(params)

    wire.answers["GetRole"] = answer
    survey = prober.survey(subjects_of(*roles(2)))
    assert (survey.statuses, survey.why, len(wire.calls)) == ([GONE, ALIVE], {}, 4)


@pytest.mark.parametrize(("message", "status"), [("Macie is not enabled", GONE), ("not authorized", UNKNOWN)])
def test_an_error_that_can_also_be_a_denial_must_say_gone(message, status, prober, wire):
    wire.answers["GetMacieSession"] = error("AccessDeniedException", message)
    assert prober.survey(subjects_of(entry("aws_macie2_account", id=ACCOUNT)), max_calls=None).statuses == [
        status
    ]


def test_a_reply_that_makes_no_sense_is_unknown(prober, wire):
    wire.answers["GetRole"] = lambda _: {}
    wire.answers["DescribeClusters"] = lambda _: {"clusters": [], "failures": [{"reason": "ACCESS_DENIED"}]}
    wire.answers["ListAliases"] = lambda _: {"Aliases": [], "NextMarker": "always the same"}
    targets = subjects_of(*roles(1), entry("aws_ecs_cluster", name="c"), entry("aws_kms_alias", id="alias/a"))
    assert prober.survey(targets, max_calls=None).statuses == [UNKNOWN] * 3


def test_an_endpoint_that_does_not_answer_is_unknown():
    def refuse(**_):
        raise ConnectionResetError

    session = boto3.Session()
    session.events.register("before-call", refuse)
    assert Prober(session, ACCOUNT).survey(subjects_of(*roles(1)), max_calls=None).statuses == [UNKNOWN]


def test_a_namesake_with_another_id_is_not_the_object(aws, prober):
    old = made(aws, "aws_iam_role")
    aws("iam").delete_role(RoleName=old["id"])
    aws("iam").create_role(RoleName=old["id"], AssumeRolePolicyDocument="{}")
    assert prober.survey(subjects_of(entry("aws_iam_role", **old)), max_calls=None).statuses == [GONE]


@pytest.mark.parametrize("kind", ["aws_cloudwatch_log_group", "aws_dynamodb_table", "aws_ecr_repository"])
def test_a_namesake_made_after_the_state_dropped_it_is_not_the_object(kind, aws, prober):
    found = entry(kind, **made(aws, kind))
    now = datetime.now(UTC)
    earlier = now - timedelta(days=1)
    spans = [(earlier, earlier), (earlier, now), (now, now), (None, None)]
    targets = [subjects_of(found, written=written, dropped=dropped)[0] for written, dropped in spans]
    assert prober.survey(targets, max_calls=None).statuses == [GONE, ALIVE, ALIVE, ALIVE]


def test_what_records_its_creation_time_is_not_replaced_without_a_version(aws, prober):
    found = made(aws, "aws_dynamodb_table")
    now = datetime.now(UTC)
    tables = [entry("aws_dynamodb_table", **found, stream_label=label) for label in ("2026-01-01T00:00", "")]
    targets = subjects_of(*tables, written=now - timedelta(days=1), dropped=now)
    assert prober.survey(targets, max_calls=None).statuses == [GONE, ALIVE]


def test_a_child_is_gone_with_its_parent_and_otherwise_unknown(aws, prober, wire):
    apis = [made(aws, "aws_apigatewayv2_api")["id"], "deleted"]
    stages = [entry("aws_apigatewayv2_stage", id="s", api_id=api) for api in apis]
    survey = prober.survey(subjects_of(*stages, entry("aws_apigatewayv2_api", id=apis[0])))
    assert (survey.statuses, survey.why) == ([UNKNOWN, GONE, ALIVE], {0: Why.NO_PROBE})
    assert wire.operations() == ["GetApis"]


def test_a_route_is_not_confused_with_one_in_another_table(aws, prober):
    route = made(aws, "aws_route")
    elsewhere = route | {"route_table_id": made(aws, "aws_route_table")["id"]}
    assert prober.survey(
        subjects_of(entry("aws_route", **route), entry("aws_route", **elsewhere)), max_calls=None
    ).statuses == [
        ALIVE,
        GONE,
    ]


def test_records_match_as_route_53_spells_them(aws, prober, wire):
    listed = [
        {"Name": "\\052.x.example.", "Type": "A"},
        {"Name": "www.x.example.", "Type": "A", "SetIdentifier": "blue"},
        {"Name": "x.example.", "Type": "NS"},
    ]
    wire.answers["ListResourceRecordSets"] = lambda _: {"ResourceRecordSets": listed, "IsTruncated": False}
    zone = made(aws, "aws_route53_zone")["id"]
    asked = [
        ({"fqdn": "*.X.example", "type": "A"}, ALIVE),
        ({"fqdn": "*.x.example", "type": "AAAA"}, GONE),
        ({"fqdn": "www.x.example", "type": "A", "set_identifier": "blue"}, ALIVE),
        ({"fqdn": "www.x.example", "type": "A", "set_identifier": "green"}, GONE),
        ({"fqdn": "x.example", "type": "NS"}, UNKNOWN),  # A destroy can't remove it.
    ]
    targets = subjects_of(*(entry("aws_route53_record", zone_id=zone, **record) for record, _ in asked))
    assert prober.survey(targets, max_calls=None).statuses == [status for _, status in asked]


def test_nothing_is_remembered_between_checks(aws, prober):
    life = RECIPES["aws_sqs_queue"](aws)
    targets = subjects_of(entry("aws_sqs_queue", **next(life)))
    before = prober.survey(targets, max_calls=None).statuses
    next(life, None)
    assert before + prober.survey(targets, max_calls=None).statuses == [ALIVE, GONE]


def test_objects_of_a_type_share_calls(aws, prober, wire):
    missing = [entry("aws_vpc", id=f"vpc-{n:08x}") for n in range(399)]
    twins = [entry("aws_vpc", **made(aws, "aws_vpc"))] * 2
    assert prober.survey(subjects_of(*missing, *twins), max_calls=None).statuses == [GONE] * 399 + [ALIVE] * 2
    assert [len(call.params["Filters"][0]["Values"]) for call in wire.calls] == [200, 200]


def test_calls_run_side_by_side(prober, wire):
    everyone = threading.Barrier(8, timeout=10)
    wire.answers["GetRole"] = lambda params: (everyone.wait(), error("NoSuchEntity")(params))[1]
    assert prober.survey(subjects_of(*roles(8)), max_calls=None).statuses == [GONE] * 8


@pytest.mark.parametrize("max_calls", [None, 100])
def test_a_stalled_call_is_left_behind(max_calls, aws, prober, wire):
    release, answered = threading.Event(), threading.Event()
    targets = subjects_of(*roles(1), entry("aws_iam_user", id="u"))
    prober.survey(targets, max_calls=None)  # So that the time isn't spent on loading IAM's model.
    wire.answers["GetRole"] = lambda _: (release.wait(30), answered.set(), {"Role": {"RoleId": "1"}})[2]
    survey = prober.survey(targets, seconds=1, max_calls=max_calls)
    assert not answered.is_set()
    release.set()
    answered.wait(10)
    assert (survey.statuses, survey.why) == ([UNKNOWN, GONE], {0: Why.THROTTLED})


def test_with_no_time_there_is_no_call(prober, wire):
    assert prober.survey(subjects_of(*roles(2)), seconds=0).unknown_for(Why.THROTTLED) == [0, 1]
    assert wire.calls == []


def aliases_in_pages(count):
    def page(params):
        number = int(params.get("Marker", 0))
        more = {"NextMarker": str(number + 1)} if number + 1 < count else {}
        return {"Aliases": [{"AliasName": f"alias/{number}"}] if number != 1 else []} | more

    return page


@pytest.mark.parametrize("max_calls", [None, 5])
def test_a_listing_is_followed_past_an_empty_page(max_calls, prober, wire):
    wire.answers["ListAliases"] = aliases_in_pages(5)
    targets = subjects_of(entry("aws_kms_alias", id="alias/4"), entry("aws_kms_alias", id="alias/9"))
    assert prober.survey(targets, max_calls=max_calls).statuses == [ALIVE, GONE]


def test_a_listing_stops_once_all_are_found(prober, wire):
    wire.answers["ListAliases"] = aliases_in_pages(50)
    assert prober.survey(subjects_of(entry("aws_kms_alias", id="alias/2")), max_calls=None).statuses == [
        ALIVE
    ]
    assert len(wire.calls) == 3


def test_half_a_listing_does_not_tip_the_count_towards_alive(prober, wire):
    wire.answers["ListAliases"] = aliases_in_pages(50)
    targets = subjects_of(entry("aws_kms_alias", id="alias/0"), entry("aws_kms_alias", id="alias/gone"))
    survey = prober.survey(targets, max_calls=7)
    assert (survey.statuses, survey.unknown_for(Why.UNSAMPLED), len(wire.calls)) == ([UNKNOWN] * 2, [0, 1], 7)


def test_ten_thousand_objects_take_a_hundred_calls_spread_evenly(prober, wire):
    wire.answers = {
        "GetRole": error("NoSuchEntity"),
        "DescribeLogGroups": lambda _: {},
        "DescribeVpcs": lambda _: {},
    }
    groups = [
        entry("aws_cloudwatch_log_group", id=f"g{n}", region="eu-west-1" if n < 100 else "us-east-1")
        for n in range(2000)
    ]
    vpcs = [entry("aws_vpc", id=f"vpc-{n}") for n in range(1000)]
    targets = subjects_of(*roles(7000), *groups, *vpcs)
    done = []
    survey = prober.survey(targets, progress=done.append)

    spread = Counter((call.operation, call.region) for call in wire.calls)
    assert spread.total() == 100
    assert spread.pop(("DescribeVpcs", "us-east-1")) == 5
    assert len(spread) == 3
    assert min(spread.values()) >= 25
    assert survey.statuses.count(GONE) == 1095
    assert survey.why == {n: Why.UNSAMPLED for n, status in enumerate(survey.statuses) if status is UNKNOWN}
    assert sum(done) == 10_000
    assert prober.survey(targets) == survey


def test_without_a_limit_all_are_checked(prober, wire):
    wire.answers["GetRole"] = error("NoSuchEntity")
    done = []
    survey = prober.survey(subjects_of(*roles(300)), max_calls=None, progress=done.append)
    assert (survey.statuses, survey.why, done.count(1)) == ([GONE] * 300, {}, 300)
