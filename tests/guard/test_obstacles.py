"""One bad key, state or item harms only itself, and gives one notice."""

import json

import pytest
from botocore.exceptions import ClientError

from tests.guard.watched_handler import invoke as invoke
from tests.support.cli import follow
from tests.support.handler import event, metrics_in
from tests.support.incidents import held, open_ids
from tests.support.world import FOREIGN, state, thing, unprobeable
from tfstate_guard.guard.events import queue_looks, sweep_event
from tfstate_guard.guard.sweep import sweep
from tfstate_guard.telemetry import metrics


def failed():
    return "Failures" in metrics.metric_set


def swept(world):
    sweep(world.deployment, lambda: 180)
    return [(alert["key"], alert["rule"], alert["action"]) for alert in world.serve()]


def under(prefix):
    return lambda params: (params.get("Prefix") or params.get("Key") or "").startswith(prefix)


def put_item(world, **item):
    world.aws("dynamodb").put_item(
        TableName=world.settings.ledger_table, Item={name: {"S": text} for name, text in item.items()}
    )


@pytest.fixture(autouse=True)
def _long_after_the_deployment(world):
    world.later(3600)


def test_a_denied_prefix_gives_one_notice_until_it_is_put_right(world):
    inbox = world.inbox()
    *denied, other = (world.tracking(unprobeable(1, name), name) for name in ("no/a", "no/b", "yes"))
    for key in (*denied, other):
        key.copy_over(b"{")
    for operation in ("ListObjectVersions", "GetObject"):
        world.deny(operation, when=under("no/"))

    assert sorted(swept(world)) == [("", "obstructed", "none"), ("yes", "corrupt", "restored")]
    assert "no/" not in json.dumps(world.drain(inbox))
    for _ in range(2):
        world.later(2700)
        assert (swept(world), len(open_ids(world)), failed()) == ([], 1, False)

    world.guard_aws.before.clear()
    assert sorted(swept(world)) == [(key.name, "corrupt", "restored") for key in denied]
    world.later(3601)
    assert (swept(world), len(world.endings()), open_ids(world)) == ([], 1, [])

    world.deny("GetBucketNotificationConfiguration")
    assert swept(world) == [("", "obstructed", "none")]


def test_a_state_that_cannot_be_read_is_still_missed_whatever_its_name(world):
    key, plan = world.tracking(unprobeable(2), "prod/network"), world.key("prod/plan.zip")
    world.deny("GetObject", when=lambda params: not params["Key"].endswith(".tflock"))
    key.run(state(unprobeable(3), 6))
    plan.copy_over(b"PK")
    assert [len(each.look()) for each in (key, plan)] == [1, 0]
    key.delete()
    plan.delete()
    assert [len(each.look()) for each in (key, plan)] == [1, 0]


@pytest.mark.parametrize("way_out", ["its command", "the denial ends"])
def test_a_delete_behind_a_known_obstacle_gets_an_alert_of_its_own(world, way_out):
    written, deleted = (world.tracking(unprobeable(2, name), name) for name in ("no/a", "no/b"))
    world.deny("ListObjectVersions", when=under("no/"))
    written.run(state(unprobeable(3, "no/a"), 6))
    assert swept(world) == [("", "obstructed", "none")]
    deleted.delete()
    sweep(world.deployment, lambda: 180)
    (alert,) = world.serve()
    assert (alert["key"], alert["rule"], alert["severity"]) == (deleted.name, "obstructed-delete", "critical")
    assert swept(world) == []

    if way_out == "its command":
        follow(alert)
    world.guard_aws.before.clear()
    swept(world)
    swept(world)
    assert (deleted.ids(), alert["id"] in open_ids(world)) == (["no/b-0", "no/b-1"], False)


def test_a_denial_that_cannot_be_recorded_is_a_failure(world, invoke, capsys):
    world.deny("UpdateItem", "AccessDeniedException")
    world.deny("Query", "AccessDeniedException")
    assert invoke(look := sweep_event(world.bucket, "k")) == [look]
    assert metrics_in(capsys)["Failures"] == [1]


@pytest.mark.parametrize(
    ("item", "notices"),
    [
        ({"pk": "key#bad", "sk": "entry", "entry": "{"}, 1),
        ({"pk": "key#bad", "sk": "entry", "entry": '{"cursor": 2}'}, 1),
        ({"pk": "open", "sk": "1#1"}, 0),
        ({"pk": "deletes", "sk": "9#1"}, 0),
        ({"pk": "bucket", "sk": "turns#critical", "turns": "?", "number": "?"}, 0),
        ({"pk": "bucket", "sk": "note#next-mend", "value": "?"}, 0),
    ],
    ids=str,
)
def test_a_damaged_item_in_the_ledger(world, item, notices):
    key = world.tracking(unprobeable(1))
    world.key("bad").run(state([], 1, FOREIGN))
    put_item(world, **item)
    key.delete()

    alerts = sorted(swept(world) + swept(world))

    assert alerts == [("", "obstructed", "none")] * notices + [(key.name, "replaced", "restored")]
    assert not failed()


