"""A guarded bucket as commit e919d1e left it, on moto. Its code wrote the samples, and they never change.

Each key is named for what happened to it. The guard was stopped with work still to do.
"""

import json
from pathlib import Path

import pytest
import time_machine

from tests.stored.whole import assert_whole, facts_of, plain, with_facts
from tests.support.cli import data, run
from tests.support.world import state, vm
from tfstate_guard.guard.sweep import sweep
from tfstate_guard.settings import parameter_name
from tfstate_guard.state.snapshot import mark_in
from tfstate_guard_cli.common.connect import fitting_settings

FOLDER = Path(__file__).with_name("e919d1e")
VERSIONS = json.loads((FOLDER / "bucket.json").read_text())


@pytest.fixture(autouse=True)
def _back_then():
    """Before `world`, so that the guard is older than the states."""
    with time_machine.travel(VERSIONS[0]["time"] - 60):
        yield


@pytest.fixture
def items(world):
    """Loads it all, and returns the ledger's items. Only the version ids differ, since S3 chooses them."""
    s3, new_ids = world.aws("s3"), {}
    world.roles("held", "orphan", "stays", "imported", "other")

    def with_new_ids(text):
        for old, new in new_ids.items():
            text = text.replace(old, new)
        return json.loads(text)

    for version in VERSIONS:
        where = {"Bucket": world.bucket, "Key": version["key"]}
        with time_machine.travel(version["time"], tick=False):
            if "body" in version:
                metadata = with_new_ids(json.dumps(version["metadata"]))
                made = s3.put_object(
                    **where, Body=version["body"], ContentType=version["type"], Metadata=metadata
                )
            else:
                made = s3.delete_object(**where)
        new_ids[version["id"]] = made["VersionId"]
    world.clock.move_to(VERSIONS[-1]["time"] + 2)
    world.aws("sqs").purge_queue(QueueUrl=world.settings.events_queue_url)
    for name, table in [("locks.json", world.lock_table), ("ledger.json", world.settings.ledger_table)]:
        for item in (loaded := with_new_ids((FOLDER / name).read_text())):
            world.aws("dynamodb").put_item(TableName=table, Item=item)
    return loaded


def stored(items, attribute, partition=""):
    found = (item for item in items if attribute in item and item["pk"]["S"].startswith(partition))
    return [json.loads(item[attribute]["S"]) for item in found]


def open_keys(world):
    return {alert["key"] for alert in data("status", f"s3://{world.bucket}")["open"]}


def test_each_incident_opens_whole_by_its_id_and_the_open_ones_are_listed(world, items):
    incidents = world.deployment.ledger.incidents
    alerts = stored(items, "alert", "key#")
    assert len(alerts) == 11
    for alert in alerts:
        [opened] = incidents.with_id(alert["id"])
        # These follow from what is stored beside the alert, and from `corrects`.
        derived = {"ended", *(["action"] if alert["corrects"] else [])}
        assert_whole(plain(opened), facts_of({name: alert[name] for name in alert.keys() - derived}))

    assert {each.key for each in incidents.open()} == open_keys(world) == {"held", "orphans", "stuck"}
    [ended] = incidents.of("ended")
    assert_whole([plain(ended.ended)], stored(items, "ended", "key#ended"))
    correction, corrected = incidents.of("corrected")
    assert (correction.action, correction.corrects, corrected.open) == ("undone", corrected.id, False)


def test_each_key_entry_and_head_opens_whole(world, items):
    keys = world.deployment.ledger.keys
    heads = keys.heads()
    entries = [item for item in items if "entry" in item]
    assert len(entries) == 15
    for item in entries:
        key = item["pk"]["S"].removeprefix("key#")
        fingerprint, _, summary = item["head"]["S"].partition("\n")
        assert heads[key].fingerprint == fingerprint
        if key != "pending":
            fields = json.loads(summary)
            assert_whole(plain(heads[key].summary)[: len(fields)], fields)
        with keys.lease(key) as (record, _, _):
            assert_whole(plain(record), with_facts(json.loads(item["entry"]["S"])))


def test_each_mark_opens_whole():
    marked = [version["metadata"] for version in VERSIONS if version.get("metadata")]
    assert {mark_in(metadata).kind for metadata in marked} == {"restore", "undo"}
    for metadata in marked:
        assert_whole(plain(mark_in(metadata)), json.loads(metadata["tfstate-guard"]))


@pytest.mark.parametrize(("verb", "objects"), [("release", 2), ("undo", 0)])
def test_the_hold_can_be_ended(world, items, verb, objects):
    key = world.key("held", "both")
    assert key.locks().keys() == {"file", "table"}
    run(verb, key.address, "--yes")
    assert (key.locks(), len(key.ids()), open_keys(world)) == ({}, objects, {"orphans", "stuck"})


