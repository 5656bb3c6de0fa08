"""One object under another type, id or address, beside the two objects that look most like it."""

import json

import pytest

from tests.support.world import state, thing
from tfstate_guard.catalogue.sameness import NAMES
from tfstate_guard.catalogue.template import attributes_in, fill
from tfstate_guard.state.diff import diff
from tfstate_guard.state.read import read_state

GROUP = "arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/web/1"
QUEUE = "arn:aws:sqs:us-east-1:123456789012:jobs"
FIRST, SECOND = "20261226114558116800000001", "20261226114603370600000002"


def one(kind, id, at="a", /, **attributes):
    return thing(kind, at, {"id": id, **attributes})


def attachment(id, at="a", policy="arn:aws:iam::aws:policy/ReadOnlyAccess"):
    return one("aws_iam_role_policy_attachment", f"app-{id}", at, role="app", policy_arn=policy)


def record(name, fqdn):
    return one("aws_route53_record", f"Z1_{name}_A", zone_id="Z1", name=name, fqdn=fqdn, type="A")


def target(rule, at="a"):
    return one("aws_cloudwatch_event_target", f"{rule}-t", at, rule=rule, target_id="t", arn=QUEUE)


def rule(id, *cidrs, at="a", port=443, protocol="tcp"):
    fields = {"type": "ingress", "protocol": protocol, "from_port": port, "to_port": port}
    return one("aws_security_group_rule", id, at, security_group_id="sg-1", cidr_blocks=cidrs, **fields)


def new_rule(id, cidr, port=443, protocol="tcp"):
    fields = {"ip_protocol": protocol, "from_port": port, "to_port": port, "security_group_rule_id": id}
    return one(
        "aws_vpc_security_group_ingress_rule", id, id, security_group_id="sg-1", cidr_ipv4=cidr, **fields
    )


def stage(api, at):
    arn = f"arn:aws:apigateway:us-east-1::/apis/{api}/stages/$default"
    return one("aws_apigatewayv2_stage", "$default", at, api_id=api, name="$default", arn=arn)


def membership(at, *groups, id=FIRST):
    return one("aws_iam_user_group_membership", f"terraform-{id}", at, user="ann", groups=groups)


def subscription(id, endpoint=QUEUE):
    topic = "arn:aws:sns:us-east-1:123456789012:news"
    return one(
        "aws_sns_topic_subscription", f"{topic}:{id}", arn=f"{topic}:{id}", topic_arn=topic, endpoint=endpoint
    )


def retries(function, qualifier=""):
    id = f"{function}:{qualifier}".rstrip(":")
    return one("aws_lambda_function_event_invoke_config", id, function_name=function, qualifier=qualifier)


def encryption(id, **region):
    return one("aws_ebs_encryption_by_default", id, **region)


