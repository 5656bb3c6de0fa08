"""The index follows every write, holds no secret, and is only ever a hint."""

import json
import time
from pathlib import Path

import pytest
from botocore.exceptions import ClientError

from tests.guard.index_rows import indexed
from tests.support.index import bystanders, index_items, read_keys
from tests.support.world import FOREIGN, SECRET, at, encrypted, marks, password, state, thing, unprobeable, vm
from tfstate_guard.evidence import indexed_states
from tfstate_guard.ledger.entries import address_term, identifier_term

DAY = 24 * 3600


def tracked_under(world, identifier):
    return sorted(
        t.key for t in world.deployment.ledger.objects.under(identifier_term(identifier)) if not t.left
    )


def written(world):
    batches = (params["RequestItems"] for name, params in world.calls if name == "BatchWriteItem")
    return sum(len(puts) for batch in batches for puts in batch.values())


def test_a_write_updates_only_what_changed(world):
    gone, stays, new = world.roles("gone", "stays", "new")
    key = world.tracking([gone, stays, *unprobeable(40)])
    world.destroy([gone])
    key.run(state([stays, new, *unprobeable(40)], 6))

    assert key.look() == []

    assert written(world) == 6  # A row for each, and a copy under its address and its name.
    assert [row for row in indexed(world, key) if "vm" not in row[0]] == [
        ("gone", True),
        ("new", False),
        ("stays", False),
    ]
    assert tracked_under(world, new["instance"]["attributes"]["arn"]) == [key.name]


def test_a_write_that_adds_25_objects_takes_at_most_12_calls(world):
    def queue(n):
        return thing(
            "aws_sqs_queue", f"q{n}", {"id": f"https://sqs.x/1/q{n}", "arn": f"arn:aws:sqs:x:1:q{n}"}
        )

    key = world.tracking([], locking="both")
    key.run(state([queue(n) for n in range(25)], 6))
    key.look()
    assert len(world.calls) <= 12
    assert len(indexed(world, key)) == 25


def test_nothing_secret_is_indexed(world):
    marked = {"sensitive_attributes": marks("name")}
    things = [
        password(),
        thing("aws_appsync_api_key", "key", {"id": SECRET}),
        thing(
            "aws_s3_bucket",
            "named",
            {"id": SECRET, "name": SECRET, "arn": f"arn:aws:s3:::{SECRET}"},
            **marked,
        ),
        thing(
            "aws_iam_role",
            "path",
            {"id": "r", "name": "hidden-path", "arn": "arn:aws:iam::1:role/hidden-path/r"},
            **marked,
        ),
        thing(
            "aws_s3_object",
            "o",
            {"id": "o", "bucket": "hidden-bucket", "key": "o"},
            sensitive_attributes=marks("bucket"),
        ),
    ]
    key = world.tracking(things)
    assert len(indexed(world, key)) == len(things)
    assert not [
        word for word in (SECRET, "hidden-path", "hidden-bucket") if word in json.dumps(world.ledger())
    ]
    index = world.deployment.ledger.objects
    assert index.under(identifier_term(SECRET)) == index.under("name aws_s3_object hidden-bucket o") == []


def test_an_id_that_is_marked_later_is_taken_out(world):
    plain = vm("a", "not-yet-secret", name="not-yet-secret")
    key = world.tracking([at("earlier", plain)])
    key.run(state([plain], 6))
    key.look()
    key.run(state([at("a", plain, sensitive_attributes=marks("name"))], 7))
    key.look()
    assert "not-yet-secret" not in json.dumps(world.ledger())


ATTACHMENT = {"role": "app", "policy_arn": "arn:aws:iam::aws:policy/P"}
MOVED = {
    "an id": [vm("a", "projects/p/instances/a")] * 2,
    "a common name": [thing("kubernetes_namespace", "a", {"id": "app"})] * 2,
    "an id that the import makes up anew": [
        thing("aws_iam_role_policy_attachment", "a", {"id": f"app-{n}", **ATTACHMENT}) for n in range(2)
    ],
    "an id that only the target marks": [
        vm("a", "private-name"),
        at("a", vm("a", "private-name", name="private-name"), sensitive_attributes=marks("name")),
    ],
}


