"""`find`, `history` for one address, `audit` for a prefix, and what the index spares `status`."""

import json

import pytest

from tests.support.cli import HOSTILE, cli, data, downloads, erase_guard, refusal, run, watching
from tests.support.world import FOREIGN, SECRET, at, encrypted, marks, password, state, thing, unprobeable, vm


@pytest.fixture(params=["indexed", "filled later", "no guard"])
def moved(request, world):
    """A role arrives in app's second version, and moves on to network. Another is destroyed."""
    role, gone, stays = world.roles("mover", "gone", "stays")
    app, network = world.key("app"), world.key(f"net/{HOSTILE}")
    steps = [
        (app, state([stays, gone], 1)),
        (app, state([stays, gone, role], 2)),
        (network, state([], 1, FOREIGN)),
        (network, state([at("imported", role)], 2, FOREIGN)),
        (app, state([stays], 3)),
        (network, state([at("imported", role), password()], 3, FOREIGN)),
    ]
    world.destroy([gone])
    for key, written in steps:
        key.run(written)
        if request.param == "indexed":
            key.look()
    erase_guard(world) if request.param == "no guard" else world.sweep()
    return app, network, role["instance"]["attributes"]["arn"]


def find(world, query, prefix=""):
    return data("find", f"s3://{world.bucket}/{prefix}", query)["matches"]


def test_it_says_who_tracks_it_since_when_and_by_whose_run(world, moved):
    _, network, arn = moved
    for query in (arn, "mover", " 'mover'\n", "aws_iam_role.imported"):
        [match] = [match for match in find(world, query) if match["tracked"]]
        assert (match["key"], match["address"], match["arn"]) == (network.name, "aws_iam_role.imported", arn)
        assert (match["version"], match["or_earlier"]) == (network.written[1], False)
        assert (match["who"], match["command"]) == ("ci@runner", "apply")
    assert "tracked since" in run("find", f"s3://{world.bucket}", arn).stdout


def test_or_when_it_left(world, moved):
    app, _, arn = moved
    for found in (find(world, "gone"), find(world, arn, "app")):
        assert [(m["key"], m["tracked"], m["version"]) for m in found] == [("app", False, app.written[2])]
    assert find(world, "never") == find(world, SECRET[:-1]) == []
    first, *_, last = run("find", f"s3://{world.bucket}", "gone").stdout.splitlines()
    assert (first, "sensitive ids" in last) == ("Found no state that tracks gone now.", True)


def test_an_address_without_its_keys_stands_for_all_instances(world):
    world.tracking([at("a", vm("a", f"id-{key}"), index_key=key) for key in ("blue", "80")] + [password()])
    for query, ids in {"a": 2, "a[blue]": 1, "a[80]": 1, 'a["red"]': 0}.items():
        assert len(find(world, f"google_compute_instance.{query}")) == ids
    assert [match["id"] for match in find(world, "random_string.db")] == [None]


def test_with_a_guard_it_neither_lists_the_bucket_nor_reads_other_states(world):
    for name in "abc":
        world.tracking(unprobeable(1, name), name)
    world.sweep()
    with watching() as calls:
        assert [match["key"] for match in find(world, "b-0")] == ["b"]
    assert ([key for key, _ in downloads(calls)], "ListObjectsV2" in dict(calls)) == (["b"], False)

    with watching() as calls:
        assert len(data("status", f"s3://{world.bucket}")["states"]) == 3
    assert not downloads(calls)


def test_a_stale_hit_is_not_reported_as_tracked(world):
    key = world.tracking(unprobeable(2))
    world.sweep()
    key.run(state(unprobeable(1), 6))
    assert [(match["tracked"], match["version"]) for match in find(world, "vm-1")] == [
        (False, key.written[1])
    ]
    assert data("status", f"s3://{world.bucket}")["states"][0]["objects"] == 1


