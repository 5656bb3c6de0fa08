"""What a restore writes, and which locks it takes and leaves."""

import json
import shlex

import pytest

from tests.support.cli import follow, run
from tests.support.world import FOREIGN, encrypted, md5, password, state, unprobeable

LOCKS = {"file": {"file"}, "table": {"table"}, "both": {"file", "table"}, "none": set()}


def is_state_put(params):
    return not params["Key"].endswith(".tflock")


@pytest.mark.parametrize("locking", LOCKS)
def test_a_deleted_state_comes_back_with_only_its_serial_changed(world, locking):
    things = [*world.roles("app"), password()]
    key = world.tracking(things, locking=locking)
    key.delete()

    [alert] = key.look()

    assert (alert["verdict"], alert["action"], alert["held"]) == ("lost", "restored", True)
    assert alert["versions"] == {
        "before": key.written[0],
        "after": key.written[1],
        "restored": key.guard_writes()[0],
        "latest": None,
        "matches": None,
        "erased": None,
        "errored": None,
    }
    assert key.digest() == (md5(key.head()) if key.uses_table else None)
    assert key.look() == []
    assert len(key.guard_writes()) == 1
    follow(alert)
    assert (key.head(), key.locks()) == (state(things, 7 if locking == "none" else 6), {})


@pytest.mark.parametrize("locking", LOCKS)
def test_a_wipe_is_held_with_the_locks_that_the_key_uses(world, locking):
    key = world.tracking(world.roles("app"), locking=locking)
    key.run(state([], 6))

    [alert] = key.look()

    assert set(key.locks()) == LOCKS[locking]
    assert (alert["held"], "entry" in key.holds()) == (True, locking == "none")
    assert len({lock["ID"] for lock in key.locks().values()}) <= 1, "force-unlock takes one id"
    for lock in key.locks().values():
        assert alert["reason"] in lock["Info"]
        assert f"tfstate-guard release {key.address}" in lock["Info"]
        assert f"tfstate-guard undo {key.address}" in lock["Info"]


def test_a_key_with_no_lock_is_told_its_new_digest(world):
    key = world.tracking(world.roles("app"), locking="none")
    key.run(state([], 6))

    [alert] = key.look()

    assert alert["digest"] == md5(key.head())
    assert "set Digest to" in alert["notes"][-1]


def test_holds_can_be_turned_off(world):
    world.configure(hold=False)
    key = world.tracking(world.roles("app"), locking="both")
    key.run(state([], 6))

    [alert] = key.look()

    assert (alert["action"], alert["held"], key.locks()) == ("restored", False, {})


def test_alert_mode_writes_nothing(world):
    world.configure(mode="alert")
    key = world.tracking(world.roles("app"), locking="both")
    key.run(state([], 6))

    [alert] = key.look()

    assert (alert["verdict"], alert["action"], alert["severity"]) == ("lost", "none", "critical")
    assert (key.guard_writes(), key.locks()) == ([], {})


@pytest.mark.parametrize(
    ("loss", "serial"),
    [
        (state(unprobeable(1, "other"), 90, FOREIGN), 91),
        (state([], 40)[:-20], 41),
        (b"", 6),
        (state([], 2**64 - 1, FOREIGN), 6),
    ],
    ids=["foreign", "cut off", "zero bytes", "a serial at the limit"],
)
def test_the_serial_passes_every_one_seen(world, loss, serial):
    key = world.tracking(unprobeable(2))
    key.copy_over(loss)
    key.look()
    assert key.head() == state(unprobeable(2), serial)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_state_saved_by_powershell_is_corrupt_in_the_bucket(world, encoding):
    key = world.tracking(unprobeable(2))
    key.copy_over(state(unprobeable(2), 5).decode().encode(encoding))

    [alert] = key.look()

    assert (alert["verdict"], alert["action"]) == ("corrupt", "restored")
    assert "Terraform refuses" in alert["reason"]


def test_an_encrypted_state_goes_back_byte_for_byte(world):
    key = world.key(locking="table")
    key.run(encrypted(5000, 5))
    key.delete()
    key.look()
    assert (key.head(), key.digest()) == (encrypted(5000, 5), md5(encrypted(5000, 5)))


def test_the_encryption_key_content_type_and_tags_are_kept(world):
    kms_key = world.aws("kms").create_key()["KeyMetadata"]["Arn"]
    options = {"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": kms_key, "Tagging": "team=a%20b%2Bc&tier=1"}
    key = world.tracking(unprobeable(50), **options)
    key.copy_over(state([], 6))
    key.look()

    head = key.s3.head_object(**key.where)
    assert (head["SSEKMSKeyId"], head["ContentType"]) == (kms_key, "application/json")
    assert {t["Key"]: t["Value"] for t in key.s3.get_object_tagging(**key.where)["TagSet"]} == {
        "team": "a b+c",
        "tier": "1",
    }
    assert key.s3.head_object(**key.lock_file)["SSEKMSKeyId"] == kms_key


