"""The hold on a key that has no lock."""

import json

import pytest

from tests.support.cli import cli, data, erase_guard, explicit, follow, refusal, run
from tests.support.world import HOLD_ENTRY, LINEAGE, SECRET, encrypted, legacy, password, state, unprobeable
from tfstate_guard.state.hold_entry import HoldEntry
from tfstate_guard.state.read import read_details, read_state
from tfstate_guard.state.rewrite import rewritten


@pytest.fixture
def held(world):
    roles = world.roles("a", "b")
    key = world.tracking([*roles, password()], locking="none")
    key.run(state([], 6))
    [key.alert], key.things = key.look(), [*roles, password()]
    world.later(2)
    return key


def without(data, *names):
    """As `terraform state rm` leaves it."""
    document = json.loads(data)
    kept = [resource for resource in document["resources"] if resource["name"] not in names]
    return json.dumps(document | {"serial": document["serial"] + 1, "resources": kept}, indent=2).encode()


def open_ids(key):
    return [alert["id"] for alert in data("status", key.address)["open"]]


def test_it_comes_in_the_one_write_of_the_restore(world, held):
    assert (held.alert["action"], held.alert["held"], held.alert["open"]) == ("restored", True, True)
    assert (held.holds(), len(held.guard_writes()), held.locks()) == (["entry"], 1, {})
    assert without(held.head(), HOLD_ENTRY) == state(held.things, 8)
    assert held.alert["id"] in json.loads(held.head())["resources"][0]["instances"][0]["index_key"]
    assert (held.look(), world.sweep(), open_ids(held)) == ([], [], [held.alert["id"]])


@pytest.mark.parametrize("guarded", [True, False])
def test_it_is_no_object_but_status_shows_it(world, held, guarded):
    held.look()
    if not guarded:
        erase_guard(world)
    [standing] = data("status", held.address)["states"]
    assert (standing["objects"], standing["hold"]["id"]) == (3, f"terraform_data.{HOLD_ENTRY}")
    assert HOLD_ENTRY not in json.dumps(
        data("diff", f"{held.address}?versionId={held.written[0]}", held.address)
    )
    assert [row["objects"] for row in data("history", held.address)["versions"]] == [3, 0, 3]


def test_it_is_not_indexed(world, held):
    held.look()
    assert HOLD_ENTRY not in json.dumps([item for item in world.ledger() if "tracking" in item])


@pytest.mark.parametrize("guarded", [True, False])
@pytest.mark.parametrize("target", ["", "prod/"])
def test_release_removes_only_the_entry(world, held, guarded, target):
    if not guarded:
        erase_guard(world)
    answer = run("release", f"s3://{world.bucket}/{target}" if target else held.address, typing="y\n")
    assert "aws_iam_role.a" in answer.stderr
    assert held.head() == state(held.things, 8)
    if guarded:
        assert (held.look(), open_ids(held)) == ([], [])
        assert [ending["id"] for ending in world.endings()] == [held.alert["id"]]
        assert "tfstate-guard release" in run("history", held.address).stdout


def test_a_state_rm_of_the_entry_is_a_release(world, held):
    held.run(without(held.head(), HOLD_ENTRY))
    assert (held.look(), held.holds(), open_ids(held)) == ([], [], [])
    assert [ending["id"] for ending in world.endings()] == [held.alert["id"]]


@pytest.mark.parametrize("before", [None, "release", "state rm"])
def test_undo_works_also_once_the_hold_has_ended(held, before):
    if before == "release":
        run("release", held.address, "--yes")
    elif before:
        held.run(without(held.head(), HOLD_ENTRY))
    run("undo", held.address, "--yes")
    assert (held.ids(), held.holds(), held.look(), open_ids(held)) == ([], [], [], [])


def test_undo_keeps_what_was_done_under_the_entry(held):
    held.run(without(held.head(), "a"))
    held.look()
    assert "aws_iam_role.b" in run("undo", held.address, "--yes").stderr
    assert (held.ids(), held.holds()) == ([SECRET], [])
    assert held.alert["id"] not in open_ids(held)


def test_undo_never_passes_over_more_than_the_entrys_removal(held):
    held.run(without(held.head(), HOLD_ENTRY, "db"))
    assert "never overwrites later work" in refusal("undo", held.address)


def test_a_state_rm_under_the_entry_is_known_to_be_meant(held):
    held.run(without(held.head(), "a", "b"))
    [alert] = held.look()
    assert (alert["rule"], alert["action"], alert["held"], held.holds()) == (
        "deliberate",
        "none",
        True,
        ["entry"],
    )
    assert data("release", held.address)["at_risk"] == []