def test_twice(world):
    shared, own = world.roles("shared", "own")
    namespace = thing("kubernetes_namespace", "n", {"id": "app"})
    bucket = thing("aws_s3_bucket", "b", {"id": SECRET, "name": SECRET, "arn": f"arn:aws:s3:::{SECRET}"})
    world.key("a").run(state([shared, own, namespace, bucket], 1))
    world.key("a.backup").copy_over(state([own], 1))
    world.key("b").run(
        state([at("x", shared), namespace, at("b", bucket, sensitive_attributes=marks("name"))], 1, FOREIGN)
    )
    world.key("c").run(encrypted(900, 1, "c"))

    found = data("find", f"s3://{world.bucket}", "--twice")

    assert [(each["id"], [s["key"] for s in each["states"]], each["copies"]) for each in found["twice"]] == [
        ("shared", ["a", "b"], False),
        (None, ["a", "b"], False),
        ("own", ["a", "a.backup"], True),
    ]
    assert found["unread"] == ["c"]
    assert "b  aws_iam_role.x" in run("find", f"s3://{world.bucket}", "--twice").stdout


@pytest.mark.parametrize(
    ("words", "cause"),
    [([], "either"), (["x", "--twice"], "either"), ([" "], "empty"), (["module.db"], "is a module")],
)
def test_find_refuses(world, words, cause):
    assert cause in refusal("find", f"s3://{world.bucket}", *words)


def test_history_follows_one_address(world):
    key, other = world.key(), vm("other", "o")
    versions = [
        [other],
        [other, vm("old", "1", size="s")],
        [other, vm("db", "1", size="s")],
        [vm("other", "o", size="l"), vm("db", "1", size="s")],
        [other, vm("db", "1", size="m", tags={SECRET: SECRET})],
        [other, vm("db", "2")],
    ]
    for serial, things in enumerate(versions):
        key.run(state(things, serial))
    key.copy_over(b"{")
    key.delete()

    found = data("history", key.address, "google_compute_instance.db")

    assert [
        (key.written.index(v["version"]), v["who"], [(e["what"], e["id"], e["paths"]) for e in v["events"]])
        for v in found["versions"]
    ] == [
        (7, None, [("left", "2", [])]),
        (5, "ci@runner", [("left", "1", []), ("arrived", "2", [])]),
        (4, "ci@runner", [("changed", "1", ["size", "tags"])]),
        (2, "ci@runner", [("moved", "1", [])]),
    ]
    assert (found["unread"], found["more"]) == (1, False)
    text = run("history", key.address, "google_compute_instance.db", "-n", "3").stdout
    assert ("size, tags" in text, "earlier changes" in text) == (True, True)
    assert "Did you mean 'google_compute_instance.db'" in refusal(
        "history", key.address, "google_compute_instance.bd"
    )


def test_audit_takes_a_prefix_and_names_each_orphan_once(world):
    passed_on, lost, far = world.roles("passed", "lost", "far")
    first, second, deleted = (world.key(f"team/{name}") for name in ("first", "second", "deleted"))
    first.run(state([passed_on], 1), state([], 2))
    second.run(state([passed_on], 1, FOREIGN), state([], 2, FOREIGN))
    deleted.run(state([lost], 1, "deleted"))
    deleted.delete()
    world.key("team/plan.zip").copy_over(b"PK")
    world.key("team/closed").run(encrypted(900, 1, "closed"))
    world.key("elsewhere").run(state([far], 1, "far"), state([], 2, "far"))

    with watching() as calls:
        found = data("audit", f"s3://{world.bucket}/team/")

    alive = {
        each["key"]: [d["id"] for d in each["departed"] if d["status"] == "alive"] for each in found["states"]
    }
    assert alive == {"team/deleted": ["lost"], "team/first": [], "team/second": ["passed"]}
    assert [each["key"] for each in found["skipped"]] == ["team/closed"]
    assert sum(name == "ListObjectsV2" for name, _ in calls) == 1
    assert "still existing: 3 objects" in run("audit", f"s3://{world.bucket}").stdout
    assert "one key" in refusal("audit", f"s3://{world.bucket}", "--out", "x.tf")


def test_doctor_shows_how_complete_the_index_is(world):
    def index():
        checks = json.loads(cli("doctor", f"s3://{world.bucket}", "--json").stdout)["checks"]
        return [(check["status"], check["detail"][:21]) for check in checks if check["check"] == "index"]

    world.tracking(unprobeable(1), "seen")
    world.key("unseen").run(state([], 1, FOREIGN))
    assert index() == [("ok", "It has 1 of 2 keys.")]
    world.later(3600)
    assert index() == [("warning", "It has 1 of 2 keys. U")]
    world.sweep()
    assert index() == [("ok", "It has 2 of 2 keys.")]