def test_the_outbox_is_delivered(world, items):
    inbox, delivery = world.inbox(), world.deployment.delivery(print)
    waiting = {alert["key"]: alert for alert in stored(items, "alert", "outbox")}

    assert delivery.send(None)
    assert delivery.summarize()

    assert_whole(world.alerts(), [waiting["unsent"]])
    assert_whole(world.endings(), [waiting["ended"]])
    # The stored turns are all taken, so the unsent alert joins the one that was kept.
    [summary] = world.drain(inbox)
    assert all(waiting[key]["id"] in summary["Message"] for key in ("unsent", "deleted/2"))
    assert world.deployment.ledger.outbox.waiting(None) == []


def test_the_pending_write_is_finished(world, items):
    key, [entry] = world.key("pending"), stored(items, "entry", "key#pending")
    restored = key.head()
    [alert] = (alert for alert in key.look() if alert["key"] == key.name)
    assert (alert["id"], alert["action"]) == (entry["pending"]["mark"]["incident"], "restored")
    assert (key.head(), key.locks()) == (restored, {})


def test_the_index_opens_whole_and_answers(world, items):
    objects = world.deployment.ledger.objects
    for key in ("held", "orphans", "undone"):
        rows = stored(items, "tracking", f"index#key#{key}")
        assert rows
        assert_whole(plain([row.tracking for row in objects.rows_of(key)]), rows)

    assert [(each.key, each.left) for each in objects.under("id stays")] == [("orphans", False)]
    assert [(each.key, each.left) for each in objects.under("id orphan")] == [("orphans", True)]
    assert "planned" in run("find", f"s3://{world.bucket}", "planned-1").stdout


def test_the_notes_keep_a_sweep_from_repeating_itself(world, items):
    ledger = world.deployment.ledger
    assert (ledger.backlog.keys(), ledger.notes.get("statuses")) == ([], "yes")
    assert {alert["key"] for alert in world.sweep()} == {"unsent", "pending"}
    assert open_keys(world) == {"held", "orphans", "stuck"}


def test_the_undone_deletes_show_a_job_that_repeats(world, items):
    keys = [world.key(f"deleted/{n}", "none") for n in range(3)]
    for key in keys:
        key.delete()
    [alert] = (alert for alert in keys[0].look() if alert["key"] == keys[0].name)
    assert (alert["action"], alert["repeats"]) == ("none", "2026-12-31T08:25:47Z")


@pytest.mark.parametrize(
    ("name", "partition", "staying"),
    [("planned", "pipeline#planned", [1, 2]), ("allowed", "key#allowed", [1]), ("scratch/a", "prefixes", [])],
)
def test_what_was_declared_passes_quietly(world, items, name, partition, staying):
    assert_whole(plain(world.deployment.ledger.declarations.of(name, 0)), stored(items, "intent", partition))
    key = world.key(name)
    key.run(after := state([vm(f"vm{n}", f"{name}-{n}") for n in staying], 6, f"lineage-{name}"))
    key.look()
    assert (key.head(), list(world.deployment.ledger.incidents.of(name))) == (after, [])


def test_the_journal_opens_whole_and_names_what_was_not_saved(world, items):
    ledger = world.deployment.ledger
    journal = ledger.journals.get("killed", "run")
    assert_whole([plain(journal)], stored(items, "journal"))
    assert_whole([plain(list(ledger.journals.steps(journal)))], stored(items, "steps"))
    assert_whole(plain(ledger.declarations.of("killed", 0)), stored(items, "intent", "pipeline#killed"))

    world.later(60)
    sweep(world.deployment, lambda: 180)
    [alert] = (alert for alert in world.serve(5) if alert["key"] == "killed")

    assert (alert["rule"], [each["id"] for each in alert["departed"]]) == ("unsaved", ["new-1", None])


def test_the_settings_open_whole_and_the_stored_keys_apply(aws):
    ssm = aws("ssm")
    for parameter in json.loads((FOLDER / "parameters.json").read_text()):
        ssm.put_parameter(**parameter, Type="String")
    text = ssm.get_parameter(Name=parameter_name("tfstate-sandbox"))["Parameter"]["Value"]
    settings = fitting_settings(text)
    # That flag was no setting. It said which release the guard is, which is why the command accepts it.
    assert_whole(plain(settings) | {"journals": True}, json.loads(text))

    settings = settings.with_stored_keys(ssm.get_parameter)

    first = settings.for_key("teams/5feceb66ffc86f38d952786c/é&prod")
    assert (first.hold, first.large_wipe, first.partial_loss) == (False, 1, "hold")
    assert (settings.for_key("trial/a").mode, settings.for_key("prod/a").mode) == ("alert", "restore")
    assert len(settings.keys) == 250
