"""In a burst, each subscriber hears once of all that it follows, and of nothing else."""

import json
import re
import shlex

import msgspec
import pytest

from tests.support.cli import run
from tests.support.incidents import delete_all, held, open_ids
from tests.support.world import state, unprobeable
from tfstate_guard.alerts.alert import Alert
from tfstate_guard.incident import Counts, Versions, alert_id
from tfstate_guard_cli.common.subscriptions import SEVERITIES

KEYS = ["team-a/x", "team-a/db/y", "team-a/db/z", "team-ab/x", "team-a.tfstate", "team-b/x", "c/é\n", "top"]


def listen(world, policy):
    sqs = world.aws("sqs")
    url = sqs.create_queue(QueueName=alert_id(json.dumps(policy)))["QueueUrl"]
    arn = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
    world.aws("sns").subscribe(
        TopicArn=world.settings.text_topic_arn,
        Protocol="sqs",
        Endpoint=arn,
        Attributes={"FilterPolicy": json.dumps(policy)},
    )
    return url


def follower(world, *prefixes, severity="warning"):
    """With the filter that `subscribe` has always made."""
    keys = {"key": [*({"prefix": each} for each in prefixes), {"exists": False}]} if prefixes else {}
    return listen(world, {"severity": SEVERITIES[SEVERITIES.index(severity) :], **keys})


def burst(world, keys, severities=("critical",), **fields):
    """Alerts on held restores, after others have used up the turns. Returns them by id."""
    ledger, alerts = world.deployment.ledger, {}
    for severity in severities:
        for n in range(4):
            ledger.bursts.take_turn(severity + " wipe" * (severity != "critical"), f"earlier{n}", 4, 900)
        for key in keys:
            alert = Alert(
                id=alert_id(key, severity),
                time="2026-01-01T00:00:00Z",
                bucket=world.bucket,
                key=key,
                verdict="lost",
                rule="wipe",
                reason="It was emptied.",
                severity=severity,
                counts=Counts(),
                versions=Versions("v1", "v2", "v3"),
                **{"action": "restored", "held": True} | fields,
            )
            world.queue_message(key, msgspec.json.encode(alert).decode())
            alerts[alert.id] = alert
    world.deliver()
    return alerts


def summarize(world):
    failures = []
    world.deployment.delivery(failures.append).summarize()
    return failures


def ids_in(mails):
    return sorted(id for mail in mails for id in re.findall(r"^  (\w{16})  ", mail["Message"], re.MULTILINE))


def commands(mails, *verbs):
    lines = (line for mail in mails for line in mail["Message"].splitlines())
    found = (shlex.split(line)[1:] for line in lines if line.startswith("  tfstate-guard "))
    return [words for words in found if not verbs or words[0] in verbs]


def places(mails, *verbs):
    return sorted(words[1].removeprefix("s3://").partition("/")[2] for words in commands(mails, *verbs))


@pytest.mark.parametrize("readable", [True, False], ids=["filters read", "filters denied"])
def test_each_hears_once_of_its_own_and_of_nothing_else(world, readable):
    wishes = [
        (("team-a/",), "warning"),
        (("team-a",), "info"),
        (("team-a/db/",), "critical"),
        (("team-a/db/y", "team-b/", "c/é\\n"), "warning"),
        (("quiet/",), "info"),
        (("",), "critical"),
        (("",), "warning"),
    ]
    inboxes = [follower(world, *filter(None, starts), severity=lowest) for starts, lowest in wishes]
    alerts = burst(world, KEYS, SEVERITIES)
    if not readable:
        world.deny("GetSubscriptionAttributes", "AuthorizationError")

    assert len(summarize(world)) == (not readable)

    for (starts, lowest), inbox in zip(wishes, inboxes, strict=True):
        mails, wanted = world.drain(inbox), SEVERITIES[SEVERITIES.index(lowest) :]
        own = (a for a in alerts.values() if a.key.replace("\n", "\\n").startswith(starts))
        assert ids_in(mails) == sorted(alert.id for alert in own if alert.severity in wanted)
        assert all(place.startswith(starts) for place in places(mails, "status", "release", "undo"))
        assert all(mail["MessageAttributes"]["key"]["Value"].startswith(starts) for mail in mails)
    assert world.deployment.ledger.outbox.waiting(None) == []


def test_a_burst_takes_one_summary_for_each_audience_and_names_every_key(world):
    everything, team, two = follower(world), follower(world, "a/"), follower(world, "b/", "c/")
    alerts = burst(world, [f"{folder}/{n}" for folder in "abcde" for n in range(12)])
    summarize(world)
    mails = [world.drain(inbox) for inbox in (everything, team, two)]
    assert ([len(each) for each in mails], ids_in(mails[0])) == ([3, 1, 1], sorted(alerts))
    assert places(mails[2], "release") == places(mails[2], "undo") == ["b/", "c/"]


def test_a_list_too_long_for_one_message_goes_on_in_the_next(world):
    inbox, alerts = follower(world), burst(world, [f"{'🌍' * 250}{n}" for n in range(62)])
    summarize(world)
    mails = world.drain(inbox)
    assert (len(mails), ids_in(mails)) == (2, sorted(alerts))


