"""S3's 409, which moto never gives. It doesn't mean that another writer won."""

import pytest
from botocore.exceptions import ClientError

from tests.support import cli
from tests.support.handler import Invoker, event
from tests.support.world import aws_error, state, unprobeable
from tfstate_guard import aws, handler

CONFLICT = "ConditionalRequestConflict"


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr(aws, "CONFLICT_PAUSES", (0, 0, 0))


@pytest.fixture
def lost(world):
    key = world.tracking(unprobeable(2), locking="both")
    key.copy_over(b"{")  # It needs no hold, so the guard frees its locks too.
    return key


@pytest.mark.parametrize(
    ("operation", "end"), [("PutObject", ".tflock"), ("PutObject", ".tfstate"), ("DeleteObject", ".tflock")]
)
def test_one_conflict_does_not_stop_a_restore(world, lost, operation, end):
    world.deny(operation, CONFLICT, when=lambda params: params["Key"].endswith(end), once=True)
    assert [alert["action"] for alert in lost.look()] == ["restored"]
    assert (lost.head(), lost.locks(), world.guard_aws.before) == (state(unprobeable(2), 6), {}, [])


def test_nor_an_undo(world, monkeypatch):
    lost = world.tracking(unprobeable(2), locking="both")
    lost.delete()
    lost.look()
    cli.deny(monkeypatch, "DeleteObject", CONFLICT, when=lambda params: params["Key"] == lost.name, once=True)
    cli.run("undo", lost.address, "--yes")
    assert (lost.head(), lost.locks()) == (None, {})


def test_a_writer_that_did_win_is_not_overwritten(world, lost):
    def win():
        lost.save(state(unprobeable(3), 7))
        raise aws_error(CONFLICT, "PutObject")

    world.before("PutObject", win, when=lambda params: params["Key"] == lost.name)
    assert lost.waits()
    assert (lost.head(), lost.locks()) == (state(unprobeable(3), 7), {})


@pytest.mark.parametrize("code", [CONFLICT, "AccessDenied"])
def test_a_lock_that_cannot_be_freed_is_reported_once_and_retried(world, lost, monkeypatch, code):
    invoke, message = Invoker(world, monkeypatch), event(world.bucket, lost.name)
    monkeypatch.setattr(handler, "Clients", lambda: world.guard_aws)
    handler._wire.cache_clear()
    world.deny("DeleteObject", code)
    assert [invoke(message), invoke(message)] == [[message], [message]]
    [alert] = (each for each in world.alerts() if each["rule"] == "stuck-lock")
    assert (alert["severity"], alert["held"]) == ("warning", True)
    assert all(word in alert["reason"] for word in (code, lost.locks()["file"]["ID"]))
    assert f"tfstate-guard release {lost.address}" in alert["next"]

    world.guard_aws.before.clear()
    assert (invoke(message), lost.locks()) == ([], {})
    handler._wire.cache_clear()
    recorded = world.deployment.ledger.incidents.of(lost.name)
    assert sorted(each.action for each in recorded) == ["none", "restored"]


def test_so_is_one_under_which_nothing_was_written(world, lost):
    world.before("PutItem", world.key(locking="table").lock)
    world.deny("DeleteObject", CONFLICT)
    for _ in range(2):
        with pytest.raises(ClientError, match=CONFLICT):
            lost.look()
    world.deliver()
    assert [alert["rule"] for alert in world.alerts()] == ["stuck-lock"]


def test_release_does_not_claim_what_it_could_not_do(world, monkeypatch):
    key = world.tracking(unprobeable(50))
    key.run(state([], 6))
    key.look()
    cli.deny(monkeypatch, "DeleteObject", CONFLICT)
    assert CONFLICT in cli.run("release", key.address, "--yes", status=2).stderr
    assert key.locks()


def test_a_key_named_after_kms_is_not_taken_for_its_denial():
    said = "not authorized to perform: s3:PutObject on resource: arn:aws:s3:::state/kms/terraform.tfstate"
    assert aws.denial(aws_error("AccessDenied", "PutObject", said)) == "PutObject was denied (AccessDenied)"
