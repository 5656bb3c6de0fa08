"""What an apply's messages mean for its declaration and its journal."""

import json

import pytest

from tests.run.messages import ADDRESS, message
from tests.support.plans import plan_for
from tests.support.world import SECRET, at, state, unprobeable, vm
from tfstate_guard.ledger.journals import Journal
from tfstate_guard.state.read import read_state
from tfstate_guard.state.secrets import Secrets, Values
from tfstate_guard_cli.common.plans.matching import foresee
from tfstate_guard_cli.common.plans.plan_file import parse_plan
from tfstate_guard_cli.common.plans.planned import view_of
from tfstate_guard_cli.run.creates import Creates
from tfstate_guard_cli.run.finished import Reports
from tfstate_guard_cli.run.journal import JournalWriter


def explained(things, plan, lines, succeeded=False):
    outlook = foresee(view_of(parse_plan(json.dumps(plan).encode())), read_state(state(things, 1)))
    reports = Reports()
    for line in filter(None, lines.split(", ")):
        reports.note(message(line))
    return {change.id: change.action for change in reports.explained(outlook, succeeded=succeeded)}


@pytest.mark.parametrize(
    ("actions", "lines", "fate"),
    [
        (["delete"], "start delete vm-0, complete delete", "delete"),
        (["delete"], "", None),
        (["delete"], "start delete vm-0, errored delete", None),
        (["delete"], "start delete vm-0", "unsure"),
        (["delete"], "start delete, complete delete", "delete"),
        (["delete", "create"], "start delete vm-0, complete delete, start create, errored create", "delete"),
        (["create", "delete"], "start create, complete create new", None),
        (["create", "delete"], "start create, complete create new, start delete vm-0, errored delete", None),
        (["forget"], "", "forget"),
        (["update"], "start update vm-0, errored update", "update"),
    ],
)
def test_only_what_was_carried_out_explains_a_departure(actions, lines, fate):
    things = unprobeable(2)

    assert explained(things, plan_for(things, vm0=actions), lines).get("vm-0") == fate


@pytest.mark.parametrize(
    ("lines", "succeeded", "fates"),
    [
        ("start delete new, start delete old, complete delete", True, {"new": "delete", "old": "delete"}),
        ("start delete new, start delete old, complete delete", False, {"new": "unsure", "old": "unsure"}),
        ("start delete old, complete delete", True, {"old": "delete"}),
        ("start delete, complete delete", True, {"new": "unsure", "old": "unsure"}),
        ("start delete, start delete, complete delete", True, {"new": "delete", "old": "delete"}),
    ],
)
def test_two_deletes_at_one_address(lines, succeeded, fates):
    things = [vm("vm0", "new"), at("vm0", vm("vm0", "old"), deposed="0a")]
    plan = plan_for(things, vm0=["delete"])
    plan["resource_changes"][1]["deposed"] = "0a"
    plan["prior_state"]["values"]["root_module"]["resources"][1]["deposed_key"] = "0a"

    assert explained(things, plan, lines, succeeded) == fates


def test_a_move_explains_the_old_address_even_if_the_delete_fails():
    plan = plan_for([vm("vm0", "vm-0")], vm0=["delete", "create"])
    plan["resource_changes"][0]["previous_address"] = "google_compute_instance.earlier"

    assert explained([vm("earlier", "vm-0")], plan, "") == {"vm-0": "unsure"}


def creating(kind, after, marks=None, unknown=None, secret_names=()):
    change = {"actions": ["create"], "after": after, "after_sensitive": marks, "after_unknown": unknown}
    changes = [{"address": ADDRESS, "type": kind, "change": change}]
    return Creates(
        parse_plan(json.dumps({"format_version": "1.2", "resource_changes": changes}).encode()),
        Secrets(lambda: Values(secret_names)),
    )


UNKNOWN_SECRET = {"marks": {"password": True}, "unknown": {"password": True}}
VPC, POLICY = "vpc-0123456789abcdef0", "arn:aws:iam::123456789012:policy/app"


