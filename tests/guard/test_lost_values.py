"""Values that are lost while their objects stay, from the alert to the state that has them again."""

import json

import pytest

from tests.support.cli import data, explicit, follow, refusal, run
from tests.support.commands import restore
from tests.support.world import SECRET, generated, marks, password, state, thing, vm

BASE = vm("base", "base")


def app(token, name="app", **attributes):
    return thing(
        "vendor_app", name, {"id": name, "token": token, **attributes}, sensitive_attributes=marks("token")
    )


def found(alert):
    return [(finding["kind"], finding["address"], finding.get("path")) for finding in alert["findings"]]


def has_secret(key):
    return SECRET.encode() in key.head()


@pytest.fixture
def emptied(world):
    key = world.tracking([app(SECRET)])
    key.run(state([app(""), BASE], 6))
    [key.alert] = key.look()
    return key


def test_an_emptied_token_is_named_and_goes_back(emptied):
    alert = emptied.alert
    assert (alert["rule"], alert["severity"], alert["action"]) == ("values-lost", "warning", "none")
    assert found(alert) == [("emptied", "vendor_app.app", "token")]
    follow(alert)
    assert (has_secret(emptied), emptied.ids(), emptied.look()) == (True, ["app", "base"], [])
    assert restore(emptied.address, "--last-good")["outcome"] == "unchanged"


def test_the_commands_see_the_same(emptied):
    versions = [f"{emptied.address}?versionId={version}" for version in emptied.written]
    assert data("diff", *versions)["values_lost"] == [
        {"kind": "emptied", "address": "vendor_app.app", "path": "token"}
    ]
    assert "1 value lost" in run("diff", *versions).stdout
    assert "vendor_app.app" in run("show", emptied.address, emptied.alert["id"]).stdout
    assert "~1" in run("history", emptied.address).stdout
    assert restore(emptied.address, "--last-good", "--dry-run")["source"] == emptied.written[0]
    [warning] = restore(emptied.address, "--last-good", "--missing")["warnings"]
    assert "--only=vendor_app.app --overwrite" in warning
    result = restore(emptied.address, "--last-good", "--only", "vendor_app.app", "--overwrite")
    assert result["overwritten"] == [{"address": "vendor_app.app", "attributes": ["token"]}]


def test_a_rotation_is_quiet_and_costs_no_more_calls_than_any_write(world):
    key, calls = world.tracking([app(SECRET)]), []
    for serial, things in enumerate(([app(SECRET), BASE], [app("rotated"), BASE]), 6):
        key.run(state(things, serial))
        world.calls.clear()
        assert key.look() == []
        calls.append(len(world.calls))
    assert calls[1] <= calls[0]


@pytest.mark.parametrize("arrives", ["at once", "later"])
def test_many_emptied_tokens_go_back_without_dropping_what_arrived(world, arrives):
    names = [f"service_token_number_{n}" for n in range(60)]
    key = world.tracking([app(SECRET, name) for name in names])
    emptied = [app("", name) for name in names]
    key.run(state([BASE] * (arrives == "at once") + emptied, 6))
    [alert] = key.look()
    if arrives == "later":
        key.run(state([BASE, *emptied], 7))
        key.look()
        [alert] = data("status", key.address)["open"]
    for number, command in enumerate(explicit(alert)):
        follow(alert, number) if " restore " in command else None
    assert (key.head().count(SECRET.encode()), "base" in key.ids()) == (60, True)


@pytest.mark.parametrize("things", [[BASE], []], ids=["emptied", "deleted"])
def test_vanished_outputs_go_back(world, things):
    key = world.tracking(things)
    key.run(state(things, 6, url=SECRET, zone="a"))
    key.run(state(things, 7)) if things else key.delete()
    [alert] = key.look()
    assert found(alert) == [("vanished", "output.url", None), ("vanished", "output.zone", None)]
    follow(alert)
    assert (sorted(json.loads(key.head())["outputs"]), key.look()) == (["url", "zone"], [])


