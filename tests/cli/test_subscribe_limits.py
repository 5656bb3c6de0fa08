"""What `subscribe` refuses, and how it treats a password."""

import json

import pytest

from tests.support.cli import cli, data, deny, refusal


@pytest.mark.parametrize("kind", ["events", "dead letters"])
def test_the_guards_own_queues_are_refused_but_can_be_unsubscribed(world, kind):
    bucket, sqs = f"s3://{world.bucket}", world.aws("sqs")
    url = world.settings.events_queue_url if kind == "events" else world.sandbox.dead_letters_url
    arn = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
    hosts = (
        "sqs.us-east-1.amazonaws.com",
        "sqs-fips.us-east-1.amazonaws.com",
        "sqs.us-east-1.api.aws",
        "us-east-1.queue.amazonaws.com",
        "queue.amazonaws.com",
    )
    for typed in (url, arn, *(f"https://{host}/{'/'.join(arn.split(':')[4:])}" for host in hosts)):
        assert f"own queue of {kind}" in refusal("subscribe", bucket, typed, "--dry-run")
    world.aws("sns").subscribe(TopicArn=world.settings.json_topic_arn, Protocol="sqs", Endpoint=arn)
    assert data("unsubscribe", bucket, url)["removed"] == 1


def test_subscribing_a_queue_needs_no_right_to_the_guards_own(world, monkeypatch):
    url = world.aws("sqs").create_queue(QueueName="mine")["QueueUrl"]
    own = world.settings.events_queue_url
    deny(monkeypatch, "GetQueueAttributes", when=lambda params: params["QueueUrl"] == own)
    assert len(data("subscribe", f"s3://{world.bucket}", url)["subscriptions"]) == 2


def subscribe_with(world, password, *flags):
    answer = cli("subscribe", f"s3://{world.bucket}", f"https://me:{password}@127.0.0.1/hook", *flags)
    assert "s3cret" not in answer.output
    return answer


def hooks(world):
    """By ARN, each one's password and the lowest severity that it gets."""
    sns, found = world.aws("sns"), {}
    for each in sns.list_subscriptions()["Subscriptions"]:
        if each["Protocol"] == "https":
            attributes = sns.get_subscription_attributes(SubscriptionArn=each["SubscriptionArn"])[
                "Attributes"
            ]
            lowest = json.loads(attributes.get("FilterPolicy", "{}")).get("severity", [None])[0]
            found[each["SubscriptionArn"]] = attributes["Endpoint"].split(":")[2].split("@")[0], lowest
    return found


def test_a_new_password_replaces_both_subscriptions(world):
    subscribe_with(world, "s3cret-1")
    before = hooks(world)
    assert "replaces its subscriptions" in subscribe_with(world, "s3cret-2", "--dry-run").stderr
    assert hooks(world) == before
    assert "Changed the password." in subscribe_with(world, "s3cret-2", "--severity", "critical").stdout
    assert list(hooks(world).values()) == [("s3cret-2", None), ("s3cret-2", "critical")]


@pytest.mark.parametrize("password", ["s3cret-1", "****"])
def test_the_same_or_the_listed_password_changes_only_the_filter(world, password):
    subscribe_with(world, "s3cret-1")
    alarms, alerts = hooks(world)
    assert "password" not in subscribe_with(world, password, "--severity", "info").output
    assert hooks(world) == {alarms: ("s3cret-1", None), alerts: ("s3cret-1", "info")}


def test_the_listed_password_subscribes_nothing(world):
    assert "Give the real one" in refusal("subscribe", f"s3://{world.bucket}", "https://me:****@127.0.0.1/a")
    assert hooks(world) == {}


def test_a_change_that_fails_keeps_the_old_password(world, monkeypatch):
    subscribe_with(world, "s3cret-1")
    before = hooks(world)
    deny(monkeypatch, "Subscribe", when=lambda params: params["TopicArn"] == world.settings.json_topic_arn)
    assert subscribe_with(world, "s3cret-2").exit_code == 2
    assert hooks(world) == before