def test_the_same_write_with_no_entry_is_not(held):
    held.run(without(held.head(), HOLD_ENTRY, "a", "b"))
    assert ([alert["action"] for alert in held.look()], held.holds()) == (["restored"], ["entry"])


def test_a_restore_that_needs_no_hold_keeps_an_earlier_one(held):
    held.copy_over(b"{")
    [alert] = held.look()
    assert (alert["rule"], alert["held"], held.holds()) == ("corrupt", True, ["entry"])
    assert held.head().count(HOLD_ENTRY.encode()) == 1
    assert open_ids(held) == [held.alert["id"], alert["id"]]
    assert data("release", held.address)["at_risk"] == ["aws_iam_role.a", "aws_iam_role.b"]
    assert open_ids(held) == []


def test_no_restore_by_hand_brings_an_entry_back(held):
    [with_entry] = held.guard_writes()
    run("undo", held.address, "--yes")
    run("restore", held.address, f"--version={with_entry}", "--yes")
    assert (len(held.ids()), held.holds()) == (3, [])


def test_the_same_content_is_not_restored_again_and_the_hold_stays(held):
    said = run("restore", held.address, f"--version={held.written[0]}", "--yes").stdout
    assert ("still holds it" in said, held.holds()) == (True, ["entry"])


def test_resolve_ends_no_hold(held):
    said = refusal("resolve", held.address, "--note=x")
    assert all(way["command"] in said for way in held.alert["ways"].values())


def test_a_copy_under_another_key_is_held_there_and_names_all_its_objects(world, held):
    copy = world.key("other.tfstate", "none")
    copy.copy_over(held.head())
    assert f"tfstate-guard release {copy.address}" in run("status", copy.address).stdout
    assert "undo" not in cli("release", copy.address, typing="n\n").stderr
    assert data("release", copy.address)["at_risk"] == ["aws_iam_role.a", "aws_iam_role.b"]
    assert (copy.holds(), held.holds()) == ([], ["entry"])


@pytest.mark.parametrize("guarded", [True, False])
def test_terraforms_error_leads_on_where_the_incident_is_closed_or_gone(world, held, guarded):
    copy = world.key("other.tfstate", "none")
    copy.copy_over(held.head())
    run("release", held.address, "--yes") if guarded else erase_guard(world)
    said = cli("show", f"s3://{world.bucket}", held.alert["id"]).output
    assert (
        f"tfstate-guard release {copy.address}"
        in run(*said.partition("hold, run: tfstate-guard ")[2].split()[:2]).stdout
    )


@pytest.mark.parametrize("destroyed", [True, False])
def test_it_checks_itself_in_a_sweep(world, held, destroyed):
    held.look()
    world.destroy(held.things[: 1 + destroyed])
    world.later(15 * 60)
    assert [alert["action"] for alert in world.sweep()] == ["undone"] * destroyed
    assert (held.holds(), len(held.ids())) == (([], 0) if destroyed else (["entry"], 3))


def test_backtest_counts_the_hold_and_takes_its_writes_for_no_loss(held):
    run("release", held.address, "--yes")
    found = data("backtest", held.address)
    assert [(each["would"], each["would_hold"]) for each in found["findings"]] == [("restore", True)]


@pytest.mark.parametrize("way", ["accident", "meant", "destroyed"])
def test_a_mere_hold_needs_no_lock_either(world, way):
    world.configure(partial_loss="hold")
    roles = world.roles("a", "b")
    key = world.tracking(roles, locking="none")
    key.run(state(roles[1:], 6))
    [alert] = key.look()
    assert (alert["action"], alert["versions"]["restored"], key.ids(), key.holds()) == (
        "held",
        None,
        ["b"],
        ["entry"],
    )
    if way == "destroyed":
        world.destroy(roles[:1])
        world.later(61)
        assert [each["action"] for each in key.look()] == ["released"]
    else:
        follow(alert, explicit(alert).index(alert["ways"][way]["command"]))
    assert (key.look(), key.holds(), open_ids(key)) == ([], [], [])
    assert key.ids() == (["a", "b"] if way == "accident" else ["b"])


@pytest.mark.parametrize(("serial", "rules"), [(7, []), (6, ["stale"])])
def test_a_run_that_was_under_way_is_not_stale_for_a_mere_hold(world, serial, rules):
    world.configure(partial_loss="hold")
    roles = world.roles("a", "b", "c")
    key = world.tracking([*roles, password()], locking="none")
    key.run(state([*roles[1:], password()], 6))
    assert [alert["action"] for alert in key.look()] == ["held"]
    key.save(state(roles[1:], serial))
    assert [alert["rule"] for alert in key.look() if alert["action"] == "restored"] == rules


