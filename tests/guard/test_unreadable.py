"""What the guard can't read gets a named cause, and changes nothing."""

import json

import pytest

from tests.support.cli import explicit
from tests.support.world import state, unprobeable
from tfstate_guard.state.read import SIZE_LIMIT


def assert_warned(key, cause):
    [alert] = key.look()
    assert (alert["verdict"], alert["severity"], alert["action"]) == ("unverified", "warning", "none")
    assert cause in alert["reason"]
    assert alert["next"]
    assert (key.look(), key.guard_writes()) == ([], [])


@pytest.mark.parametrize(
    ("code", "message", "cause"),
    [
        ("AccessDenied", "not authorized to perform: kms:Decrypt", "denied by KMS"),
        ("KMS.DisabledException", "", "denied by KMS"),
        ("AccessDenied", "", "GetObject was denied"),
        ("InvalidObjectState", "", "archived"),
        ("NoSuchVersion", "", "expired"),
    ],
)
def test_a_previous_version_that_is_refused(world, code, message, cause):
    key = world.tracking(unprobeable(2), "any-name")
    key.delete()
    world.deny("GetObject", code, message, when=lambda params: params.get("VersionId") == key.written[0])
    assert_warned(key, cause)


def test_a_passing_failure_is_retried_not_judged(world):
    key = world.tracking(unprobeable(2))
    key.delete()
    world.deny("GetObject", "KMS.ThrottlingException", when=lambda params: "VersionId" in params, once=True)
    with pytest.raises(Exception, match="Throttling"):
        key.look()
    assert [alert["action"] for alert in key.look()] == ["restored"]


def test_a_previous_version_that_has_expired(world):
    key = world.tracking(unprobeable(2), "any-name")
    key.copy_over(b"")
    world.later(2 * 24 * 3600)
    key.s3.delete_object(**key.where, VersionId=key.written[0])
    assert_warned(key, "expired")


def test_removing_a_delete_marker_is_no_incident(world):
    world.configure(mode="alert")
    key = world.tracking(unprobeable(2))
    key.delete()
    key.look()
    key.s3.delete_object(**key.where, VersionId=key.written[1])
    assert key.look() == []


def test_a_newer_format(world):
    key = world.tracking(unprobeable(2))
    key.run(json.dumps({"version": 5, "serial": 6, "resources": {}}).encode())
    assert_warned(key, "newer")


def test_a_state_over_the_limit_is_not_downloaded(world):
    key = world.tracking(unprobeable(2))
    key.run(state([], 6).ljust(SIZE_LIMIT + 1))
    assert_warned(key, "200 MB")
    reads = [params for name, params in world.calls if params.get("VersionId") == key.written[1]]
    assert reads
    assert all("Range" in params for params in reads)


def test_objects_that_are_no_states_are_left_alone_and_then_forgotten(world):
    key = world.key("plans/tfplan", "none")
    for data in (b"PK\x03\x04", b"", b'{"a": 1}'):
        key.copy_over(data)
    key.delete()
    assert (key.look(), key.guard_writes()) == ([], [])
    assert ["expires" in item for item in world.ledger() if item["pk"]["S"] != "bucket"] == [True]

    key.run(state([], 1))
    key.look()
    assert not any("expires" in item for item in world.ledger())


def test_a_bucket_without_versioning_gets_one_warning(world):
    key = world.tracking(unprobeable(2))
    key.s3.put_bucket_versioning(Bucket=world.bucket, VersioningConfiguration={"Status": "Suspended"})
    key.s3.put_object(**key.where, Body=b"")

    [alert] = key.look()

    assert "Versioning is off" in alert["reason"]
    assert "put-bucket-versioning" in explicit(alert)[0]
    assert (key.look(), key.head()) == ([], b"")


def test_no_restore_once_versioning_is_off(world):
    key = world.tracking(unprobeable(2))
    key.copy_over(b"")
    key.s3.put_bucket_versioning(Bucket=world.bucket, VersioningConfiguration={"Status": "Suspended"})

    [alert] = key.look()

    assert (alert["action"], key.head()) == ("none", b"")
    assert "while versioning is off" in alert["notes"][0]


@pytest.mark.parametrize(
    "other", [b'{"version": 3, "packages": {}}', b'{"encrypted_data": "%s"}' % (b"A" * 900)], ids=len
)
@pytest.mark.parametrize("then", [b"version: 3", b"", b'{"version": 9}'])
def test_a_file_that_only_resembles_a_state_is_not_guarded(world, other, then):
    key = world.key("config.json")
    key.copy_over(other)
    key.copy_over(then)
    assert (key.look(), key.guard_writes()) == ([], [])


def test_a_restore_passes_the_serial_of_a_utf16_copy(world):
    key = world.tracking(unprobeable(2))
    key.copy_over(state(unprobeable(2), 40).decode().encode("utf-16"))
    key.look()
    assert key.head() == state(unprobeable(2), 41)
