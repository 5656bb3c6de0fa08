"""`subscribe`, `unsubscribe` and `subscriptions`. Nothing is published to an HTTPS target."""

import json

import pytest

from tests.support.cli import cli, data, deny, intercept, make_function, policy, refusal
from tests.support.world import state, unprobeable
from tfstate_guard.incidents.notices import notice_bucket
from tfstate_guard.problems.faults import NoEvents

THEIRS = {"Sid": "Theirs", "Effect": "Allow", "Principal": "*", "Action": "sqs:GetQueueUrl", "Resource": "*"}


@pytest.fixture
def bucket(world):
    return f"s3://{world.bucket}"


@pytest.fixture
def queue(world):
    return world.aws("sqs").create_queue(QueueName="mine", Attributes={"Policy": policy(THEIRS)})["QueueUrl"]


def statements(world, queue):
    found = world.aws("sqs").get_queue_attributes(QueueUrl=queue, AttributeNames=["Policy"])
    return json.loads(found["Attributes"]["Policy"])["Statement"]


def listed(bucket):
    found = data("subscriptions", bucket)["subscriptions"]
    return [(s["topic"], s["protocol"], s["endpoint"]) for s in found if "guard-alerts" not in s["endpoint"]]


def test_a_queue_gets_what_its_filter_lets_through_and_all_that_concerns_the_bucket(world, bucket, queue):
    def lose_and_doubt(name):
        key = world.key(name)
        key.run(state(unprobeable(3, name[0]), 5))
        key.run(state(unprobeable(2, name[0]), 6))
        key.look()
        key.copy_over(b"junk")
        key.look()

    def heard():
        return [(body.get("key"), body.get("severity")) for body in world.drain(queue)]

    data("subscribe", bucket, queue, "--prefix", f"{bucket}/prod/*")
    lose_and_doubt("prod/a")
    lose_and_doubt("dev/a")
    notice_bucket(world.deployment.ledger, world.bucket, NoEvents, [])
    world.deliver()
    world.aws("sns").publish(TopicArn=world.settings.alarms_topic_arn, Message='{"AlarmName": "Errors"}')
    assert heard() == [("prod/a", "critical"), ("", "warning"), (None, None)]
    assert "(warning and up, under prod/)" in cli("subscriptions", bucket).stdout

    data("subscribe", bucket, queue, "--severity", "INFO")
    lose_and_doubt("test/a")
    assert (heard(), len(listed(bucket))) == ([("test/a", "info"), ("test/a", "critical")], 2)

    ours = statements(world, queue)[1:]
    assert [each["Condition"]["ArnEquals"]["aws:SourceArn"] for each in ours] == [
        world.settings.alarms_topic_arn,
        world.settings.json_topic_arn,
    ]
    assert data("unsubscribe", bucket, ours[0]["Resource"])["removed"] == 2
    assert (listed(bucket), statements(world, queue)) == ([], [THEIRS])
    assert "is not subscribed" in cli("unsubscribe", bucket, queue).stdout


def test_a_function_is_granted_once_and_keeps_its_other_grants(world, bucket):
    arn, client = make_function(world, "mine")["FunctionArn"], world.aws("lambda")
    client.add_permission(
        FunctionName="mine",
        StatementId="Theirs",
        Action="lambda:InvokeFunction",
        Principal="s3.amazonaws.com",
    )

    def granted():
        return json.loads(client.get_policy(FunctionName="mine")["Policy"])["Statement"]

    for _ in range(2):
        data("subscribe", bucket, arn)
    assert listed(bucket) == [("json", "lambda", arn), ("alarms", "lambda", arn)]
    assert [each["Principal"]["Service"][:3] for each in granted()] == ["s3.", "sns", "sns"]
    data("unsubscribe", bucket, arn)
    assert [each["Sid"] for each in granted()] == ["Theirs"]


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        (" Ops <ops+tf@example.com>", ("text", "email", "ops+tf@example.com")),
        ("mailto:ops@example.com", ("text", "email", "ops@example.com")),
        ("https://me:pass@127.0.0.1/a@b.c", ("json", "https", "https://me:****@127.0.0.1/a@b.c")),
    ],
)
def test_the_kind_is_told_from_the_text(bucket, typed, expected):
    assert ":pass@" not in cli("subscribe", bucket, typed).output
    assert listed(bucket) == [expected, ("alarms", *expected[1:])]
    assert "Updated." in cli("subscribe", bucket, typed).stdout
    data("unsubscribe", bucket, typed)
    assert listed(bucket) == []


def test_what_is_pending_is_said(bucket, monkeypatch):
    """moto confirms everything at once."""
    pending = {"SubscriptionArn": "PendingConfirmation", "Protocol": "email", "Endpoint": "a@example.com"}
    intercept(monkeypatch, "ListSubscriptionsByTopic", lambda: {"Subscriptions": [pending]})
    assert "Pending: nothing is delivered" in cli("subscribe", bucket, "a@example.com").stdout
    assert "PENDING" in cli("subscriptions", bucket).stdout
    assert "can't remove one that is pending" in cli("unsubscribe", bucket, "A@example.com").stdout
    assert "Not confirmed yet: a@example.com" in cli("doctor", bucket).stdout


def test_a_dry_run_or_a_denial_part_way_changes_nothing(world, bucket, queue, monkeypatch):
    data("subscribe", bucket, queue, "--dry-run")
    deny(monkeypatch, "Subscribe", when=lambda params: params["TopicArn"] == world.settings.json_topic_arn)
    assert cli("subscribe", bucket, queue).exit_code == 2
    assert (listed(bucket), statements(world, queue)) == ([], [THEIRS])


def test_bad_input_gets_one_line(world, bucket):
    sealed = world.aws("sqs").create_queue(QueueName="sealed", Attributes={"KmsMasterKeyId": "alias/aws/sqs"})
    here = f"us-east-1:{world.settings.account}"
    for words, cause in [
        (["ops"], "Give one email address"),
        (["a@example.com,b@example.com"], "Give one email address"),
        (["https://["], "Give one email address"),
        (["http://127.0.0.1/hook"], "only to https"),
        ([f"arn:aws:sqs:{here}:none"], "doesn't exist"),
        ([f"arn:aws:lambda:{here}:function:none"], "doesn't exist"),
        ([f"arn:aws:sqs:{here}:a.fifo"], "FIFO"),
        ([sealed["QueueUrl"]], "alias/aws/sqs"),
        (["a@example.com", "--severity", "high"], "info, warning, critical"),
        (["a@example.com", "--prefix", "*/prod"], "no pattern"),
        (["a@example.com", *(f"--prefix={n}" for n in range(50))], "at most 49"),
    ]:
        assert cause in refusal("subscribe", bucket, *words), words
    assert listed(bucket) == []