def test_a_kms_key_that_blocks_many_states_gives_one_mail_in_full_and_names_each_state_once(world):
    inbox, keys = (
        world.inbox(),
        [world.tracking(unprobeable(1, name), f"kms/{name}.tfstate") for name in "abc"],
    )
    world.deny("GetObject", "KMS.DisabledException", when=under("kms/"))
    alerts = []
    for serial in (6, 7):
        for key in keys:
            key.run(state(unprobeable(1), serial))
            alerts += key.look()
            world.later(1000)  # No burst.
    assert (swept(world), failed()) == ([], False)

    first, summary = world.drain(inbox)
    assert [alert["key"] for alert in alerts] == [key.name for key in keys]
    assert ("kms/a" in first["Subject"], "2 more alerts" in summary["Subject"]) == (True, True)

    # What a listing shows is still news.
    keys[0].delete()
    keys[1].copy_over(b"")
    assert [len(key.look()) for key in keys] == [1, 1, 0]
    assert len(world.drain(inbox)) == 2


@pytest.mark.parametrize("locking", ["file", "none"])
@pytest.mark.parametrize("code", ["KMS.DisabledException", "InvalidObjectState"])
def test_a_hold_that_cannot_be_read_has_not_ended(world, locking, code):
    key, alert = held(world, "kms/a", locking)
    other = world.tracking(unprobeable(1, "other"), "other")
    other.copy_over(b"")
    world.deny("GetObject", code, when=under("kms/"))

    assert ("other", "replaced", "restored") in swept(world)

    assert (world.endings(), failed()) == ([], False)
    world.guard_aws.before.clear()
    assert (alert["id"] in open_ids(world), bool(key.holds())) == (True, True)


@pytest.mark.parametrize("code", ["AccessDenied", "KMS.KeyUnavailableException", "InvalidObjectState", None])
def test_a_bad_state_keeps_no_other_from_being_restored(world, code):
    key = world.tracking(world.roles("a"))
    world.key("bad").run(state(unprobeable(1), 1, FOREIGN))
    if code:
        world.deny("GetObject", code, when=under("bad"))
    else:
        world.before("GetObject", lambda: 1 / 0, when=under("bad"), once=False)
    key.run(state([], 6))
    assert [alert["action"] for alert in key.look()] == ["restored"]


@pytest.mark.parametrize("code", ["InternalError", "KMS.ThrottlingException"])
def test_but_a_passing_fault_there_hides_no_move(world, code):
    key = world.tracking(roles := world.roles("a"))
    world.key("target").run(state(roles, 1, FOREIGN))
    world.deny("GetObject", code, when=under("target"), once=True)
    key.run(state([], 6))
    with pytest.raises(ClientError):
        key.look()
    assert [alert["verdict"] for alert in key.look()] == ["moved"]


@pytest.mark.parametrize("lineage", [{}, {"lineage": FOREIGN}], ids=["a backup", "a common name"])
def test_nor_does_one_whose_versions_are_denied(world, lineage):
    things = [thing("kubernetes_namespace", "a", {"id": "app"})]
    key = world.tracking(things)
    world.key("no/copy").run(state(things, 5, **lineage))
    world.deny("ListObjectVersions", when=under("no/"))
    key.delete()
    assert [alert["action"] for alert in key.look()] == ["restored"]


def test_nor_does_a_denied_listing_of_the_bucket(world):
    key = world.tracking(unprobeable(2))
    world.deny("ListObjectsV2")
    key.delete()
    assert [alert["action"] for alert in key.look()] == ["restored"]


def test_a_keys_versions_stand_in_for_a_denied_question_about_versioning(world):
    key, bucket = world.tracking(unprobeable(1)), world.deployment.bucket
    world.deny("GetBucketVersioning")
    assert bucket.versioned(key.name)
    key.s3.put_bucket_versioning(Bucket=world.bucket, VersioningConfiguration={"Status": "Suspended"})
    key.s3.put_object(**key.where, Body=b"")
    for name in (key.name, "never written", None):
        with pytest.raises(ClientError):
            bucket.versioned(name)


def test_a_message_whose_wait_cannot_be_shortened_is_kept_all_the_same(world, invoke, capsys):
    locked, lost = (world.tracking(unprobeable(1, name), name) for name in ("locked", "lost"))
    locked.lock()
    locked.save(state([], 6))
    lost.delete()
    world.deny("ChangeMessageVisibility")
    assert invoke(waiting := event(world.bucket, "locked"), event(world.bucket, "lost")) == [waiting]
    assert (bool(lost.head()), "Failures" in metrics_in(capsys)) == (True, False)


def test_only_what_sqs_refuses_is_sent_again_and_in_characters_that_it_takes(world):
    sent = []

    class Refusing:
        def send_message_batch(self, Entries, **_):
            sent.append([json.loads(e["MessageBody"].encode("ascii"))["detail"]["object"] for e in Entries])
            return {"Failed": [{"Id": "1", "Code": "InternalError"}]}

    with pytest.raises(ClientError):
        queue_looks(lambda _: Refusing(), world.settings, ["a", "\uffff"])
    assert [[each["key"] for each in batch] for batch in sent] == [["a", "\uffff"], ["\uffff"]]


def test_a_loss_is_restored_although_the_question_about_versioning_is_denied(world):
    key = world.tracking(unprobeable(1))
    world.deny("GetBucketVersioning")
    key.delete()
    assert swept(world) == [("", "obstructed", "none"), (key.name, "replaced", "restored")]
