"""`--duplicates` and `--originals`. What they set aside will be destroyed."""

import json
import stat
from pathlib import Path

import pytest

from tests.support.cli import deny, follow, refusal
from tests.support.commands import restore
from tests.support.world import FOREIGN, SECRET, at, generated, ids_in, state, thing, vm

DUPLICATES, ORIGINALS = Path("duplicates/terraform.tfstate"), Path("originals/terraform.tfstate")
SORT = ("--last-good", "--missing", "--duplicates", DUPLICATES)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def rebuilt(world):
    """Deleted, and rebuilt but for one role, before the guard looked."""
    a1, a2, b, later = world.roles("a1", "a2", "b", "later")
    key = world.tracking([])
    key.run(state([at("a", a1), b, vm("web", "web-1"), generated()], 6, role="a1"))
    key.look()
    key.delete()
    key.run(state([at("a", a2), vm("web", "web-2"), generated("anew"), later], 1, FOREIGN, role="a2"))
    [key.alert] = key.look()
    return key


def test_the_originals_get_their_addresses_back(rebuilt):
    pairs = [(f["id"], f["duplicate_id"]) for f in rebuilt.alert["findings"] if f["kind"] == "duplicate"]
    assert pairs == [("a1", "a2"), ("web-1", "web-2")]

    assert "terraform destroy" in follow(rebuilt.alert).stdout

    head, aside = json.loads(rebuilt.head()), json.loads(DUPLICATES.read_bytes())
    assert rebuilt.ids() == ["a1", "b", "later", "none", "web-1"]
    assert (SECRET in json.dumps(head["resources"][-1]), head["outputs"]["role"]["value"]) == (True, "a1")
    assert ids_in(DUPLICATES.read_bytes()) == ["a2", "none", "web-2"]
    assert aside["lineage"] != head["lineage"]
    assert stat.S_IMODE(DUPLICATES.stat().st_mode) == 0o600
    assert rebuilt.look() == []


def test_or_the_new_objects_stay(rebuilt):
    follow(rebuilt.alert, 2)
    assert rebuilt.ids() == ["a2", "b", "later", "none", "web-2"]
    assert ids_in(ORIGINALS.read_bytes()) == ["a1", "web-1"]


def test_last_good_finds_the_same(rebuilt):
    assert len(restore(rebuilt.address, *SORT, "--dry-run")["set_aside"]) == 3
    assert not DUPLICATES.parent.exists()
    assert restore(rebuilt.address, *SORT)["set_aside_file"] == str(DUPLICATES)
    assert rebuilt.ids() == ["a1", "b", "later", "none", "web-1"]


def test_a_file_is_never_overwritten(rebuilt):
    Path("taken").write_text("mine")
    assert "never overwritten" in refusal("restore", rebuilt.address, *SORT[:-1], "taken")
    assert (Path("taken").read_text(), rebuilt.guard_writes()) == ("mine", [])


def test_the_state_is_not_written_without_the_file(rebuilt):
    DUPLICATES.parent.write_text("no folder")
    assert "nothing was changed" in follow(rebuilt.alert, status=2).stderr
    assert rebuilt.guard_writes() == []


def test_no_file_is_left_that_lists_what_the_state_still_tracks(rebuilt, monkeypatch):
    deny(monkeypatch, "PutObject", when=lambda params: params["Key"] == rebuilt.name)
    follow(rebuilt.alert, status=2)
    assert not DUPLICATES.exists()


@pytest.mark.parametrize("first", [[], [generated("anew")], None])
def test_a_rebuild_is_compared_with_the_last_real_state(world, first):
    world.configure(mode="alert")
    a1, a2 = world.roles("a1", "a2")
    key = world.tracking([at("a", a1), generated()])
    key.delete()
    key.look()
    snapshots = [] if first is None else [state(first, 1, FOREIGN)]
    key.run(*snapshots, state([at("a", a2), generated("anew")], 2, FOREIGN))

    [alert] = key.look()

    assert (alert["rule"], alert["versions"]["before"]) == ("rebuilt", key.written[0])
    follow(alert)
    assert key.ids() == ["a1", "none"]


def test_a_new_state_after_a_destroy_and_a_delete_is_no_rebuild(world):
    a1, a2 = world.roles("a1", "a2")
    key = world.tracking([at("a", a1)])
    world.destroy([a1])
    key.delete()
    key.run(state([at("a", a2)], 1, FOREIGN))
    assert [alert["severity"] for alert in key.look()] == ["info"]


def test_what_the_same_apply_replaced_is_no_duplicate(world):
    a1, a2 = world.roles("a1", "a2")
    key = world.tracking([at("a", a1), vm("web", "web-1"), thing("random_id", "x", {"id": "x1"})])
    key.run(state([at("a", a2), vm("web", "web-2"), thing("random_id", "x", {"id": "x2"})], 6))
    [alert] = key.look()
    follow(alert)
    assert (key.ids(), ids_in(DUPLICATES.read_bytes())) == (["a1", "web-2", "x2"], ["a2"])


def test_an_earlier_loss_displaces_nothing(world):
    base, a1, a2, b = world.roles("base", "a1", "a2", "b")
    key = world.tracking([base, at("a", a1), b])
    for serial, things in enumerate(([b], [b, at("a", a2)], [at("a", a2)]), 6):
        key.run(state([base, *things], serial))
    [left_out] = restore(key.address, *SORT)["left_out"]
    assert (key.ids(), DUPLICATES.exists()) == (["a2", "b", "base"], False)
    assert key.written[0] in left_out["reason"]


@pytest.mark.parametrize("where", ["here", "in another state"])
def test_a_duplicate_that_is_tracked_twice_is_not_set_aside(world, where):
    a1, a2 = world.roles("a1", "a2")
    key = world.tracking([at("a", a1)])
    key.run(state([at("a", a2), *[at("wanted", a2)] * (where == "here")], 6))
    world.key("other").run(state([a2] * (where != "here"), 1, FOREIGN))
    [left_out] = restore(key.address, *SORT)["left_out"]
    assert "also tracks" in left_out["reason"]
    assert (DUPLICATES.exists(), key.guard_writes()) == (False, [])


def test_an_original_that_is_gone_stays_out(world, rebuilt):
    world.aws("iam").delete_role(RoleName="a1")
    follow(rebuilt.alert)
    assert ("a2" in rebuilt.ids(), "a2" in ids_in(DUPLICATES.read_bytes())) == (True, False)
