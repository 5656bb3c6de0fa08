"""The module's plan is held to the stack's template, and its roles go through the same policy evaluator."""

import copy
import json
import re

import pytest

from tests.cdk import bucket_only, locked_down
from tests.cdk.evaluator import Role, queue_arn
from tests.cdk.locked_down import BUCKETS, OURS, THEIRS
from tests.cdk.locked_down import evaluate as evaluate
from tests.cdk.locked_down import site as site
from tests.cdk.needs import Need, table_arn
from tests.cdk.synthesized import Synthesized, flat, unbundled_app
from tests.cdk.webhook import server as server
from tests.support.options import EVERYTHING, KEY_ID, deploy_with_keys, many_keys
from tests.terraform import facts
from tests.terraform.configuration import Configuration, write_texts
from tests.terraform.planned import DEFAULT_TAGS, planned
from tests.terraform.setting_up import set_up
from tfstate_guard.settings import SETTINGS_VARIABLE, parameter_name
from tfstate_guard_cdk.__main__ import GuardStack
from tfstate_guard_cli.sandbox.cloud import ACCOUNT
from tfstate_guard_cli.sandbox.provision import BUCKET, LOCK_TABLE
from tfstate_guard_deploy.options import OPTIONS, read_options
from tfstate_guard_deploy.probe_template import probe_template
from tfstate_guard_terraform.files import text_files

pytestmark = pytest.mark.e2e

BOUNDARY, TAGS = f"arn:aws:iam::{ACCOUNT}:policy/boundary", {"team": "platform"}
GUARDS = {
    "plain": {"bucket": BUCKET},
    "full": EVERYTHING | {"bucket": "a.b" * 21, "kms_keys": [KEY_ID, OURS]},
    "large": {
        "bucket": BUCKET,
        "lock_tables": [LOCK_TABLE],
        "kms_keys": [OURS, THEIRS],
        "slack_secret": "hook",
        "keys": many_keys(),
    },
}


def variables(settings):
    """Only those that are given, so that the module's own defaults are tried."""
    return {name: value for name, value in read_options(settings).plain().items() if name in settings}


@pytest.fixture(scope="module")
def plans():
    governed = {"tags": TAGS, "permissions_boundary": BOUNDARY}
    longest = {"accounts": [f"{n:012}" for n in range(150)], "probe_role": "r" * 64}
    late = "${substr(uuid(), 0, 12)}"
    unknown = {"bucket": late, "organization": late, "lock_tables": [late], "accounts": [late]}
    return planned(
        **{name: variables(settings) for name, settings in GUARDS.items()},
        governed={"bucket": "governed", "slack_secret": "hook", **longest, **governed},
        late={"for_each": {"a": 1}, "depends_on": ["module.plain"], "slack_secret": "hook", **unknown},
        probe={"guard_accounts": ["111122223333", "444455556666"], **governed},
    )


def planned_of(changes, kind, named=""):
    return [c["change"]["after"] for address, c in changes.items() if c["type"] == kind and named in address]


def guard_function(changes):
    (function,) = planned_of(changes, "aws_lambda_function", ".module.guard.")
    return function


@pytest.mark.parametrize("name", GUARDS)
def test_the_plan_is_the_template(plans, name, tmp_path):
    template = Synthesized(GuardStack(unbundled_app(tmp_path), read_options(GUARDS[name]))).template
    base = guard_function(plans[name])["function_name"]
    ours, theirs = facts.of_plan(plans[name]), facts.of_template(template, base)

    assert sorted(ours - theirs) == []
    assert {fact[:4] for fact in theirs - ours} == {
        # CDK grants these with sqs:SendMessage, which is all that EventBridge needs.
        ("Queue", f"{base}-events", "Policy", "sqs:GetQueueAttributes"),
        ("Queue", f"{base}-events", "Policy", "sqs:GetQueueUrl"),
        # The setup function turns it on, as its tests show.
        (
            "Table",
            f"{base}-ledger",
            "PointInTimeRecoverySpecification",
            '{"PointInTimeRecoveryEnabled": true}',
        ),
    }
    outputs = re.findall(r'^output "(\w+)"', text_files()["outputs.tf"], re.MULTILINE)
    assert {output.title().replace("_", "") for output in outputs} == set(template["Outputs"])


def test_it_plans_with_values_that_only_the_apply_will_know(plans):
    assert len(plans["late"]) == len(plans["governed"]) - 2 * 2  # Two policies fewer for accounts, attached.


def test_every_setting_is_compared():
    assert set(GUARDS["full"]) == set(OPTIONS)


