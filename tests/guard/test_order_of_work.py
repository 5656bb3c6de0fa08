"""What goes first: an alert before the index, and a deleted state before a crowd of other events."""

import threading

import pytest
from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord

from tests.guard.index_rows import indexed
from tests.support.handler import event
from tests.support.handler import invoke as invoke
from tests.support.world import SECRET, generated, state, unprobeable, vm
from tfstate_guard.guard import reconcile
from tfstate_guard.guard.crowds import Crowd
from tfstate_guard.guard.events import KeyEvent
from tfstate_guard.guard.worker import Worker
from tfstate_guard.settings import BATCH_SIZE, MAX_RECEIVES


def serve(world, key):
    """One event, by the worker. Returns the alerts."""
    world.drain(world.settings.events_queue_url)
    message = event(world.bucket, key.name)
    world.aws("sqs").send_message(QueueUrl=world.settings.events_queue_url, MessageBody=message)
    world.calls.clear()
    return world.serve()


def operations(world):
    return [name for name, _ in world.calls]


@pytest.mark.parametrize("place", ["only", "first", "last"])
def test_a_warning_goes_out_before_the_index_is_written_and_under_no_lease(world, place):
    lost, stays = world.roles("lost", "stays")
    key, new = world.tracking([lost, stays]), unprobeable(1)
    runs = {
        "only": [[stays, *new]],
        "first": [[stays], [stays, *new]],
        "last": [[lost, stays, *new], [stays, *new]],
    }
    for serial, things in enumerate(runs[place], 6):
        key.run(state(things, serial))
    leased = []
    world.before(
        "Publish", lambda: leased.extend(i for i in world.ledger() if "entry" in i and "holder" in i)
    )

    assert [alert["severity"] for alert in serve(world, key)] == ["warning"]

    calls = operations(world)
    assert (calls[: calls.index("BatchWriteItem")].count("Publish"), leased) == (2, [])
    assert indexed(world, key) == [("lost", True), ("stays", False), ("vm0", False)]
    rows = world.deployment.ledger.objects.rows_of(key.name)
    assert [row.tracking.or_earlier for row in rows if row.tracking.left] == [False]


def test_a_write_with_no_alert_is_indexed_under_its_one_lease(world):
    key = world.tracking(unprobeable(1))
    key.run(state(unprobeable(2), 6))
    assert (serve(world, key), operations(world).count("UpdateItem"), len(indexed(world, key))) == ([], 2, 2)


def test_an_erasure_is_told_from_the_index_as_it_was(world):
    key = world.tracking(unprobeable(1))
    key.run(state(unprobeable(2), 6))
    key.look()
    key.s3.delete_object(**key.where, VersionId=key.written[1])

    assert [d["id"] for alert in serve(world, key) for d in alert["departed"]] == ["vm-1"]

    assert operations(world).index("Publish") < operations(world).index("BatchWriteItem")
    assert indexed(world, key) == [("vm0", False), ("vm1", True)]


def test_an_alert_hides_an_id_whose_secret_an_earlier_run_of_the_same_check_dropped(world):
    named = vm("named", f"db-{SECRET}")
    key = world.tracking([generated(), named])
    key.run(state([generated("another-Secret9"), named], 6))
    key.delete()
    [alert] = serve(world, key)  # It fails on the secret.
    assert [d["id"] for d in alert["departed"] if d["address"].endswith("named")] == [None]


def test_a_check_between_the_alert_and_the_index_is_not_undone(world):
    lost, stays = world.roles("lost", "stays")
    key = world.tracking([lost, stays])
    key.run(state([stays], 6))

    def meanwhile():
        key.run(state([lost, stays], 7))
        reconcile.reconcile(world.deployment, key.name, lambda: 180)
        world.calls.clear()

    reconcile.reconcile(world.deployment, key.name, lambda: 180, deliver=meanwhile)
    assert ("BatchWriteItem" in operations(world), indexed(world, key)[0]) == (False, ("lost", False))


