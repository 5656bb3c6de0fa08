"""Answers that AWS gives and moto doesn't, and objects whose successors could answer for them."""

import json

import pytest

from tests.probes.answers import ALIVE, GONE, error, made
from tests.probes.recipes import RECIPES
from tests.probes.recipes.network import new_group
from tests.probes.states import ACCOUNT, OTHER, bare, entry, subjects_of
from tfstate_guard.rules.departure import Status, Why

NO_QUEUE = error("AWS.SimpleQueueService.NonExistentQueue", "It does not exist or you do not have access.")
SUBSCRIPTION = f"arn:aws:securityhub:us-east-1:{ACCOUNT}:subscription/s"


def listing(*names):
    return lambda _: {"Buckets": [{"Name": name} for name in names]}


@pytest.mark.parametrize("max_calls", [None, 3])
def test_a_deleted_bucket_that_is_still_listed_is_gone(max_calls, aws, ask, wire):
    living = made(aws, "aws_s3_bucket")["id"]
    wire.answers["ListBuckets"] = listing("deleted", living)
    buckets = [entry("aws_s3_bucket", id=name) for name in ("deleted", living, "unlisted")]
    assert ask(*buckets, max_calls=max_calls) == [GONE, ALIVE, GONE]


def test_a_bucket_is_not_alive_on_the_word_of_the_listing(ask, wire):
    wire.answers["ListBuckets"] = listing("listed")
    assert ask(entry("aws_s3_bucket", id="listed"), max_calls=1) == [Why.UNSAMPLED]


def test_a_name_that_another_account_took_is_not_the_bucket(ask, wire):
    def owned_by_another(params):
        return {} if params.get("ExpectedBucketOwner", OTHER) == OTHER else error("AccessDenied")(params)

    wire.answers = {"ListBuckets": listing("listed"), "*": owned_by_another}
    assert ask(
        entry("aws_s3_bucket", id="listed"),
        entry("aws_s3_bucket", id="unlisted"),
        entry("aws_s3_bucket_website_configuration", bucket="listed"),
    ) == [Why.DENIED, GONE, Why.DENIED]


def test_a_bucket_is_asked_in_its_own_region(ask, wire):
    wire.answers = {"ListBuckets": listing("far"), "GetBucketLocation": lambda _: {}}
    assert ask(entry("aws_s3_bucket", id="far", region="eu-west-1")) == [ALIVE]
    assert [call.region for call in wire.calls] == ["us-east-1", "eu-west-1"]


def test_confirmations_leave_calls_for_other_types(ask, wire):
    names = [f"bucket{n}" for n in range(200)]
    wire.answers = {"ListBuckets": listing(*names), "*": lambda _: {"Role": {"RoleId": "1"}}}
    roles = [entry("aws_iam_role", id=name) for name in names]
    answers = ask(*(entry("aws_s3_bucket", id=name) for name in names), *roles, max_calls=100)
    assert len(wire.calls) == 100
    assert min(answers[:200].count(ALIVE), answers[200:].count(ALIVE)) >= 25


@pytest.mark.parametrize(
    "kind", [kind for kind in RECIPES if kind.startswith(("aws_s3_bucket_", "aws_s3_o"))]
)
def test_what_a_bucket_holds_is_gone_with_it(kind, aws, ask):
    assert ask(entry(kind, **made(aws, kind) | {"bucket": "deleted"})) == [GONE]


def test_a_missing_object_takes_one_call_however_many_keys_start_like_it(aws, ask, wire):
    bucket = made(aws, "aws_s3_object")["bucket"]
    assert ask(entry("aws_s3_object", bucket=bucket, key="a/")) == [GONE]
    assert len(wire.calls) == 1


def test_encryption_that_is_the_default_is_evidence_of_nothing(ask):
    rule = [{"apply_server_side_encryption_by_default": [{"sse_algorithm": "AES256"}]}]
    found = entry("aws_s3_bucket_server_side_encryption_configuration", bucket="any", rule=rule)
    assert ask(found) == [Status.KEPT]


@pytest.mark.parametrize("kind", ["aws_sqs_queue", "aws_sqs_queue_policy", "aws_sqs_queue_redrive_policy"])
def test_a_denied_queue_is_not_gone(kind, aws, ask, wire):
    url = made(aws, kind)["id"]
    queues = [entry(kind, id=url), entry(kind, id=f"{url}-deleted")]
    wire.answers = dict.fromkeys(["GetQueueUrl", "GetQueueAttributes"], NO_QUEUE)
    assert ask(*queues) == [Why.DENIED, GONE]
    assert wire.operations().count("ListQueues") == 1

    wire.answers["ListQueues"] = error("AccessDenied")
    assert ask(*queues) == [Why.DENIED] * 2


