"""`release` and `undo`, as typed."""

import json
import shlex

import pytest

from tests.support.cli import explicit, refusal, run
from tests.support.world import md5, state, unprobeable


@pytest.fixture
def held(world):
    key = world.tracking(unprobeable(50), "env:/it's a/key", "both")
    key.run(state([], 6))
    [key.alert] = key.look()
    return key


def test_release_keeps_the_restore(held):
    answer = run("release", held.address, "--yes", "--json")

    assert json.loads(answer.stdout)["released"] is True
    assert (held.locks(), held.head()) == ({}, state(unprobeable(50), 7))
    assert json.loads(run("release", held.address, "--yes", "--json").stdout)["released"] is False


def test_undo_puts_back_what_was_replaced_and_the_guard_lets_it_stand(held):
    run("undo", held.address, "--yes")

    assert (held.head(), held.digest(), held.locks()) == (state([], 8), md5(state([], 8)), {})
    assert (held.look(), held.head()) == ([], state([], 8))


@pytest.mark.parametrize("loss", [None, b"", b"junk"])
def test_undo_brings_back_even_what_is_no_state(world, loss):
    key = world.tracking(unprobeable(2), locking="table")
    key.delete() if loss is None else key.copy_over(loss)
    key.look()

    run("undo", key.address, "--yes")

    assert (key.look(), key.head(), key.locks()) == ([], loss, {})
    assert key.digest() == (None if loss is None else md5(loss))


def test_the_alerts_own_commands_run_as_printed(held):
    release, diff, _ = (shlex.split(command)[1:] for command in explicit(held.alert))
    assert len(json.loads(run(*diff, "--json").stdout)["departed"]) == 50
    run(*release, typing="y\n")
    assert held.locks() == {}


@pytest.mark.parametrize("verb", ["release", "undo"])
def test_a_dry_run_changes_nothing(held, verb):
    before = held.locks(), held.guard_writes()
    run(verb, held.address, "--dry-run")
    assert (held.locks(), held.guard_writes()) == before


@pytest.mark.parametrize("verb", ["release", "undo"])
def test_anothers_lock_is_never_broken(held, verb):
    held.unlock()
    held.lock()
    before = held.locks(), held.guard_writes()

    answer = run(verb, held.address, status=2)

    assert (held.locks(), held.guard_writes()) == before
    assert "locked by ci@runner" in answer.stderr


def test_undo_never_overwrites_later_work(held):
    held.unlock()
    held.run(state(unprobeable(51), 8))
    answer = run("undo", held.address, "--yes", status=2)
    assert held.head() == state(unprobeable(51), 8)
    assert "not a restore" in answer.stderr


@pytest.mark.parametrize("verb", ["release", "undo"])
@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("prod.tfstate", "s3://BUCKET/KEY"),
        ("s3://missing/key", "doesn't exist"),
        ("s3://unguarded/key", "exist"),
        ("s3://{bucket}/misspelt", "exist"),
        ("s3://{bucket}/key?versionId=1", "not one version"),
    ],
)
def test_a_wrong_address_gets_one_line(world, verb, address, cause):
    world.aws("s3").create_bucket(Bucket="unguarded")
    assert cause in refusal(verb, address.format(bucket=world.bucket))