@pytest.mark.parametrize(("was", "now"), MOVED.values(), ids=MOVED)
def test_a_move_is_found_by_reading_only_the_state_that_the_index_points_to(world, was, now):
    bystanders(world)
    source = world.tracking([was])
    target = world.key("target")
    target.run(state([now], 1, FOREIGN))
    target.look()
    source.run(state([], 6))
    world.configure()
    world.calls.clear()

    [alert] = source.look()

    assert (alert["verdict"], alert["departed"][0]["tracked_by"]) == ("moved", "target")
    assert read_keys(world) == {source.name, "target"}


@pytest.mark.parametrize("data", [state(unprobeable(2), 5), encrypted(900, 5)], ids=["plain", "encrypted"])
@pytest.mark.parametrize("target_indexed", [True, False])
def test_a_rename_stands(world, data, target_indexed):
    bystanders(world)
    source, target = world.key(), world.key("renamed")
    source.run(data)
    source.look()
    target.copy_over(data)
    if target_indexed:
        target.look()
    source.delete()
    world.calls.clear()

    assert [(alert["verdict"], alert["action"]) for alert in source.look()] == [("moved", "none")]
    assert read_keys(world) == {source.name, "renamed"}


def test_a_state_that_was_shared_out_and_then_deleted_stays_deleted(world):
    source = world.tracking(things := unprobeable(6))
    for n, each in enumerate(things):
        target = world.key(f"target{n}", "none")
        target.save(state([each], 1, f"lineage-{n}"))
        target.look()
    source.delete()
    assert [(alert["verdict"], alert["counts"]["moved"]) for alert in source.look()] == [("moved", 6)]


def test_a_rename_stands_although_work_went_on_at_the_new_key(world):
    gone, stays = unprobeable(2)
    source, target = world.tracking([gone, stays]), world.key("renamed")
    target.copy_over(source.head())
    target.run(state([stays], 6))
    source.delete()
    assert [alert["action"] for alert in source.look()] == ["none"]


def test_a_hit_that_the_state_does_not_confirm_hides_no_loss(world):
    bystanders(world)
    roles = world.roles("a")
    source, target = world.tracking(roles), world.key("target")
    target.run(state(roles, 1, FOREIGN))
    target.look()
    target.run(state([], 2, FOREIGN), operation="state-rm")
    source.run(state([], 6))
    assert tracked_under(world, "a") == [source.name, "target"]
    assert [alert["action"] for alert in source.look()] == ["restored"]


def test_a_large_loss_reads_no_large_neighbour_that_the_index_clears(world, monkeypatch):
    monkeypatch.setattr(indexed_states, "_QUICKLY_READ_BYTES", 100)
    bystanders(world, 2)
    key = world.tracking(unprobeable(120))
    key.run(state([], 6))
    assert ([alert["action"] for alert in key.look()], read_keys(world)) == (["restored"], {key.name})