def altered(value):
    """Each way to change one value within it."""
    if isinstance(value, str) and value.startswith('{"'):
        yield from map(json.dumps, list(altered(json.loads(value)))[-2:])
    elif isinstance(value, dict):
        for name in value.keys() - {"Sid", "id", "terraform"}:
            yield from (value | {name: other} for other in altered(value[name]))
    elif isinstance(value, list):
        yield from ([other, *value[1:]] for item in value[:1] for other in altered(item))
    elif value is not None:
        yield not value if isinstance(value, bool) else value + (1 if isinstance(value, int) else "x")


def test_the_comparison_notices_any_changed_attribute_and_any_missing_resource(plans):
    changes, tried = {a: c for a, c in plans["plain"].items() if not facts.is_setup(a)}, 0
    whole = facts.of_plan(changes)
    for address, change in changes.items():
        if change["type"] not in ("aws_iam_role", "aws_sqs_queue"):  # Without one, there is no plan.
            assert facts.of_plan({a: c for a, c in changes.items() if a != address}) != whole, address
        after = change["change"]["after"]
        free = {"name"} if ".this[" in address and "iam" in address else set()  # A policy's is of no account.
        for name in after.keys() - facts.UNCOMPARED - free:
            for value in altered(after[name]):
                other = copy.deepcopy(change)
                other["change"]["after"][name] = value
                assert facts.of_plan(changes | {address: other}) != whole, (address, name, value)
                tried += 1
    assert tried > 200


def test_the_plan_can_change_only_the_buckets_notifications_and_cannot_destroy_the_ledger(plans):
    kinds = {change["type"] for change in plans["full"].values()}
    assert [kind for kind in kinds if kind.startswith(("aws_s3", "aws_dynamodb"))] == []
    policies = [each["policy"] for each in planned_of(plans["full"], "aws_iam_role_policy", ".module.setup.")]
    assert re.findall(r'"s3:(?!Get|List)(\w+)', "".join(policies)) == ["PutBucketNotification"]
    assert "Delete" not in "".join(policies)


@pytest.mark.parametrize("name", ["governed", "probe"])
def test_all_that_takes_tags_has_them_and_every_role_has_the_boundary(plans, name):
    resources = [change["change"]["after"] for change in plans[name].values()]
    assert {json.dumps(each["tags"]) for each in resources if "tags" in each} == {json.dumps(TAGS)}
    assert {role["permissions_boundary"] for role in planned_of(plans[name], "aws_iam_role")} == {BOUNDARY}
    for invocation in planned_of(plans[name], "aws_lambda_invocation", ".ledger"):
        assert json.loads(invocation["input"])["tags"] == TAGS | DEFAULT_TAGS


@pytest.mark.parametrize("name", ["full", "governed", "large"])
def test_names_policies_and_settings_stay_within_awss_limits(plans, name):
    def longest(kind, attribute):
        return max(len(each[attribute]) for each in planned_of(plans[name], kind))

    assert max(longest(kind, "name") for kind in ("aws_iam_role", "aws_cloudwatch_event_rule")) <= 64
    assert longest("aws_iam_policy", "policy") <= 6144
    assert len(planned_of(plans[name], "aws_iam_role_policy_attachment")) <= 10
    inline = planned_of(plans[name], "aws_iam_role_policy", ".module.guard.")
    assert sum(len(each["policy"]) for each in inline) <= 10240
    assert longest("aws_ssm_parameter", "insecure_value") <= 4096
    assert len(json.dumps(guard_function(plans[name])["environment"][0]["variables"])) <= 4096


def test_in_the_stack_a_new_role_has_a_new_name_so_lambda_renews_its_grant(tmp_path):
    template = Synthesized(GuardStack(unbundled_app(tmp_path), read_options(GUARDS["full"]))).template
    resources = template["Resources"]
    functions = [each["Properties"] for each in resources.values() if each["Type"] == "AWS::Lambda::Function"]
    roles = [resources[function["Role"]["Fn::GetAtt"][0]]["Properties"] for function in functions]
    assert (len(roles), [role for role in roles if "RoleName" in role]) == (4, [])


@pytest.mark.release
@pytest.mark.parametrize("program", ["terraform", "tofu"])
def test_a_new_block_is_refused_at_the_plan_only_for_a_bucket_that_has_a_guard(aws, tmp_path, program):
    for name in ("taken", "free-2", "free/keys/0/0"):
        aws("ssm").put_parameter(Name=parameter_name(name), Type="String", Value="{}")
    root = Configuration(tmp_path, program)
    write_texts(tmp_path / "guard")
    root.write(module={name: {"source": "./guard", "bucket": name} for name in ("taken", "free")})
    root.run("init")
    assert re.findall(r"s3://(\S+) has a guard already", root.says("plan", status=1)) == ["taken"]


