"""An SNS outage blocks nothing and loses no alert."""

import pytest
from botocore.exceptions import ConnectTimeoutError
from msgspec.structs import replace

from tests.guard.watched_handler import invoke as invoke
from tests.support.cli import deny, run
from tests.support.crashes import Stopped
from tests.support.handler import event, metrics_in
from tests.support.world import state, unprobeable
from tfstate_guard.guard.reconcile import reconcile
from tfstate_guard.guard.sweep import sweep
from tfstate_guard.incidents.record import end, report
from tfstate_guard.settings import VISIBILITY_SECONDS


def recorded(world, key):
    return [(alert.severity, alert.action) for alert in world.deployment.ledger.incidents.of(key.name)]


def unsent(world):
    return list(world.deployment.ledger.outbox.waiting(None))


def stop():
    raise Stopped


def test_an_unsent_alert_keeps_no_later_loss_from_being_restored(world, invoke, capsys):
    key = world.tracking(things := unprobeable(3))
    write = event(world.bucket, key.name)
    world.deny("Publish", "InternalError")
    key.run(state(things[:2], 6))
    assert invoke(write) == [write]
    assert metrics_in(capsys)["Failures"] == [1, 1]
    key.delete()

    assert invoke(write) == [write]

    assert key.head() == state(things[:2], 7)
    assert (recorded(world, key), world.alerts()) == ([("info", "none"), ("critical", "restored")], [])
    world.guard_aws.reset()
    assert invoke(write, receives=2) == []
    assert ([alert["action"] for alert in world.alerts()], unsent(world)) == (["none", "restored"], [])


@pytest.mark.parametrize("down", ["text_topic_arn", "json_topic_arn"])
def test_one_failing_topic_repeats_nothing_on_the_other(world, invoke, down):
    key, inbox = world.tracking(unprobeable(2)), world.inbox()
    write = event(world.bucket, key.name)
    world.deny(
        "Publish", "KMSDisabled", when=lambda params: params["TopicArn"] == getattr(world.settings, down)
    )
    key.delete()

    assert [invoke(write, receives=number) for number in (1, 2, 3)] == [[write]] * 3

    sent = len(world.drain(inbox)), len(world.alerts())
    assert (sent, recorded(world, key)) == ((0, 1) if "text" in down else (1, 0), [("critical", "restored")])
    world.guard_aws.reset()
    assert invoke(write, receives=4) == []
    assert (len(world.drain(inbox)), len(world.alerts())) == sent[::-1]


@pytest.mark.parametrize("verb", ["release", "undo"])
@pytest.mark.parametrize("finished", [True, False], ids=["restored", "stopped after its put"])
def test_a_hold_can_be_ended_during_an_outage(world, invoke, monkeypatch, verb, finished):
    key = world.tracking(unprobeable(50), locking="both")
    key.run(state([], 6))
    if not finished:
        world.deny("TransactWriteItems", "InternalError", once=True)
    with monkeypatch.context() as outage:
        deny(outage, "Publish", "InternalError")
        assert invoke(event(world.bucket, key.name))
        assert key.locks()

        run(verb, key.address, "--yes")

    assert (key.locks(), recorded(world, key), world.alerts()) == ({}, [("critical", "restored")], [])
    sweep(world.deployment, lambda: 180)
    assert ([alert["action"] for alert in world.alerts()], unsent(world)) == (["restored"], [])


def test_a_command_sends_the_alert_of_a_restore_that_it_finishes(world, invoke):
    key = world.tracking(unprobeable(50))
    key.run(state([], 6))
    world.deny("TransactWriteItems", "InternalError", once=True)
    assert invoke(event(world.bucket, key.name))
    run("release", key.address, "--yes")
    assert [alert["action"] for alert in world.alerts()] == ["restored"]


def test_a_topic_that_times_out_is_waited_for_once_in_a_batch(world, invoke):
    keys, tries = [world.tracking(unprobeable(2, name), name) for name in "abc"], []

    def time_out():
        tries.append(None)
        raise ConnectTimeoutError(endpoint_url="")

    for key in keys:
        key.delete()
    world.before("Publish", time_out, once=False)
    assert len(invoke(*(event(world.bucket, key.name) for key in keys))) == 3
    assert (len(tries), all(key.head() for key in keys), len(unsent(world))) == (2, True, 3)


def test_an_alert_that_sns_refuses_holds_up_no_other(world, invoke):
    keys = [world.tracking(unprobeable(2, name), name) for name in "abc"]
    for key in keys:
        key.delete()
    world.deny("Publish", "InternalError")
    invoke(*(event(world.bucket, key.name) for key in keys))
    world.guard_aws.reset()
    world.deny("Publish", "InvalidParameter", once=True)
    world.deny("Publish", "InvalidParameter", once=True)
    sweep(world.deployment, lambda: 180)
    assert (len(world.alerts()), len(unsent(world))) == (2, 1)


