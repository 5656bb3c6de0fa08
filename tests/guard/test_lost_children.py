"""A policy or a subscription departs alone, and what it belongs to stays."""

import time

import pytest

from tests.probes.recipes import RECIPES
from tests.probes.states import ACCOUNT, REGION
from tests.support.cli import deny, intercept
from tests.support.world import state, thing

OWN_CALL = {
    "aws_dynamodb_resource_policy": "GetResourcePolicy",
    "aws_ecr_registry_policy": "GetRegistryPolicy",
    "aws_sns_topic_subscription": "GetSubscriptionAttributes",
}
TABLE_POLICY = "aws_dynamodb_resource_policy"


@pytest.fixture(autouse=True)
def pauses(world, monkeypatch):
    """Each passes at once."""
    taken = []

    def sleep(seconds):
        if seconds >= 1:
            taken.append(seconds)
            world.later(seconds)

    monkeypatch.setattr(time, "sleep", sleep)
    return taken


def tracked(world, kind):
    """The key, what stays in it, the child's attributes, and what destroys the child."""
    life, staying = RECIPES[kind](world.aws), world.roles("stays")
    attributes = next(life)
    child = thing(kind, "child", attributes, identity={"account_id": ACCOUNT, "region": REGION})
    return world.tracking([*staying, child]), staying, attributes, lambda: next(life, None)


@pytest.mark.parametrize("kind", OWN_CALL)
def test_losing_it_warns(world, kind):
    key, staying, _, _ = tracked(world, kind)
    key.run(state(staying, 6))
    [alert] = key.look()
    assert (alert["verdict"], alert["severity"], alert["action"]) == ("orphaned", "warning", "none")
    assert [(each["type"], each["status"]) for each in alert["departed"]] == [(kind, "alive")]


@pytest.mark.parametrize("kind", OWN_CALL)
def test_destroying_it_is_quiet(world, kind, pauses):
    key, staying, _, destroy = tracked(world, kind)
    destroy()
    key.run(state(staying, 6))
    assert (key.look(), pauses) == ([], [])


def test_so_is_destroying_a_policy_that_dynamodb_shows_for_ten_more_seconds(world, monkeypatch):
    key, staying, _, destroy = tracked(world, TABLE_POLICY)
    key.run(state(staying, 6))
    deleted_at = time.time() + 10
    intercept(monkeypatch, "GetResourcePolicy", destroy, when=lambda _: time.time() > deleted_at)
    assert key.look() == []


def test_a_loss_of_more_than_that_policy_does_not_wait(world, pauses):
    key, *_ = tracked(world, TABLE_POLICY)
    key.run(state([], 6))
    assert ([alert["action"] for alert in key.look()], pauses) == (["restored"], [])


def test_nor_does_one_that_is_judged_late(world, pauses):
    key, staying, _, _ = tracked(world, TABLE_POLICY)
    key.run(state(staying, 6))
    world.later(60)
    assert ([alert["verdict"] for alert in key.look()], pauses) == (["orphaned"], [])


@pytest.mark.parametrize("kind", OWN_CALL)
def test_a_role_that_lacks_its_call_raises_no_warning(world, kind, monkeypatch):
    key, staying, _, destroy = tracked(world, kind)
    destroy()
    key.run(state(staying, 6))
    deny(monkeypatch, OWN_CALL[kind])
    assert [(alert["verdict"], alert["severity"]) for alert in key.look()] == [("unverified", "info")]


def test_and_still_sees_it_go_with_its_parent(world, monkeypatch):
    key, staying, attributes, _ = tracked(world, "aws_sns_topic_subscription")
    world.aws("sns").delete_topic(TopicArn=attributes["topic_arn"])
    key.run(state(staying, 6))
    deny(monkeypatch, "GetSubscriptionAttributes")
    assert key.look() == []
