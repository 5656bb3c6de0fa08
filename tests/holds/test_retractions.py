"""Of two restores under one hold, the later can prove wrong by itself."""

import json

import pytest

from tests.support.cli import run
from tests.support.incidents import open_ids
from tests.support.world import HOLD_ENTRY, state, unprobeable

pytestmark = pytest.mark.parametrize("locking", ["file", "none"])


def two_repairs_and_a_retraction(world, locking):
    world.configure(partial_loss="restore")
    first, second, *rest = world.roles("first", "second", "c", "d")
    key = world.tracking([first, second, *rest], locking=locking)
    key.run(state([second, *rest], 6))
    [loss] = key.look() + key.look()
    world.later(5)
    edited = json.loads(key.head())
    kept = [each for each in edited["resources"] if each["name"] not in ("second", HOLD_ENTRY)]
    key.save(json.dumps(edited | {"serial": edited["serial"] + 1, "resources": kept}, indent=2).encode())
    world.later(2)
    assert [alert["action"] for alert in key.look() + key.look()] == ["repaired"]
    world.destroy([second])
    world.later(70)

    assert [(alert["action"], alert["held"]) for alert in key.look() + key.look()] == [("undone", True)]
    assert (sorted(key.ids()), open_ids(world), bool(key.holds())) == (
        ["c", "d", "first"],
        [loss["id"]],
        True,
    )
    return key, first


@pytest.mark.parametrize(("verb", "ids"), [("release", ["c", "d", "first"]), ("undo", ["c", "d"])])
def test_a_person_still_decides_on_the_earlier_loss(world, locking, verb, ids):
    key, _ = two_repairs_and_a_retraction(world, locking)
    assert "aws_iam_role.first" in run(verb, key.address, "--yes").output
    assert (key.look(), sorted(key.ids()), bool(key.holds()), open_ids(world)) == ([], ids, False, [])


def test_the_hold_goes_on_checking_the_earlier_loss(world, locking):
    key, first = two_repairs_and_a_retraction(world, locking)
    world.destroy([first])
    world.later(70)
    assert [alert["held"] for alert in key.look() + key.look()] == [False]
    assert (bool(key.holds()), open_ids(world)) == (False, [])


def test_a_version_that_lacks_the_earlier_loss_too_is_not_made_current(world, locking):
    roles = world.roles("b", "c", "d")
    key = world.tracking([*roles, *unprobeable(1)], locking=locking)
    key.copy_over(state(roles, 4))
    assert [alert["rule"] for alert in key.look() + key.look()] == ["stale"]
    world.later(5)
    key.save(state([], 9))  # A destroy that began from the stale copy.
    world.later(2)
    assert [alert["action"] for alert in key.look() + key.look()] == ["restored"]
    world.destroy(roles)
    world.later(70)

    assert (key.look(), "vm-0" in key.ids(), bool(key.holds())) == ([], True, True)