def test_a_queue_of_another_account_is_not_missed_in_this_one(ask, wire):
    assert ask(entry("aws_sqs_queue_policy", id=f"https://sqs.invalid/{OTHER}/q")) == [Why.NO_ACCOUNT]
    assert wire.calls == []


@pytest.mark.parametrize(
    ("status", "expected"),
    [("READY", ALIVE), ("PENDING", ALIVE), ("DELETING", GONE), ("FAILED", GONE), ("INCOMPLETE", Why.UNCLEAR)],
)
def test_a_standard_is_alive_only_if_no_destroy_can_have_left_it_so(status, expected, ask, wire):
    listed = [{"StandardsSubscriptionArn": SUBSCRIPTION, "StandardsStatus": status}]
    wire.answers["GetEnabledStandards"] = lambda _: {"StandardsSubscriptions": listed}
    assert ask(entry("aws_securityhub_standards_subscription", id=SUBSCRIPTION)) == [expected]


def test_a_missing_invalidation_does_not_show_a_distribution_alive(aws, ask, wire):
    living = entry("aws_cloudfront_distribution", **made(aws, "aws_cloudfront_distribution"))
    wire.answers["GetInvalidation"] = error("NoSuchInvalidation")
    assert ask(living, entry("aws_cloudfront_distribution", id="EDELETED")) == [ALIVE, GONE]

    wire.answers["ListTagsForResource"] = error("AccessDenied")
    assert ask(living) == [Why.DENIED]


@pytest.mark.parametrize(
    ("reason", "expected"),
    [("Target.NotInUse", ALIVE), ("Target.Timeout", ALIVE), ("Target.DeregistrationInProgress", GONE)],
)
def test_a_draining_target_is_gone(reason, expected, ask, wire):
    listed = [{"Target": {"Id": "i-1", "Port": 80}, "TargetHealth": {"Reason": reason}}]
    wire.answers["DescribeTargetHealth"] = lambda _: {"TargetHealthDescriptions": listed}
    assert ask(entry("aws_lb_target_group_attachment", target_group_arn="g", target_id="i-1", port=80)) == [
        expected
    ]


def test_a_destroy_leaves_a_certificate_that_is_also_the_default(ask, wire):
    listed = [{"CertificateArn": "c", "IsDefault": default} for default in (False, True)]
    wire.answers["DescribeListenerCertificates"] = lambda _: {"Certificates": listed}
    assert ask(entry("aws_lb_listener_certificate", listener_arn="l", certificate_arn="c")) == [Why.UNCLEAR]


def test_a_web_acl_is_asked_which_load_balancers_it_protects(aws, ask, wire):
    acl, balancer = (
        made(aws, "aws_wafv2_web_acl")["arn"],
        "arn:aws:elasticloadbalancing:::loadbalancer/app/b/",
    )
    wire.answers["ListResourcesForWebACL"] = lambda _: {"ResourceArns": [f"{balancer}1"]}
    pairs = [(acl, f"{balancer}1"), (acl, f"{balancer}2"), (f"{acl}0", f"{balancer}1"), (acl, "a stage")]
    answers = ask(*(entry("aws_wafv2_web_acl_association", web_acl_arn=a, resource_arn=b) for a, b in pairs))
    assert answers == [ALIVE, GONE, GONE, Why.NO_PROBE]


def test_a_private_domain_does_not_answer_for_another_of_its_name(ask, wire):
    wire.answers["GetDomainNames"] = lambda _: {"items": [{"domainName": "a.example", "domainNameId": "new"}]}
    domains = [
        entry("aws_api_gateway_domain_name", domain_name="a.example", domain_name_id=own)
        for own in ("new", "old", "")
    ]
    assert ask(*domains) == [ALIVE, GONE, GONE]


A, B, C = (f"10.{n}.0.0/16" for n in range(3))


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, ALIVE),
        ({"protocol": "6", "ipv6_cidr_blocks": ["2001:0DB8::/32"]}, ALIVE),
        ({"cidr_blocks": [A, C]}, GONE),
        ({"self": True}, GONE),
        ({"type": "egress"}, GONE),
        ({"to_port": 82}, GONE),
        ({"protocol": "udp"}, GONE),
        ({"security_group_id": "sg-00000000"}, GONE),
        ({"cidr_blocks": [A]}, Why.UNCLEAR),  # A successor with one more source.
        ({"description": "old"}, Why.UNCLEAR),
        ({"cidr_blocks": ["no block"]}, Why.UNCLEAR),
        ({"cidr_blocks": None, "ipv6_cidr_blocks": None}, Why.UNCLEAR),
    ],
)
def test_a_rule_with_several_sources_is_alive_only_as_a_whole(change, expected, aws, ask):
    ranges = [{"CidrIp": A}, {"CidrIp": B}, {"CidrIp": "192.0.2.0/24", "Description": "another's"}]
    permission = {"IpProtocol": "tcp", "FromPort": 80, "ToPort": 81, "IpRanges": ranges}
    permission["Ipv6Ranges"] = [{"CidrIpv6": "2001:db8::/32"}]
    aws("ec2").authorize_security_group_ingress(GroupId=(group := new_group(aws)), IpPermissions=[permission])
    rule = {"security_group_id": group, "type": "ingress", "protocol": "tcp", "from_port": 80, "to_port": 81}
    rule |= {"cidr_blocks": [A, B], "ipv6_cidr_blocks": ["2001:db8::/32"], "security_group_rule_id": ""}
    assert ask(*(entry("aws_security_group_rule", **rule | own) for own in (change, {}))) == [expected, ALIVE]