def test_the_probe_role_is_that_of_the_template(plans):
    template = probe_template(["111122223333", "444455556666"], "tfstate-guard-probe")
    (role,), (policy,) = (
        planned_of(plans["probe"], kind) for kind in ("aws_iam_role", "aws_iam_role_policy")
    )
    assert flat(template["Resources"]["ProbeRole"]["Properties"]) == {
        "RoleName": role["name"],
        "Description": role["description"],
        "AssumeRolePolicyDocument": json.loads(role["assume_role_policy"]),
        "Policies": [{"PolicyName": policy["name"], "PolicyDocument": json.loads(policy["policy"])}],
    }


class Roles:
    """Stands where `tests/cdk/locked_down.py` has the stack."""

    def __init__(self, changes):
        self._changes = changes
        self.settings = json.loads(guard_function(changes)["environment"][0]["variables"][SETTINGS_VARIABLE])

    def role(self, named, settings):
        """With this world's names in place of the module's."""
        within = {"Handler": "module.guard.", "Setup": "module.setup."}.get(named, f'["{named}"].')
        kinds, ours = ("aws_iam_role_policy", "aws_iam_policy"), self.settings
        documents = [each["policy"] for kind in kinds for each in planned_of(self._changes, kind, within)]
        text = json.dumps([s for document in documents for s in json.loads(document)["Statement"]])
        forms = {"ledger_table": table_arn, "events_queue_url": queue_arn}
        for part, arn in (forms | {"text_topic_arn": str, "json_topic_arn": str}).items():
            text = text.replace(arn(ours[part]), arn(getattr(settings, part)))
        (role,) = planned_of(self._changes, "aws_iam_role", within)
        return Role(f"arn:aws:iam::{ACCOUNT}:role{role['path']}{role['name']}", json.loads(text))


@pytest.fixture(scope="module")
def made(plans):
    return Roles(plans["large"])


@pytest.mark.parametrize(("rules", "headers"), BUCKETS)
def test_the_guard_and_a_person_are_denied_nothing(site, rules, headers):
    deploy_with_keys(site.world, many_keys())
    locked_down.check_the_guard_and_a_person_are_denied_nothing(site, rules, headers)


class TestWithOnlyTheBucketsName:
    @pytest.fixture
    def made(self, plans):
        return Roles(plans["plain"])

    @pytest.mark.release
    @pytest.mark.parametrize("backend", bucket_only.BACKENDS)
    def test_a_lost_state_is_restored_to_a_clean_plan(self, site, backend, tmp_path):
        bucket_only.check_a_lost_state_is_restored_to_a_clean_plan(site, backend, tmp_path)

    @pytest.mark.parametrize("bucket_key", [False, True])
    def test_no_key_serves_another_bucket(self, site, bucket_key):
        bucket_only.check_the_role_can_use_a_key_for_its_bucket_and_for_no_other(site, bucket_key)

    def test_it_reaches_only_this_buckets_items(self, site):
        bucket_only.check_the_role_reaches_only_this_buckets_items_and_scans_no_lock_table(site)


def test_chat_can_read_its_secret(site, server):
    locked_down.check_chat_can_read_its_secret_under_a_key_that_names_its_roles(site, server)


@pytest.mark.release
def test_the_role_may_make_every_probe(site):
    locked_down.check_the_role_may_make_every_probe(site)


@pytest.mark.parametrize(("rules", "headers"), BUCKETS[:1])
def test_the_setup_function_is_denied_nothing(site, rules, headers):
    world, site.iam.bucket_policy, role = site.world, rules, site.role("Setup")
    world.tracking([], **headers)
    world.aws("s3").put_bucket_notification_configuration(Bucket=BUCKET, NotificationConfiguration={})
    with site.iam.acting_as(role):
        assert set_up(world, task="events")["warning"] == ""
        set_up(world, tags={"a": "1"})
        set_up(world, tags={"b": "2"})
    world.aws("dynamodb").delete_table(TableName=world.settings.ledger_table)
    with site.iam.acting_as(role):
        set_up(world)
    assert site.iam.denied == []
    assert not site.iam.allows(role, Need("s3:GetObject", f"arn:aws:s3:::{BUCKET}/prod.tfstate"))
