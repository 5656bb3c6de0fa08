"""What a platform engineer meets with Kubernetes: a wrong cluster, a real destroy, and an encrypted state."""

import json

import pytest

from tests.fix.incidents import REFRESH, assert_it_is_over
from tests.fix.stacks import SEED
from tests.run.configuration import ENCRYPTION

pytestmark = [pytest.mark.e2e, pytest.mark.release]
PASSPHRASE = {"TF_VAR_passphrase": "correct horse battery"}


def test_a_refresh_against_the_wrong_cluster_drops_5_of_12(world, applied, on_kubernetes):
    configuration = applied(on_kubernetes.text(5, steady=7))
    living = on_kubernetes.living()
    configuration.plain(*REFRESH, on_kubernetes.wrong)
    world.later(2)

    (alert,) = configuration.key.look()
    assert (alert["rule"], alert["severity"], alert["open"]) == ("provider-wipe", "warning", True)
    stop = configuration.run("apply", "-auto-approve", status=1).stderr
    assert "which the provider still finds" in stop
    configuration.follow(alert["next"][0])

    assert_it_is_over(configuration)
    assert on_kubernetes.living() == living


def test_a_removal_that_gave_only_info_stops_run_and_is_fixed(world, applied, on_kubernetes):
    configuration = applied(on_kubernetes.text(2, steady=1))
    configuration.plain(*REFRESH, on_kubernetes.wrong)
    world.later(2)
    assert [alert["severity"] for alert in configuration.key.look()] == ["info"]

    assert "tfstate-guard fix" in configuration.run("apply", "-auto-approve", status=1).stderr
    configuration.fix("--yes")

    assert_it_is_over(configuration)


def test_what_was_really_deleted_and_refreshed_away_is_made_again(world, applied, on_kubernetes):
    configuration = applied(on_kubernetes.text(2))
    on_kubernetes.server.call("/api/v1/namespaces/default/configmaps/app-1", "DELETE")
    configuration.plain(*REFRESH)
    world.later(2)
    configuration.key.look()

    (left_out,) = json.loads(configuration.fix("--yes", "--json").stdout)["objects"]
    done = configuration.run("apply", "-auto-approve")

    assert (left_out["fate"], done.stderr, "1 added" in done.stdout) == ("gone", "", True)


def test_all_are_lost(world, applied, on_kubernetes):
    configuration = applied(on_kubernetes.text(5))
    configuration.plain(*REFRESH, on_kubernetes.wrong)
    world.later(2)
    (alert,) = configuration.key.look()
    lost = configuration.key.head()

    # In the wrong cluster still, it can't be told from a destroy.
    said = configuration.fix("--yes", "--var", on_kubernetes.wrong.removeprefix("-var="), status=1).stdout
    assert f"It asked with host = var.host ({on_kubernetes.other.url})" in said
    assert configuration.key.head() == lost
    configuration.follow(alert["next"][0])

    assert_it_is_over(configuration)


def test_all_are_really_destroyed(world, applied, on_kubernetes):
    configuration = applied(on_kubernetes.text(5) + SEED)
    configuration.plain("destroy", "-auto-approve")
    world.later(2)
    (alert,) = configuration.key.look()
    emptied = configuration.key.head()
    assert (alert["severity"], alert["next"][0]) == ("warning", "tfstate-guard fix")

    assert "finds none of its objects" in configuration.fix("--yes", status=1).stdout
    asked = configuration.fix(typing="n\ny\n").stderr

    assert on_kubernetes.server.url in asked
    assert "Leaves out 6 objects that no longer exist" in asked
    assert configuration.key.head() == emptied
    assert not any(each.open for each in world.deployment.ledger.incidents.of(configuration.key.name))


def test_run_stops_when_one_of_two_providers_points_at_the_wrong_cluster(world, applied, on_kubernetes):
    configuration = applied(on_kubernetes.text(6, steady=6))

    stop = configuration.run("apply", "-auto-approve", on_kubernetes.wrong, status=1).stderr

    assert "6 of 6 remote objects deleted" in stop
    assert on_kubernetes.other.config_maps() == {}
    assert configuration.run("apply", "-auto-approve").stderr == ""


def test_an_encrypted_state_is_wiped(world, applied, on_kubernetes):
    configuration = applied(on_kubernetes.text(12) + ENCRYPTION, program="tofu", **PASSPHRASE)
    living = on_kubernetes.living()
    configuration.plain(*REFRESH, on_kubernetes.wrong)
    world.later(2)
    (alert,) = configuration.key.look()

    assert "which the provider still finds" in configuration.run("apply", "-auto-approve", status=1).stderr
    configuration.follow(alert["next"][0])

    assert b"app-0" not in configuration.key.head()
    assert_it_is_over(configuration)
    assert on_kubernetes.living() == living
    configuration.follow("tfstate-guard undo")
    assert configuration.plain("state", "list").stdout == ""


def test_an_encrypted_state_is_really_destroyed_under_run(world, applied, on_kubernetes):
    configuration = applied(on_kubernetes.text(12) + ENCRYPTION, program="tofu", **PASSPHRASE)

    assert configuration.run("destroy", "-auto-approve").stderr == ""

    assert (world.serve(30), on_kubernetes.living()) == ([], set())
    declared = [item["intent"]["S"] for item in world.ledger() if "intent" in item]
    assert [(json.loads(each)["objects"], json.loads(each)["counts"]) for each in declared] == [([], [12, 0])]