def test_no_second_invocation_sends_an_alert_that_one_is_sending(world, invoke):
    key = world.tracking(unprobeable(2))
    write = event(world.bucket, key.name)
    key.delete()
    world.before("Publish", stop)
    with pytest.raises(Stopped):
        invoke(write)

    assert (invoke(write, receives=2), world.alerts()) == ([write], [])
    world.later(VISIBILITY_SECONDS)
    assert (write in invoke(write, receives=3), len(world.alerts())) == (False, 1)


def test_a_sweep_in_an_outage_still_queues_keys_and_its_notice_comes_later(world):
    world.tracking(unprobeable(2)).delete()
    world.aws("s3").put_bucket_notification_configuration(Bucket=world.bucket, NotificationConfiguration={})
    world.deny("Publish", "InternalError")
    assert (sweep(world.deployment, lambda: 180), world.alerts()) == (1, [])
    world.guard_aws.reset()
    sweep(world.deployment, lambda: 180)
    assert [alert["rule"] for alert in world.alerts()] == ["no-events"]


def test_an_alert_that_cannot_be_cleared_from_the_outbox_is_not_sent_again(world, invoke):
    key = world.tracking(unprobeable(2))
    key.delete()
    world.deny("DeleteItem")
    for number in (1, 2, 3):
        invoke(event(world.bucket, key.name), receives=number)
    assert len(world.alerts()) == 1


def test_an_outbox_item_that_cannot_be_read_holds_up_no_other(world):
    key = world.tracking(unprobeable(2))
    world.queue_message(key.name, "{")
    key.delete()
    reconcile(world.deployment, key.name, lambda: 180)
    assert not world.deployment.delivery(print).send(None)
    assert (len(world.alerts()), len(unsent(world))) == (1, 1)


def test_a_retry_that_records_an_incident_again_sends_it_once(world, invoke):
    key = world.tracking(unprobeable(2))
    key.delete()
    world.deny("UpdateItem", "InternalError", when=lambda params: bool(unsent(world)))
    assert invoke(event(world.bucket, key.name))
    world.guard_aws.reset()
    world.later(VISIBILITY_SECONDS)
    invoke(event(world.bucket, key.name), receives=2)
    assert (len(world.alerts()), unsent(world)) == (1, [])


def test_a_sweep_that_runs_out_of_time_has_sent_its_notices(world):
    world.aws("s3").put_bucket_notification_configuration(Bucket=world.bucket, NotificationConfiguration={})
    world.before("ListObjectsV2", stop)
    with pytest.raises(Stopped):
        sweep(world.deployment, lambda: 180)
    assert [alert["rule"] for alert in world.alerts()] == ["no-events"]


def test_an_incident_is_never_recorded_without_its_alert(world, invoke):
    lost, stays = world.roles("lost", "stays")
    key = world.tracking([lost, stays])
    key.run(state([stays], 6))
    world.deny("TransactWriteItems", "InternalServerError")

    assert invoke(event(world.bucket, key.name))
    assert [item for item in world.ledger() if "alert" in item] == []

    world.guard_aws.reset()
    assert invoke(event(world.bucket, key.name), receives=2) == []
    assert [each.id for each in world.deployment.ledger.incidents.open()] == [a["id"] for a in world.alerts()]


def test_an_alert_that_was_sent_is_not_queued_again_unless_it_has_more_to_say(world):
    lost, stays = world.roles("lost", "stays")
    key, incidents = world.tracking([lost, stays]), world.deployment.ledger.incidents
    key.run(state([stays], 6))
    key.look()
    [incident] = incidents.of(key.name)

    report(incidents, incident)
    assert unsent(world) == []

    report(incidents, replace(incident, severity="critical"))
    report(incidents, incident)
    assert (len(unsent(world)), [each.severity for each in incidents.of(key.name)]) == (1, ["critical"])


def test_an_incident_ends_once_and_never_without_its_follow_up(world):
    lost, stays = world.roles("lost", "stays")
    key, incidents = world.tracking([lost, stays]), world.deployment.ledger.incidents
    key.run(state([stays], 6))
    key.look()
    key.run(state([lost, stays], 7))
    world.deny("TransactWriteItems", "InternalServerError")
    key.look()
    [incident] = incidents.of(key.name)
    assert (incident.ended, world.endings()) == (None, [])

    world.guard_aws.reset()
    world.sweep()
    end(incidents, incident, "a slower sweep", "It is over.")
    world.deliver()
    assert [ending["ended"]["by"] for ending in world.endings()] == ["tfstate-guard"]
