"""Work that looks like a loss, beside the loss that looks most like it."""

import pytest

from tests.support.cli import data
from tests.support.declared import expect
from tests.support.world import state, thing, unprobeable

QUEUE = "arn:aws:sqs:us-east-1:123456789012:jobs"


def targets(world, rule, *names):
    events = world.aws("events")
    arn = events.put_rule(Name=rule, ScheduleExpression="rate(1 day)")["RuleArn"]
    events.put_targets(Rule=rule, Targets=[{"Id": name, "Arn": QUEUE} for name in names])
    each = ({"id": f"{rule}-{name}", "rule": rule, "target_id": name, "arn": QUEUE} for name in names)
    return [
        thing("aws_cloudwatch_event_rule", rule, {"id": rule, "name": rule, "arn": arn}),
        *(thing("aws_cloudwatch_event_target", found["id"], found) for found in each),
    ]


def loud(key):
    return [alert for alert in key.look() if alert["severity"] != "info"]


def test_destroying_one_of_two_targets_with_one_destination_does_not_warn(world):
    things = targets(world, "hourly", "a", "b")
    key = world.tracking(things)
    world.aws("events").remove_targets(Rule="hourly", Ids=["b"])
    key.run(state(things[:2], 6))
    assert loud(key) == []


def test_replacing_a_target_under_a_new_id_does_not_warn(world):
    key = world.tracking(targets(world, "hourly", "a"))
    world.aws("events").remove_targets(Rule="hourly", Ids=["a"])
    key.run(state(targets(world, "hourly", "b"), 6))
    assert loud(key) == []


def test_a_target_of_another_rule_hides_no_orphan(world):
    stay, lost = targets(world, "hourly", "a"), targets(world, "nightly", "a")
    key, inbox = world.tracking([*stay, *lost]), world.inbox()
    key.run(state([*stay, lost[0]], 6))

    [alert] = loud(key)

    [finding] = alert["findings"]
    assert (finding["id"], finding["account"], finding["region"]) == (
        "nightly-a",
        "123456789012",
        "us-east-1",
    )
    assert "nightly-a  (in 123456789012 us-east-1)" in world.drain(inbox)[0]["Message"]


def test_a_target_in_another_state_makes_no_wipe_a_move(world):
    world.tracking(targets(world, "hourly", "a"), "platform.tfstate")
    key = world.key()
    key.run(state(targets(world, "nightly", "a"), 5, "another"))
    key.run(state([], 6, "another"))
    assert [(alert["action"], alert["counts"]["moved"]) for alert in key.look()] == [("restored", 0)]


@pytest.mark.parametrize("where", ["here", "in another state"])
def test_no_command_offers_an_object_that_is_tracked_under_another_type(world, where):
    made = world.aws("elbv2").create_target_group(Name="web", TargetType="lambda")["TargetGroups"][0]
    attributes = {"id": made["TargetGroupArn"], "arn": made["TargetGroupArn"]}
    old, new = (thing(kind, "web", attributes) for kind in ("aws_alb_target_group", "aws_lb_target_group"))
    key = world.tracking([old, *unprobeable(1)])
    if where != "here":
        world.key("other.tfstate").run(state([new], 1, "another"))
    key.run(state([new] * (where == "here") + unprobeable(1), 6))

    assert (loud(key), data("audit", key.address)["counts"]["alive"]) == ([], 0)
    [plan] = data("restore", key.address, f"--version={key.written[0]}", "--missing")["keys"]
    assert (plan["outcome"], key.guard_writes()) == ("unchanged", [])


@pytest.mark.parametrize("serial", [6, 7])
@pytest.mark.parametrize(("pushed", "warns"), [("errored.tfstate", False), ("an older copy", True)])
def test_a_push_that_only_adds_objects_warns_if_the_key_had_them_before(world, pushed, warns, serial):
    first, forgotten, created = unprobeable(3)
    key = world.tracking([first])
    key.run(state([first, forgotten], 6))
    key.run(state([first], 7), operation="state-rm")
    key.run(state([first], 8))
    key.look()
    key.run(
        state([first, created if pushed == "errored.tfstate" else forgotten], serial), operation="state-push"
    )
    assert [alert["rule"] for alert in key.look()] == ["no-departure"] * warns


@pytest.mark.parametrize(
    ("locking", "hold", "action"),
    [
        ("file", True, "repaired"),
        ("file", False, "repaired"),
        ("none", True, "repaired"),
        ("none", False, "repaired"),
    ],
)
def test_what_may_have_been_forgotten_goes_back_only_under_a_hold(world, locking, hold, action):
    world.configure(hold=hold)
    roles = world.roles("a", "b", "c")
    key, inbox = world.tracking(roles, locking=locking), world.inbox()
    expect(world, key)
    key.run(state(roles[2:], 6))

    [alert] = key.look()

    assert (alert["action"], alert["held"], bool(key.holds())) == (action, hold, hold)
    text = world.drain(inbox)[0]["Message"]
    assert ("DESTROY" in text, "put it back" in text) == (action == "repaired", False)


def test_nothing_goes_back_beside_an_entry_with_its_id(world):
    world.configure(partial_loss="restore")
    old, new = (thing("github_repository", name, {"id": "app"}) for name in ("old", "new"))
    roles = world.roles("a", "b")
    key = world.tracking([old, new, *roles])
    key.run(state([new, roles[0]], 6))

    assert [d["address"] for d in key.look()[0]["departed"] if d.get("put_back")] == ["aws_iam_role.b"]
    which = f"--version={key.written[0]}", "--only=github_repository.old"
    [plan] = data("restore", key.address, *which, status=1)["keys"]
    assert (plan["outcome"], plan["left_out"][0]["reason"]) == (
        "unchanged",
        "github_repository.new has its id",
    )
