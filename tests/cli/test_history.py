import shlex

from tests.support.cli import data, downloads, erase_guard, refusal, run, watching
from tests.support.commands import rows, verdicts
from tests.support.world import LINEAGE, encrypted, state, unprobeable
from tfstate_guard.backend import bucket


def test_it_shows_a_loss_as_recorded_and_marks_the_guards_write(world):
    key = world.tracking(world.roles("a", "b"))
    key.run(state([], 6))
    [alert] = key.look()
    restored, lost, first = rows(key)
    assert [row["version"] for row in (first, lost, restored)] == key.written + key.guard_writes()
    assert (restored["guard_write"], restored["serial"], restored["arrived"]) == ("restore", 7, 2)
    assert (lost["lineage"], lost["objects"], lost["departed"]) == (LINEAGE, 0, 2)
    assert (lost["command"], lost["who"], lost["time"]) == ("apply", "ci@runner", alert["time"])
    assert (
        lost["verdict"].items() >= {"recorded": True, "incident": alert["id"], "action": "restored"}.items()
    )
    assert first["verdict"]["recorded"] is False
    lines = run("history", key.address).stdout.splitlines()
    assert lines[1].split()[3:] == ["7", LINEAGE[:8], "2", "+2", "ok*", "the", "guard", "(restore)"]
    assert lines[2].split()[6:] == ["-2", "lost,", "restored", "apply,", "ci@runner"]
    assert alert["reason"] in run(*shlex.split(lines[-1].partition("tfstate-guard")[2])).stdout


def test_a_recorded_verdict_outlasts_its_evidence(world):
    roles = world.roles("a")
    key = world.tracking(roles)
    key.run(state([], 6))
    key.look()
    world.destroy(roles)
    assert verdicts(key)[1] == "lost"
    erase_guard(world)
    assert verdicts(key)[1] == "destroyed"
    assert "* Worked out now" in run("history", key.address).stdout


def test_a_run_gets_one_verdict_even_if_the_limit_cuts_it(world):
    roles = world.roles("a", "b", "c")
    key = world.tracking(roles)
    world.destroy(roles[:2])
    key.run(state(roles[2:], 6), state([], 7))  # Its last snapshot alone looks like a wipe.
    assert verdicts(key) == ["orphaned", None, "ok"]
    assert verdicts(key, "--limit", 1) == ["orphaned"]


def test_a_wipe_is_sudden_only_if_nothing_left_just_before(world):
    for name, pause, expected in (("quick", 60, "unverified"), ("slow", 700, "lost")):
        key = world.key(name)
        key.run(state(unprobeable(60, name), 1))
        key.run(state(unprobeable(59, name), 2))
        world.later(pause)
        key.run(state([], 3))
        assert verdicts(key, "-n", 1) == [expected]


def test_the_first_rows_cost_the_same_however_long_the_history(world):
    key = world.key(locking=None)
    for serial in range(80):
        key.save(state(unprobeable(serial), serial))
    with watching() as calls:
        answer = data("history", key.address, "--limit", 2)
    assert [row["serial"] for row in answer["versions"]] == [79, 78]
    assert answer["more"] is True
    assert len(downloads(calls)) <= 7
    assert set(downloads(calls).values()) == {1}
    assert {params["MaxKeys"] for name, params in calls if name == "ListObjectVersions"} == {8}
    whole = data("history", key.address, "--limit", 0)
    assert (len(whole["versions"]), whole["more"]) == (80, False)


def test_it_lists_versions_that_are_no_readable_state(world, monkeypatch):
    monkeypatch.setattr(bucket, "SIZE_LIMIT", 5000)
    key = world.tracking(unprobeable(1))
    for body in (b"{", encrypted(1000, 7), state(unprobeable(50), 8), b"", state([], 9)):
        key.copy_over(body)
    denied = key.written[-1]
    key.delete()
    with watching(lambda _, params: params.get("VersionId") == denied):
        found, text = rows(key), run("history", key.address).stdout
    assert [(row["content"], row["serial"]) for row in found] == [
        ("deleted", None),
        ("unreadable", None),
        ("zero-bytes", None),
        ("unreadable", 8),
        ("encrypted", 7),
        ("no-state", None),
        ("state", 5),
    ]
    assert "GetObject was denied" in text
    assert "over the limit" in text
    assert found[-2]["verdict"]["name"] == "corrupt"


def test_a_wrong_address_gets_one_line(world):
    world.tracking([], "prod.tfstate")
    assert refusal("history", f"s3://{world.bucket}/prod", "--json").endswith("/prod.tfstate?")
    assert "s3://BUCKET/KEY" in refusal("history", f"s3://{world.bucket}")


def test_a_restore_by_hand_is_marked_and_is_no_open_incident(world):
    key = world.tracking(unprobeable(2))
    key.run(state([], 6))
    key.look()
    run("restore", key.address, "--version", key.written[0], "--yes")
    row = rows(key)[0]
    assert (row["guard_write"], row["verdict"]["recorded"]) == ("manual", True)
    assert "tfstate-guard restore, arn:aws:" in run("history", key.address).stdout
    assert data("show", row["verdict"]["incident"])["alert"]["rule"] == "manual"
    assert data("status", key.address)["open"] == []