def test_a_notice_under_a_hold_does_not_keep_it_from_ending(world):
    world.configure(partial_loss="hold")
    roles = world.roles("a", "b")
    key = world.tracking(roles)
    key.run(state(roles[1:], 6))
    world.destroy(roles[1:])
    key.run(state([], 7))
    assert [alert["action"] for alert in key.look()] == ["held", "none"]
    world.destroy(roles[:1])
    world.later(61)
    assert ([alert["action"] for alert in key.look()], key.holds()) == (["released"], [])


@pytest.mark.parametrize("good", [encrypted(9000, 5), legacy(5)], ids=["encrypted", "format 3"])
@pytest.mark.parametrize(
    ("locking", "loss", "hold", "outcome"),
    [
        ("none", "delete", True, ("none", False)),
        ("file", "delete", True, ("restored", True)),
        ("none", "corrupt", True, ("restored", False)),
        ("none", "delete", False, ("restored", False)),
    ],
)
def test_where_no_hold_is_possible_no_forget_is_undone(world, good, locking, loss, hold, outcome):
    world.configure(hold=hold)
    key = world.key(locking=locking)
    key.run(good)
    key.look()
    key.delete() if loss == "delete" else key.copy_over(b"{")
    [alert] = key.look()
    assert (alert["action"], alert["held"], alert["severity"]) == (*outcome, "critical")
    if alert["action"] == "none":
        assert (key.guard_writes(), "stop the next apply" in " ".join(alert["notes"])) == ([], True)
        assert "DESTROYED" in cli(*explicit(alert)[0].split()[1:]).stderr
        assert json.loads(key.head())["lineage"] == LINEAGE


@pytest.mark.parametrize("locking", ["file", "table"])
@pytest.mark.parametrize("still_used", [True, False])
def test_a_lock_that_is_no_longer_used_holds_nothing(world, locking, still_used):
    key = world.tracking(roles := world.roles("a"), locking=locking)
    if not still_used:
        key.uses_file = key.uses_table = False
    key.run(state([*roles, password()], 6))
    key.copy_over(b"{")  # Its restore takes the old lock once more.
    key.look()
    world.later(2)
    for serial in (10, 20):
        key.run(state([], serial))
        key.look()
        assert key.holds() == [locking if still_used else "entry"]
        run("release", key.address, "--yes")
        world.later(2)


@pytest.mark.parametrize("layout", [{"indent": 2}, {}, {"indent": 4, "sort_keys": True}])
@pytest.mark.parametrize("things", [[], unprobeable(300)], ids=["empty", "many"])
def test_adding_and_removing_it_changes_nothing_else(layout, things):
    plain, entry = json.dumps(json.loads(state(things, 5)), **layout).encode(), HoldEntry("a" * 16, 7)
    written = b"".join(rewritten(plain, 6, had_entry=False, entry=entry, bucket="b"))
    was, now = read_state(plain), read_state(written)
    assert (was.hold, now.hold, now.serial, now.objects) == (None, entry, 6, was.objects)
    assert read_details(now) == read_details(was)
    assert json.loads(b"".join(rewritten(written, 5, had_entry=True))) == json.loads(plain)


@pytest.mark.parametrize(
    ("version", "provider"),
    [("0.12.31", "provider.terraform."), ("0.13.7", 'provider["terraform.io/builtin/terraform"].')],
)
def test_its_provider_is_spelt_as_the_states_own_terraform_reads_it(version, provider):
    plain = state([], 5).replace(b"1.15.5", version.encode())
    written = b"".join(rewritten(plain, 6, had_entry=False, entry=HoldEntry("a" * 16, 7), bucket="b"))
    assert json.loads(written)["resources"][0]["provider"].startswith(provider)


def test_the_guards_own_lock_does_not_pass_for_the_backends_when_the_recheck_finds_more(world):
    """The backend has stopped using its lock file, and one of the objects goes just before the recheck."""
    roles = world.roles("a", "b", "c")
    world.tracking(roles[:2])
    key = world.key(locking="none")
    key.run(state(roles, 6))
    assert key.look() == []
    key.run(state([], 7))
    world.before("PutObject", lambda: world.destroy(roles[2:]), when=lambda p: p["Key"].endswith(".tflock"))
    [alert] = key.look()
    assert (key.ids(), alert["held"], key.holds()) == (["a", "b"], True, ["entry"])