def test_the_guard_does_not_wait_on_its_own_hold(world):
    roles = world.roles("app")
    key = world.tracking(roles, locking="both")
    key.run(state([], 6))
    key.look()
    hold = key.locks()
    key.delete()

    [alert] = key.look()

    assert (alert["action"], alert["held"]) == ("restored", True)
    assert (key.head(), key.locks()) == (state(roles, 8), hold)


@pytest.mark.parametrize("loss", ["delete", "zero bytes"])
def test_a_write_that_lands_just_before_the_put_is_not_overwritten(world, loss):
    key = world.tracking(unprobeable(2), locking="both")
    key.delete() if loss == "delete" else key.copy_over(b"")
    newer = state(unprobeable(3), 7)
    world.before("PutObject", lambda: key.save(newer), when=is_state_put)

    assert key.waits()

    assert (key.head(), key.digest(), key.locks(), key.guard_writes()) == (newer, md5(newer), {}, [])


def test_losing_the_second_lock_frees_the_first_and_breaks_none(world):
    key = world.tracking(unprobeable(2), locking="both")
    key.delete()
    world.before("PutItem", world.key(locking="table").lock)

    assert key.waits()

    assert {kind: lock["Who"] for kind, lock in key.locks().items()} == {"table": "ci@runner"}
    assert key.guard_writes() == []


def test_a_digest_written_after_the_restore_is_left(world):
    key = world.tracking(unprobeable(2), locking="table")
    key.delete()
    newer = state(unprobeable(3), 7)
    world.before("PutItem", lambda: key.save(newer), when=lambda params: "Digest" in params["Item"])
    key.look()
    assert key.digest() == md5(newer)


def test_a_denied_restore_frees_its_locks_and_says_why(world):
    key = world.tracking(world.roles("app"), locking="both")
    key.run(state([], 6))
    world.deny("PutObject", message="not authorized to perform kms:GenerateDataKey", when=is_state_put)

    [alert] = key.look()

    assert (alert["action"], alert["severity"], key.locks()) == ("failed", "critical", {})
    assert "PutObject was denied by KMS" in alert["notes"][0]
    assert key.look() == []


def test_a_denied_digest_is_given_in_the_alert(world):
    key = world.tracking(unprobeable(2), locking="table")
    key.copy_over(b"{")
    world.deny("PutItem", "AccessDeniedException", when=lambda params: "Digest" in params["Item"])

    [alert] = key.look()

    assert (alert["action"], alert["digest"], key.locks()) == ("restored", md5(key.head()), {})


def test_a_destroy_that_aws_was_slow_to_show_is_left_alone(world):
    roles = world.roles("app")
    key = world.tracking(roles)
    key.run(state([], 6))
    world.before("PutObject", lambda: world.destroy(roles))

    [alert] = key.look()

    assert (alert["verdict"], key.guard_writes(), key.locks()) == ("destroyed", [], {})


def test_a_replacement_that_aws_was_slow_to_show_raises_no_alarm(world):
    old, stays = world.roles("old", "stays")
    key = world.tracking([old, stays])
    key.run(state([stays], 6))

    def destroy_once_seen(name):
        if name in ("GetRole", "ListRoles"):
            world.guard_aws.after.clear()
            world.destroy([old])

    world.guard_aws.after.append(destroy_once_seen)
    assert key.look() == []


def test_a_copy_of_a_restored_version_does_not_pass_for_the_guards_own(world):
    key = world.tracking(unprobeable(2))
    key.delete()
    key.look()
    metadata = key.s3.head_object(**key.where)["Metadata"]
    assert json.loads(metadata["tfstate-guard"])["kind"] == "restore"
    key.copy_over(b"junk", Metadata=metadata)

    assert [alert["action"] for alert in key.look()] == ["restored"]


def test_a_hold_that_was_freed_by_half_is_over(world):
    key = world.tracking(unprobeable(50), locking="both")
    key.run(state([], 6))
    key.look()
    assert (key.look(), key.locks().keys()) == ([], {"file", "table"})

    key.s3.delete_object(**key.lock_file)

    assert (key.look(), key.locks()) == ([], {})


@pytest.mark.parametrize("is_healed", [True, False])
def test_the_advice_on_a_corrupt_version_keeps_the_work_that_came_after_it(world, is_healed):
    old, new = world.roles("old", "new")
    key = world.tracking([old])
    key.copy_over(b"{")
    key.run(state([old, new] if is_healed else [new], 6))

    [alert] = key.look()

    assert (alert["verdict"], alert["action"]) == ("corrupt", "none")
    [restore] = [command for command in alert["next"] if command.startswith("tfstate-guard restore")]
    run(*shlex.split(restore)[1:], "--yes")
    assert key.ids() == ["new", "old"]
