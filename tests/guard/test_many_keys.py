"""Many keys at once, and who did it."""

import json
import shlex

import pytest

from tests.support.cli import data, explicit, follow, refusal, run
from tests.support.handler import event
from tests.support.handler import invoke as invoke
from tests.support.incidents import delete_all, held, open_ids, orphaned
from tests.support.world import state, unprobeable
from tfstate_guard.guard.events import summary_event


def many(world, count=8):
    keys = [world.key(f"team/{n}", "none") for n in range(count)]
    for n, key in enumerate(keys):
        key.save(state(unprobeable(1, f"k{n}"), 5, f"lineage-{n}"))
        key.look()
    world.later(60)
    return keys


@pytest.mark.parametrize(("way", "tracked"), [("release", 1), ("undo", 0)])
def test_people_get_the_first_alerts_and_then_a_summary(world, invoke, way, tracked):
    inbox, keys = world.inbox(), many(world)
    for key in keys:
        key.copy_over(b"{")

    assert invoke(*(event(world.bucket, key.name) for key in keys)) == []

    in_full = [message["MessageAttributes"]["key"]["Value"] for message in world.drain(inbox)]
    assert (len(world.alerts()), len(in_full), len(set(in_full))) == (8, 4, 4)
    world.later(61)
    [message] = invoke.sqs.receive_message(QueueUrl=invoke.queue)["Messages"]
    assert invoke(message["Body"]) == []
    [summary] = world.drain(inbox)
    assert "4 more alerts" in summary["Subject"]
    assert summary["MessageAttributes"]["severity"]["Value"] == "critical"
    summed_up = [key.name for key in keys if f"{key.name}: Corrupt state restored" in summary["Message"]]
    assert sorted(in_full + summed_up) == [key.name for key in keys]
    assert not [item for item in world.ledger() if item["pk"]["S"] == "outbox"]

    late, _ = held(world, "team/late")
    invoke(summary_event(world.bucket))
    assert world.drain(inbox) == []  # Too soon.
    world.later(180)
    [message] = invoke.sqs.receive_message(QueueUrl=invoke.queue)["Messages"]
    invoke(message["Body"])
    [summary] = world.drain(inbox)
    for line in summary["Message"].splitlines():
        if line.startswith(("  tfstate-guard status", f"  tfstate-guard {way}")):
            run(*shlex.split(line)[1:], typing="y\n")
    assert (open_ids(world), late.holds(), len(late.ids())) == ([], [], tracked)


def test_two_invocations_send_one_summary(world):
    inbox, summarize = world.inbox(), lambda: world.deployment.delivery(print).summarize()
    delete_all(many(world, 5))
    world.drain(inbox)
    world.before("Publish", summarize)
    summarize()
    assert len(world.drain(inbox)) == 1


def test_nobody_is_told_to_release_holds_under_which_nothing_was_restored(world):
    world.configure(partial_loss="hold")
    inbox, bucket = world.inbox(), f"s3://{world.bucket}"
    for length in range(1, 6):
        orphaned(world, "k" * length)
    world.deployment.delivery(print).summarize()
    assert "release" not in world.drain(inbox)[-1]["Message"]
    assert "holds at once" not in run("status", bucket).stdout
    assert run("release", bucket, "--dry-run").stderr.count("NOT restored") == 5


def test_status_offers_no_release_that_is_wider_than_its_prefix(world):
    for name in ("prod-a", "prod-b"):
        held(world, name)
    assert "For all 2 holds at once" in run("status", f"s3://{world.bucket}").stdout
    assert "holds at once" not in run("status", f"s3://{world.bucket}/prod-").stdout


def test_warnings_do_not_crowd_out_a_critical_alert_nor_one_key_itself(world):
    inbox, keys = world.inbox(), many(world, 5)
    for n, key in enumerate(keys[:4]):
        key.save(state([], 6, f"lineage-{n}"))
        key.look()
    for _ in range(5):
        keys[4].copy_over(b"")
        keys[4].look()
    assert len(world.drain(inbox)) >= 8


def test_a_job_that_repeats_is_critical_and_one_command_brings_all_back(world):
    *keys, spared, retired, renamed = many(world, 7)
    delete_all(keys)
    run("allow", retired.address, "--yes")
    world.key("new", "none").copy_over(renamed.head())
    delete_all([retired, renamed])
    spared.save(later := state(unprobeable(2, "k4"), 6, "lineage-4"))
    keys[0].save(state(unprobeable(2, "k0"), 7, "lineage-0"))
    keys[0].look()

    alerts = delete_all(keys)

    assert [(alert["severity"], alert["action"]) for alert in alerts] == [("critical", "none")] * 4
    assert len({explicit(alert)[0] for alert in alerts}) == 1
    follow(alerts[0])
    world.later(10)
    assert [len(key.ids()) for key in keys] == [2, 1, 1, 1]
    assert (spared.head(), retired.head(), renamed.head(), open_ids(world)) == (later, None, None, [])
    assert "No key" in run("restore", f"s3://{world.bucket}", "--deleted", "--at=1s ago").stdout