def test_outputs_that_go_one_by_one_or_with_a_destroy_are_no_loss(world):
    roles = world.roles("app")
    key = world.tracking(roles)
    key.run(state(roles, 6, url="u", zone="a"))
    key.run(state(roles, 7, url="u"))
    assert key.look() == []
    world.destroy(roles)
    key.run(state([], 8))
    assert [(alert["severity"], alert["findings"]) for alert in key.look()] == [("info", [])]


@pytest.mark.parametrize("pushed", [True, False])
def test_a_rolled_back_password(world, pushed):
    key = world.tracking([BASE, generated("older")])
    key.run(state([BASE, generated()], 6))
    old = state([BASE, generated("older")], 5)
    key.run(old, operation="state-push") if pushed else key.copy_over(old)

    [alert] = key.look()

    assert (alert["rule"], alert["versions"]["matches"]) == ("values-lost", key.written[0])
    assert found(alert) == [("reverted", "random_password.db", "result")]
    follow(alert)
    assert (has_secret(key), key.look()) == (True, [])


def test_an_errored_state_that_is_pushed_has_the_newest_values(world):
    key = world.tracking([generated("older")])
    key.run(state([generated("older")], 6))
    key.run(state([BASE, generated()], 6), operation="state-push")
    assert key.look() == []


def test_of_two_runs_values_only_the_overwritten_ones_are_lost(world):
    key = world.tracking([vm("web", "web", size=1), generated("older")])
    key.run(state([vm("web", "web", size=2), generated("older")], 6))
    key.save(state([vm("web", "web", size=1), generated()], 6))
    [alert] = key.look()
    assert found(alert) == [("reverted", "google_compute_instance.web", "size")]
    assert explicit(alert)[0].startswith("tfstate-guard diff ")
    follow(alert, 1)
    assert has_secret(key)
    assert b'"size": 2' in key.head()


@pytest.mark.parametrize(
    ("secret", "anew"),
    [
        (generated(), generated("anew")),
        (password(), thing("random_string", "db", {"id": "b", "result": "b"})),
    ],
)
def test_a_dropped_secret_goes_back_over_the_one_that_an_apply_made(world, secret, anew):
    key = world.tracking([BASE, secret])
    key.copy_over(state([BASE], 6))
    [alert] = key.look()
    assert (alert["rule"], alert["severity"]) == ("secret-lost", "warning")
    key.run(state([BASE, anew, vm("later", "later")], 7))

    gently = restore(key.address, f"--version={key.written[0]}", "--only", f"{secret['type']}.db", status=1)
    assert (len(gently["left_out"]), has_secret(key)) == (1, False)
    follow(alert)
    assert (has_secret(key), len(key.ids()), key.look()) == (True, 3, [])


def test_overwrite_spares_another_object_that_has_moved_to_the_address(world):
    other = thing("random_string", "other", {"id": "b", "result": "b"})
    key = world.tracking([BASE, password(), other])
    key.copy_over(state([BASE, other], 6))
    [alert] = key.look()
    key.run(state([BASE, other | {"name": "db"}], 7))
    follow(alert, status=1)
    assert key.ids() == ["b", "base"]


def test_overwrite_never_untracks_a_remote_object(world):
    key = world.tracking([vm("web", "web-1")])
    key.run(state([vm("web", "web-2")], 6))
    first = f"--version={key.written[0]}"
    restore(key.address, first, "--only", "google_compute_instance.web", "--overwrite", status=1)
    assert key.ids() == ["web-2"]
    assert "needs --only" in refusal("restore", key.address, first, "--overwrite")


def test_an_output_is_overwritten_only_when_asked(world):
    key = world.tracking([BASE])
    key.run(state([BASE], 6, url=SECRET))
    key.run(state([BASE], 7, url="new"))
    words = key.address, f"--version={key.written[1]}", "--only", "output.url"
    assert (restore(*words, status=1)["outputs"], has_secret(key)) == ([], False)
    assert (restore(*words, "--overwrite")["outputs"], has_secret(key)) == (["url"], True)