@pytest.mark.parametrize(
    ("kind", "id", "plan", "shown"),
    [
        ("aws_iam_role", "app", {"after": {"name": "app"}}, ("app", "app")),
        ("aws_iam_role", SECRET, {"after": {"name": SECRET}, "marks": {"name": True}}, (None, None)),
        (
            "aws_iam_role",
            "app",
            {"after": {"tags": [{"a": SECRET}]}, "marks": {"tags": [{"a": True}]}},
            ("app", "app"),
        ),
        (
            "x_thing",
            f"a/{SECRET}",
            {"after": {"b": [{"a": SECRET}]}, "marks": {"b": [{"a": True}]}},
            (None, None),
        ),
        (
            "x_thing",
            "x-1",
            {"after": {}, "marks": {"b": [{"a": True}]}, "unknown": {"b": True}},
            (None, None),
        ),
        (
            "x_thing",
            "x-1",
            {"after": {}, "marks": {"b": True}, "unknown": {"b": [{"a": True}]}},
            (None, None),
        ),
        ("x_thing", "x-1", {"after": {}, "marks": {"b": True}, "unknown": {"id": True}}, ("x-1", "x-1")),
        ("aws_vpc", VPC, {"after": {}, **UNKNOWN_SECRET}, (VPC, VPC)),
        ("aws_iam_policy", POLICY, {"after": {"name": "app"}, **UNKNOWN_SECRET}, (POLICY, POLICY)),
        ("aws_db_instance", "db-ABC", {"after": {"identifier": "main"}, **UNKNOWN_SECRET}, (None, "main")),
        (
            "aws_s3_bucket_policy",
            SECRET,
            {"after": {"bucket": SECRET}, "secret_names": [SECRET.lower()]},
            (None, None),
        ),
        (
            "aws_iam_role_policy_attachment",
            "r-1",
            {"after": {"role": "r", "policy_arn": POLICY}},
            ("r-1", f"r/{POLICY}"),
        ),
        ("aws_iam_role_policy_attachment", "r-1", {"after": {"role": "r"}}, ("r-1", None)),
        (
            "aws_iam_policy",
            POLICY.replace("/", f"/{SECRET}/"),
            {"after": {"name": "app"}, **UNKNOWN_SECRET},
            (None, None),
        ),
        (
            "x_cluster",
            "projects/p/clusters/c",
            {"after": {"project": "p", "name": "c"}, **UNKNOWN_SECRET},
            ("projects/p/clusters/c",) * 2,
        ),
        (
            "x_cluster",
            f"projects/{SECRET}/clusters/c",
            {"after": {"name": "c"}, **UNKNOWN_SECRET},
            (None, None),
        ),
        ("random_string", SECRET, {"after": {}}, (None, None)),
        ("x_api_key", SECRET, {"after": {}}, (None, None)),
    ],
)
def test_an_id_is_journalled_unless_it_could_be_a_secret(kind, id, plan, shown):
    creates = creating(kind, **plan)

    started, created = (
        step for line in ("start create", f"complete create {id}") for step in creates.steps(message(line))
    )

    assert (started.event, started.id) == ("started", None)
    assert (created.event, created.id, created.import_id) == ("created", *shown)


def test_a_create_whose_end_is_reported_as_the_deposed_objects():
    creates, lines = creating("x_thing", {}), ("start create", "start delete old", "complete delete new")

    assert [(s.event, s.id) for line in lines for s in creates.steps(message(line))] == [
        ("started", None),
        ("created", "new"),
    ]


def test_the_heartbeat_keeps_up_with_a_suspend(world):
    journal = Journal(id="run", key="a", who="ci", start=1000, heartbeat=1000)
    writer = JournalWriter(world.deployment, journal)

    world.later(700)
    assert writer.now() >= 1700
    world.later(-5000)
    assert writer.now() >= 1000