@pytest.mark.parametrize(
    ("rule", "own", "messages"),
    [
        ("a/1", ["a/1"], 2),
        ({"suffix": "2"}, ["a/2", "b/2"], 2),
        ({"anything-but": {"prefix": "a/"}}, ["b/1", "b/2"], 2),
        ({"anything-but": ["a/1", "b/2"]}, ["a/2", "b/1"], 2),
        ({"equals-ignore-case": "a/1"}, ["a/1"], 4),
    ],
)
def test_a_filter_of_ones_own_is_honoured_too(world, rule, own, messages):
    everything, inbox = follower(world), listen(world, {"key": [rule]})
    alerts = burst(world, ["a/1", "a/2", "b/1", "b/2"])
    summarize(world)
    mails, all_mails = world.drain(inbox), world.drain(everything)
    assert (ids_in(mails), places(mails, "undo")) == (sorted(alert_id(key, "critical") for key in own), own)
    assert (len(all_mails), ids_in(all_mails)) == (messages, sorted(alerts))


def test_too_many_commands_give_way_to_one_that_shows_them(world):
    inbox = follower(world, *(f"{n}/" for n in range(6)))
    burst(world, [f"{n}/x" for n in range(6)])
    summarize(world)
    assert [words[0] for words in commands(world.drain(inbox))] == ["show"]


@pytest.mark.parametrize(("passes", "messages"), [(True, 1), (False, 3)])
def test_a_fault_in_reading_the_filters_is_waited_out_but_not_for_ever(world, passes, messages):
    inbox, alerts = follower(world), burst(world, "abc")
    world.deny("ListSubscriptionsByTopic", "Throttled", once=passes)
    assert (world.deployment.delivery(print).summarize(), world.drain(inbox)) == (False, [])
    world.later(600)
    summarize(world)
    mails = world.drain(inbox)
    assert (len(mails), ids_in(mails)) == (messages, sorted(alerts))


def test_a_summary_that_fails_is_sent_later_and_no_other_twice(world):
    inbox, _ = follower(world), follower(world, "a/")
    alerts = burst(world, ["a/1", "a/2", "b/1"])
    world.deny("Publish", "InternalError", once=True)
    assert len(summarize(world)) == 1
    world.later(181)
    assert (summarize(world), ids_in(world.drain(inbox))) == ([], sorted(alerts))


def test_a_kept_alert_that_is_damaged_stays_in_the_outbox(world):
    inbox, outbox = follower(world), world.deployment.ledger.outbox
    burst(world, "ab")
    damaged = next(item for item in world.ledger() if item["pk"]["S"] == "outbox")
    damaged["alert"]["S"] = json.dumps(json.loads(damaged["alert"]["S"]) | {"severity": 2})
    world.aws("dynamodb").put_item(TableName=world.settings.ledger_table, Item=damaged)
    summarize(world)
    assert (len(ids_in(world.drain(inbox))), len(outbox.waiting(None))) == (1, 1)


@pytest.mark.parametrize(
    ("verb", "words", "objects"),
    [("release", "accident.*next apply DESTROYS", 1), ("undo", "meant.*destroys nothing", 0)],
)
def test_both_ways_out_of_the_holds_work_and_touch_no_other_teams(world, verb, words, objects):
    inbox = follower(world, "team-a")
    names = ["other/1", "other/2", "other/3", "other/4", "team-a/1", "team-a/2", "team-a.tfstate", "team-b/1"]
    keys = [held(world, name)[0] for name in names]
    summarize(world)
    [mail] = world.drain(inbox)
    assert ("team-b" in json.dumps(mail), "other/" in json.dumps(mail)) == (False, False)
    assert re.search(f"# If the.*{words}.*\n  tfstate-guard {verb} ", mail["Message"])

    for command in commands([mail], "status", verb):
        assert "team-b" not in run(*command, typing="y\n").output

    own = [key for key in keys if key.name.startswith("team-a")]
    assert [key for key in keys if not key.locks()] == own
    assert ({min(len(key.ids()), 1) for key in own}, len(open_ids(world))) == ({objects}, 5)


def test_the_command_for_a_job_that_repeats_brings_back_only_ones_own(world):
    inbox = follower(world, "team-a")
    keys = [world.key(name, "none") for name in ("o/1", "o/2", "o/3", "o/4", "team-a/1", "team-a.x", "z")]
    for n, key in enumerate(keys):
        key.save(state(unprobeable(1, f"k{n}"), 5, f"lineage-{n}"))
        key.look()
    world.later(60)
    delete_all(keys)
    delete_all(keys)
    summarize(world)

    for command in commands(world.drain(inbox), "restore"):
        run(*command, typing="y\n")

    assert [key.name for key in keys if key.head()] == ["team-a/1", "team-a.x"]


def test_a_notice_about_the_bucket_reaches_every_prefix_and_names_no_key(world):
    inbox, key = follower(world, "team-a/"), world.tracking(unprobeable(1), "team-b/x", "none")
    key.s3.put_bucket_versioning(Bucket=world.bucket, VersioningConfiguration={"Status": "Suspended"})
    key.s3.put_object(**key.where, Body=state([], 6))

    [alert], [mail] = key.look(), world.drain(inbox)

    assert (alert["rule"], "Versioning is off" in mail["Subject"]) == ("unversioned", True)
    assert "team-b" not in json.dumps([alert, mail])
