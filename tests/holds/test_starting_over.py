"""Each way to start over looks like a loss, so its restore is held."""

import pytest

from tests.support.cli import data
from tests.support.world import FOREIGN, password, state, unprobeable

WAYS = {
    "a delete": lambda key: key.delete(),
    "zero bytes": lambda key: key.copy_over(b""),
    "a blank line": lambda key: key.copy_over("\r\n".encode("utf-16")),
    "an empty object": lambda key: key.copy_over(b"{}\n"),
    "an empty state": lambda key: key.run(state([], 1)),
    "another lineage": lambda key: key.run(state([password("other")], 1, FOREIGN)),
    "a delete of a corrupt state": lambda key: (key.copy_over(b"{"), key.delete()),
}
HOLDS = {"file": ["file"], "table": ["table"], "both": ["file", "table"], "none": ["entry"]}


@pytest.mark.parametrize("locking", HOLDS)
@pytest.mark.parametrize("way", WAYS)
def test_remote_objects_come_back_held(world, way, locking):
    key = world.tracking(unprobeable(1), locking=locking)
    WAYS[way](key)
    [alert] = key.look()
    assert (alert["action"], alert["held"], key.holds(), key.ids()) == (
        "restored",
        True,
        HOLDS[locking],
        ["vm-0"],
    )
    assert "DESTROY" in " ".join(alert["notes"])
    assert [each["id"] for each in data("status", key.address)["open"]] == [alert["id"]]


@pytest.mark.parametrize("locking", ["file", "none"])
@pytest.mark.parametrize("way", WAYS)
def test_what_lives_only_in_the_state_needs_no_hold(world, way, locking):
    key = world.tracking([password(), password("second") | {"type": "tls_private_key"}], locking=locking)
    WAYS[way](key)
    assert ([(alert["action"], alert["open"]) for alert in key.look()], key.holds()) == (
        [("restored", False)],
        [],
    )


@pytest.mark.parametrize("locking", ["file", "none"])
def test_nor_does_a_corrupt_state(world, locking):
    key = world.tracking(unprobeable(1), locking=locking)
    key.copy_over(b"{")
    key.copy_over(b"{{")
    assert ([(alert["action"], alert["open"]) for alert in key.look()], key.holds()) == (
        [("restored", False)],
        [],
    )


@pytest.mark.parametrize("locking", ["file", "none"])
@pytest.mark.parametrize("way", ["a delete", "a delete of a corrupt state"])
def test_a_user_can_choose_to_have_no_hold(world, way, locking):
    world.configure(hold=False)
    key = world.tracking(unprobeable(1), locking=locking)
    WAYS[way](key)
    assert ([alert["action"] for alert in key.look()], key.holds()) == (["restored"], [])


def test_the_alert_names_what_the_restore_takes_out_of_the_state(world):
    key = world.tracking(unprobeable(1))
    key.run(state(unprobeable(1, "new"), 1, FOREIGN))
    [alert] = key.look()
    assert "google_compute_instance.new0 new-0" in " ".join(alert["notes"])