class TestWhenReadingTakesTooLong:
    @pytest.fixture(autouse=True)
    def _slow_reads(self, world, monkeypatch):
        """Each read of another state uses up all of a look's time."""
        spent, clock = [0], time.monotonic

        def read_slowly():
            spent[0] += 11

        monkeypatch.setattr(time, "monotonic", lambda: clock() + spent[0])
        world.before("GetObject", read_slowly, when=lambda params: "other" in params["Key"], once=False)

    def test_a_wipe_waits_until_the_move_is_found(self, world):
        source = world.tracking(roles := world.roles("a"))
        world.key("target").run(state(roles, 1, FOREIGN))
        bystanders(world, 20, look=False)
        source.run(state([], 6))

        waits = next(n for n in range(30) if not source.waits())

        assert waits > 0
        assert ([alert["verdict"] for alert in world.alerts()], source.guard_writes()) == (["moved"], [])

    def test_after_ten_minutes_it_alerts_and_does_not_guess(self, world):
        source = world.tracking(world.roles("a"))
        bystanders(world, 30, look=False)
        source.run(state([], 6))
        assert source.waits()
        world.later(601)

        [alert] = source.look()

        assert (alert["severity"], alert["action"], source.guard_writes()) == ("critical", "none", [])
        assert "may have moved" in alert["notes"][-1]

    def test_a_delete_comes_back_at_once_among_states_that_are_not_new(self, world):
        bystanders(world, 20, look=False)
        key = world.tracking(unprobeable(2))
        world.later(3600)
        key.delete()
        assert [alert["action"] for alert in key.look()] == ["restored"]

    def test_and_within_a_minute_among_new_ones(self, world):
        key = world.tracking(unprobeable(2))
        bystanders(world, 30, look=False)
        key.delete()
        assert key.waits()
        world.later(61)
        assert [alert["action"] for alert in key.look()] == ["restored"]


def test_a_large_state_is_restored_before_it_is_indexed(world):
    key = world.key()
    key.run(state(unprobeable(1001), 5))
    key.delete()
    assert ([alert["action"] for alert in key.look()], written(world)) == (["restored"], 0)


def test_a_failing_index_holds_up_no_restore(world):
    key = world.tracking(unprobeable(2))
    world.deny("BatchWriteItem")
    key.run(state(unprobeable(3), 6))
    key.delete()
    assert [alert["action"] for alert in key.look()] == ["restored"]
    world.guard_aws.before.clear()
    key.look()
    assert len(indexed(world, key)) == 3


def test_what_was_half_written_is_mended_even_if_it_has_left_since(world):
    key = world.tracking(unprobeable(1))
    key.run(state(unprobeable(3), 6))
    world.deny("BatchWriteItem", "InternalError", when=lambda params: "term#" in str(params), once=True)
    with pytest.raises(ClientError):
        key.look()
    key.run(state(unprobeable(2), 7), operation="state-rm")
    key.look()
    assert [tracked_under(world, f"vm-{n}") for n in range(3)] == [[key.name], [key.name], []]


def test_the_sweep_mends_drift(world):
    key = world.tracking(unprobeable(3))
    whole = {(item["pk"]["S"], item["sk"]["S"]) for item in index_items(world)}
    for item in index_items(world)[::2]:
        place = {"pk": item["pk"], "sk": item["sk"]}
        world.aws("dynamodb").delete_item(TableName=world.settings.ledger_table, Key=place)
    world.sweep()
    assert {(item["pk"]["S"], item["sk"]["S"]) for item in index_items(world)} == whole

    world.calls.clear()
    world.sweep()
    assert key.name not in read_keys(world)  # Not before tomorrow.


def test_a_ledger_of_the_first_release_gets_its_index_from_the_sweep(world):
    key = world.key()
    key.run(state(unprobeable(2), 5))
    head = world.deployment.bucket.head(key.name)
    samples = json.loads((Path(__file__).parents[1] / "stored/format-1/ledger.json").read_text())
    [sample] = [item for item in samples if "entry" in item]
    cursor = {"id": head.id, "time": head.time, "etag": head.etag, "size": head.size}
    record = json.loads(sample["entry"]["S"]) | {"cursor": cursor, "pending": None}
    item = {"pk": sample["pk"], "sk": sample["sk"], "entry": {"S": json.dumps(record)}}
    item["head"] = {"S": f"{head.time} {head.etag}"}
    world.aws("dynamodb").put_item(TableName=world.settings.ledger_table, Item=item)

    assert world.sweep() == []

    assert indexed(world, key) == [("vm0", False), ("vm1", False)]
    assert [
        t.key for t in world.deployment.ledger.objects.under(address_term("google_compute_instance.vm0"))
    ] == [key.name]