# The old state, the new one, and how many objects departed.
CASES = {
    "alb to lb": ([one("aws_alb_target_group", GROUP)], [one("aws_lb_target_group", GROUP)], 0),
    "alb to another lb": ([one("aws_alb_target_group", GROUP)], [one("aws_lb_target_group", f"{GROUP}2")], 1),
    "kubernetes v1": ([one("kubernetes_namespace", "app")], [one("kubernetes_namespace_v1", "app")], 0),
    "a daemon set": ([one("kubernetes_daemonset", "a/b")], [one("kubernetes_daemon_set_v1", "a/b")], 0),
    "a service and its secret": ([one("kubernetes_service", "a/b")], [one("kubernetes_secret_v1", "a/b")], 1),
    "a default VPC": ([one("aws_vpc", "vpc-1")], [one("aws_default_vpc", "vpc-1")], 0),
    "a bucket and its policy": ([one("aws_s3_bucket", "b")], [one("aws_s3_bucket_policy", "b")], 1),
    "an attachment is replaced": ([attachment(FIRST)], [attachment(SECOND)], 0),
    "an attachment is re-keyed": ([attachment(FIRST)], [attachment(SECOND, "b")], 0),
    "another policy is attached": ([attachment(FIRST)], [attachment(SECOND, policy="arn:other")], 1),
    "one of two entries for an attachment": (
        [attachment(FIRST), attachment(SECOND, "b")],
        [attachment(FIRST)],
        0,
    ),
    "a role imported twice": (
        [one("aws_iam_role", "r", at, arn="arn:aws:iam::1:role/r") for at in "ab"],
        [one("aws_iam_role", "r", arn="arn:aws:iam::1:role/r")],
        0,
    ),
    "a namespace, imported under v1 before": (
        [one("kubernetes_namespace", "app"), one("kubernetes_namespace_v1", "app")],
        [one("kubernetes_namespace_v1", "app")],
        0,
    ),
    "a policy in two regions": (
        [one("aws_ecr_repository_policy", "app", at) for at in "ab"],
        [one("aws_ecr_repository_policy", "app")],
        1,
    ),
    "a membership is partly covered": (
        [membership("a", "dev"), membership("b", "dev", "admin", id=SECOND)],
        [membership("a", "dev")],
        1,
    ),
    "a rule for all, with ports": (
        [rule("sgrule-1", "x", port=65535, protocol="-1")],
        [new_rule("sgr-1", "x", None, "-1")],
        0,
    ),
    "encryption is replaced": ([encryption(FIRST)], [encryption(SECOND, region="us-east-1")], 0),
    "encryption elsewhere": (
        [encryption(FIRST, region="eu-west-1")],
        [encryption(SECOND, region="us-east-1")],
        1,
    ),
    "a record gets its full name": ([record("www", "www.a.test")], [record("www.a.test", "www.a.test")], 0),
    "another record": ([record("www", "www.a.test")], [record("web", "web.a.test")], 1),
    "a target moves": ([target("hourly")], [target("hourly", "b")], 0),
    "another target, one destination": ([target("hourly")], [target("nightly", "b")], 1),
    "one of two targets": ([target("hourly"), target("nightly", "b")], [target("hourly")], 1),
    "a rule gains a CIDR": ([rule("sgrule-1", "x", "y")], [rule("sgrule-2", "x", "y", "z")], 0),
    "a rule changes its port": ([rule("sgrule-1", "x")], [rule("sgrule-2", "x", port=80)], 1),
    "rules are merged": (
        [rule("sgrule-1", "x"), rule("sgrule-2", "y", at="b")],
        [rule("sgrule-3", "x", "y")],
        0,
    ),
    "a rule is split": ([rule("sgrule-1", "x", "y")], [new_rule("sgr-1", "x"), new_rule("sgr-2", "y")], 0),
    "a rule for all": (
        [rule("sgrule-1", "x", port=0, protocol="-1")],
        [new_rule("sgr-1", "x", None, "-1")],
        0,
    ),
    "a queue subscribes anew": ([subscription("1")], [subscription("2")], 0),
    "another queue subscribes": ([subscription("1")], [subscription("2", f"{QUEUE}2")], 1),
    "a function is respelled": (
        [retries("f")],
        [retries("arn:aws:lambda:us-east-1:1:function:f", "$LATEST")],
        0,
    ),
    "a function's alias": ([retries("f")], [retries("f", "live")], 1),
    "a stage moves": ([stage("one", "a")], [stage("one", "b")], 0),
    "the stage of another API": ([stage("one", "a")], [stage("two", "b")], 1),
    "a membership moves and changes": ([membership("a", "dev")], [membership("b", "ops")], 0),
}


@pytest.mark.parametrize(("old", "new", "departed"), CASES.values(), ids=CASES)
def test_what_departs(old, new, departed):
    before, after = (read_state(state(things, 1)).objects for things in (old, new))
    assert len(diff(before, after).departed) == departed


@pytest.mark.parametrize("providers", [["aws.one", "aws.two"], [None, None]])
@pytest.mark.parametrize("kind", ["helm_release", "kubernetes_namespace"])
def test_namesakes_in_two_clusters_are_two_objects(kind, providers):
    document = json.loads(state([one(kind, "app", at, namespace="n", name="app") for at in "ab"], 1))
    for resource, provider in zip(document["resources"], providers, strict=True):
        resource["provider"] = provider
    both = read_state(json.dumps(document).encode()).objects
    assert diff(both, both[:1]).departed == both[1:]


def test_thousands_of_namesakes_with_other_parents_pair_with_their_own():
    old, new = (read_state(state([stage(n, f"{at}{n}") for n in range(3000)], 1)).objects for at in "ab")
    assert [now.address[-4:] for _, now in diff(old[-2:], new).moved] == ["2998", "2999"]


def test_every_name_can_be_filled():
    for template in (template for templates in NAMES.values() for template in templates):
        values = dict.fromkeys(attributes_in(template), "all") | {"endpoint": QUEUE}
        assert "{" not in fill(template, values)