def test_one_key_that_is_deleted_again_after_such_a_job_was_meant(world):
    keys = many(world, 4)
    delete_all(keys)
    assert [(alert["severity"], alert["repeats"]) for alert in delete_all(keys[:1])] == [("warning", None)]


def test_release_takes_a_prefix_and_shows_its_plan_first(world):
    keys = [
        held(world, name, locking)[0]
        for name, locking in [("a/1", "file"), ("a/2", "table"), ("b/1", "both")]
    ]
    busy = world.key("a/busy")
    busy.lock()
    prefix = f"s3://{world.bucket}/a/"

    plan = run("release", prefix, status=2).stderr
    assert ("a/1" in plan, "a/2" in plan, "busy" in plan) == (True, True, False)
    run("release", prefix, "--dry-run")
    assert all(key.locks() for key in keys)

    assert [each["key"] for each in data("release", prefix)["keys"]] == ["a/1", "a/2"]
    assert [bool(key.locks()) for key in (*keys, busy)] == [False, False, True, True]
    assert "is a state" in refusal("release", f"s3://{world.bucket}/c/")


def test_undo_takes_a_prefix_and_leaves_what_has_stood_or_moved_on(world):
    old, worked_on, locked, plain = many(world, 4)
    delete_all([old])
    run("release", old.address, "--yes")
    world.later(2 * 24 * 3600)
    delete_all([worked_on, locked, plain])
    run("release", f"s3://{world.bucket}/team/", "--yes")
    worked_on.save(state(unprobeable(2, "k1"), 9, "lineage-1"))
    world.key(locked.name).lock()

    done = data("undo", f"s3://{world.bucket}/team/", status=1)["keys"]

    assert [(each["key"], each["undone"]) for each in done] == [(locked.name, False), (plain.name, True)]
    assert [key.head() is None for key in (old, worked_on, locked, plain)] == [False, False, False, True]


def event_for(key, **more):
    body = json.loads(event(key.world.bucket, key.name, "Object Deleted"))
    body["detail"] |= {"source-ip-address": "192.0.2.7", **more}
    body["detail"]["object"]["version-id"] = key.written[-1]
    return json.dumps(body)


@pytest.mark.parametrize("how", ["deleted", "erased"])
def test_the_event_names_the_requester(world, invoke, how):
    inbox, key = world.inbox(), world.tracking(unprobeable(2))
    key.delete() if how == "deleted" else key.s3.delete_object(**key.where, VersionId=key.written[0])
    kind = "Delete Marker Created" if how == "deleted" else "Permanently Deleted"

    invoke(event(world.bucket, key.name), event_for(key, **{"deletion-type": kind}))

    [alert] = world.alerts()
    assert alert["request"] == {
        "requester": "123456789012",
        "source_ip": "192.0.2.7",
        "operation": "DeleteObject",
    }
    assert "123456789012 from 192.0.2.7" in world.drain(inbox)[0]["Message"]


def test_but_not_where_a_lock_names_the_writer_nor_from_the_event_of_another_version(world, invoke):
    key = world.tracking(world.roles("a"))
    key.run(state([], 6))
    other = world.tracking(unprobeable(2), "other")
    earlier = event_for(other)
    other.delete()
    invoke(event_for(key), earlier)
    assert [alert["request"] for alert in world.alerts()] == [None, None]


def test_routine_warnings_do_not_crowd_out_a_real_loss_of_the_same_severity(world):
    inbox, keys = world.inbox(), many(world, 5)
    for n, key in enumerate(keys):  # Nothing shows that these were no destroys.
        key.run(state([], 6, f"lineage-{n}"))
        assert [alert["severity"] for alert in key.look()] == ["warning"]
    assert len(world.drain(inbox)) == 4
    _, loss, *_ = orphaned(world)
    [mail] = world.drain(inbox)
    assert (loss["severity"], "Objects orphaned" in mail["Subject"]) == ("warning", True)


def test_nor_do_reminders(world):
    keys = many(world, 5)
    delete_all(keys[:4])
    world.later(25 * 3600)
    inbox = world.inbox()
    assert [alert["event"] for alert in world.sweep()] == ["reminder"] * 4
    delete_all(keys[4:])
    assert "Lost state restored" in world.drain(inbox)[-1]["Subject"]
