"""What `subscribe` won't or can't do."""

from tests.support.cli import cli, data, deny, refusal


def test_the_guards_own_dead_letters_are_refused_but_can_be_unsubscribed(world):
    bucket, url, sqs = f"s3://{world.bucket}", world.sandbox.dead_letters_url, world.aws("sqs")
    arn = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
    for typed in (url, arn):
        assert "own queue of dead letters" in refusal("subscribe", bucket, typed)
    world.aws("sns").subscribe(TopicArn=world.settings.json_topic_arn, Protocol="sqs", Endpoint=arn)
    assert data("unsubscribe", bucket, url)["removed"] == 1


def test_subscribing_a_queue_needs_no_right_to_the_guards_own(world, monkeypatch):
    url = world.aws("sqs").create_queue(QueueName="mine")["QueueUrl"]
    own = world.settings.events_queue_url
    deny(monkeypatch, "GetQueueAttributes", when=lambda params: params["QueueUrl"] == own)
    assert len(data("subscribe", f"s3://{world.bucket}", url)["subscriptions"]) == 2


def test_a_new_password_is_not_passed_off_as_an_update(world):
    first, second = (
        cli("subscribe", f"s3://{world.bucket}", f"https://me:{password}@127.0.0.1/hook").stdout
        for password in ("old", "new")
    )
    assert "password" not in first
    assert "keeps the password that it was subscribed with. To change that, unsubscribe" in second