def test_members_are_gathered_from_every_page(ask, wire):
    def page(params):
        last = "Marker" in params
        return {"Users": [{"UserName": "Bo" if last else "al"}], "IsTruncated": not last, "Marker": "m"}

    wire.answers["GetGroup"] = page
    lists = (["al", "bo"], ["cy", "di"], ["al", "cy"], [])
    answers = ask(*(entry("aws_iam_group_membership", group="g", users=users) for users in lists))
    assert answers == [ALIVE, GONE, Why.UNCLEAR, Why.UNCLEAR]


# For types that moto lacks: the attributes, and AWS's replies before and after a destroy.
UNIMITATED = {
    "aws_vpn_gateway_route_propagation": (
        {"route_table_id": "rtb-1", "vpn_gateway_id": "vgw-1"},
        *(
            {"RouteTables": [{"RouteTableId": "rtb-1", "PropagatingVgws": [{"GatewayId": f"vgw-{n}"}]}]}
            for n in (1, 2)
        ),
    ),
    "aws_vpc_block_public_access_exclusion": (
        {"id": "e"},
        *(
            {"VpcBlockPublicAccessExclusions": [{"ExclusionId": "e", "State": f"{step}-complete"}]}
            for step in ("create", "delete")
        ),
    ),
    "aws_lb_trust_store_revocation": (
        {"trust_store_arn": "s", "revocation_id": 1},
        *({"TrustStoreRevocations": [{"RevocationId": n}]} for n in (1, 2)),
    ),
    "aws_sqs_queue_redrive_allow_policy": (
        {"id": f"https://sqs.invalid/{ACCOUNT}/q"},
        {"Attributes": {"RedriveAllowPolicy": "{}"}},
        {"Attributes": {"Policy": "{}"}},
    ),
    "aws_s3_bucket_metric": (
        {"bucket": "any", "name": "m"},
        {"MetricsConfiguration": {"Id": "m"}},
        {"Error": {"Code": "NoSuchConfiguration"}},
    ),
    "aws_s3_directory_bucket": ({"bucket": "b--use1-az4--x-s3"}, {}, {"Error": {"Code": "NoSuchBucket"}}),
    "aws_s3_account_public_access_block": (
        {"id": ACCOUNT},
        {"PublicAccessBlockConfiguration": {"BlockPublicAcls": False}},
        {"Error": {"Code": "NoSuchPublicAccessBlockConfiguration"}},
    ),
}


@pytest.mark.parametrize("kind", UNIMITATED)
def test_what_moto_lacks_is_seen_alive_and_then_gone(kind, ask, wire):
    attributes, *replies = UNIMITATED[kind]
    wire.answers["*"] = lambda _: replies.pop(0)
    assert ask(entry(kind, **attributes)) + ask(entry(kind, **attributes)) == [ALIVE, GONE]


@pytest.mark.parametrize(
    "found",
    [
        bare("aws_sqs_queue_policy", id=f"https://sqs.invalid/{ACCOUNT}/q"),
        bare("aws_s3_account_public_access_block", id=ACCOUNT),
        bare("aws_ecr_lifecycle_policy", id="r", registry_id=ACCOUNT),
        bare("aws_s3tables_namespace", table_bucket_arn=f"arn:aws:s3tables:us-east-1:{ACCOUNT}:bucket/b"),
    ],
)
def test_an_object_without_an_identity_or_an_arn_can_still_name_its_account(found):
    assert subjects_of(found)[0].place.account == ACCOUNT


def test_a_topics_own_policy_can_keep_the_defaults_id(aws, prober):
    sns = aws("sns")
    arn = sns.create_topic(Name="t")["TopicArn"]
    targets = subjects_of(entry("aws_sns_topic_policy", id=arn, arn=arn))
    assert prober.survey(targets).statuses == [GONE]
    statement = {"Effect": "Allow", "Principal": {"Service": "events.amazonaws.com"}, "Action": "SNS:Publish"}
    policy = json.dumps({"Id": "__default_policy_ID", "Statement": [statement]})
    sns.set_topic_attributes(TopicArn=arn, AttributeName="Policy", AttributeValue=policy)
    assert prober.survey(targets).statuses == [ALIVE]