def test_nor_does_such_a_check_show_an_id_that_the_index_hides(world):
    named, (lost,) = vm("named", f"db-{SECRET}"), world.roles("lost")
    key = world.tracking([generated(), named, lost])
    key.run(state([generated("another-Secret9"), named], 6))

    def meanwhile():
        key.delete()
        reconcile.reconcile(world.deployment, key.name, lambda: 180)

    reconcile.reconcile(world.deployment, key.name, lambda: 180, deliver=meanwhile)
    world.deliver()
    assert [alert["action"] for alert in world.alerts()] == ["none", "restored"]  # It fails on the secret.


def others(world, count=BATCH_SIZE):
    return [event(world.bucket, f"crowd/{n}") for n in range(count)]


def test_in_a_backlog_a_deleted_state_is_restored_and_the_rest_return_in_turn(world, invoke, capsys):
    deleted, emptied = (world.tracking(unprobeable(2, name), name) for name in ("deleted", "emptied"))
    deleted.delete()
    emptied.copy_over(b"")
    assert invoke(*others(world)) == []  # One full batch is no backlog.
    for _ in range(5):  # The longer the backlog, the further a write's and an unlock's return lie apart.
        assert invoke(*[event(world.bucket, "crowd/0", "Object Deleted")] * BATCH_SIZE) == []
    writes = [event(world.bucket, emptied.name), *others(world, BATCH_SIZE - 3)]
    unlock = event(world.bucket, "crowd/0.tflock", "Object Deleted")

    kept = invoke(unlock, *writes, event(world.bucket, deleted.name, "Object Deleted"))

    assert (kept, bool(deleted.head()), emptied.head()) == ([unlock, *writes], True, b"")
    assert '"Failures"' not in capsys.readouterr().out
    world.later(12)
    returned = invoke.sqs.receive_message(QueueUrl=invoke.queue, MaxNumberOfMessages=10)["Messages"]
    assert sorted(message["Body"] for message in returned) == sorted(writes)
    assert (invoke(*writes, receives=2), emptied.ids()) == ([], ["emptied-0", "emptied-1"])


def test_no_message_stands_back_for_ever(world, invoke):
    invoke(*others(world))
    assert invoke(*others(world), receives=2) == others(world)
    assert invoke(*others(world), receives=MAX_RECEIVES // 10) == []


def test_a_burst_of_new_events_stands_back_but_not_those_of_one_apply(world, invoke):
    assert invoke(*others(world, 3), age=0) == []
    assert invoke(*others(world, 6), age=0) == others(world, 6)


def test_small_states_are_restored_side_by_side_and_a_large_one_alone(world, monkeypatch):
    keys = [
        world.tracking(unprobeable(size, name), name) for name, size in (("large", 20), ("a", 1), ("b", 1))
    ]
    monkeypatch.setattr(reconcile, "_SMALL_BYTES", len(keys[0].head()) - 1)
    for key in keys:
        key.delete()
    both = threading.Barrier(2, timeout=20)
    world.before("PutObject", both.wait, when=lambda params: params["Key"] in ("a", "b"), once=False)
    worker = Worker(world.deployment, lambda: 180, bodies := [event(world.bucket, key.name) for key in keys])
    attributes = {"ApproximateReceiveCount": "1"}
    records = [SQSRecord({"messageId": body, "body": body, "attributes": attributes}) for body in bodies]

    worker.check_side_by_side(records)
    assert ([bool(key.head()) for key in keys], len(world.alerts())) == ([False, True, True], 2)
    for record in records:
        worker.handle(record)
    assert (len(keys[0].ids()), len(world.alerts())) == (20, 1)


@pytest.mark.parametrize(("from_sweep", "longest"), [(False, 60), (True, 900)])
def test_in_an_endless_backlog_a_write_is_soon_back_and_messages_return_apart(from_sweep, longest):
    crowd = Crowd()
    for _ in range(10_000):
        crowd.next_batch(BATCH_SIZE)
    waits = {crowd.seconds_to_stand_back(KeyEvent("k", None, from_sweep, {}), 1, 0) for _ in range(500)}
    assert (min(waits) > 0, max(waits) <= longest, len(waits) > 20) == (True, True, True)
