"""A replacement that saved no version, beside somebody's new object of the same name."""

import pytest

from tests.support.audits import statuses
from tests.support.commands import addresses, backtest, outcomes, restore
from tests.support.world import state, thing, vm

HOUR = 3600


def create(world):
    arn = world.aws("ecr").create_repository(repositoryName="app")["repository"]["repositoryArn"]
    return thing("aws_ecr_repository", "app", {"id": "app", "arn": arn})


def delete(world):
    world.later(HOUR)
    world.aws("ecr").delete_repository(repositoryName="app")


def replace(world):
    delete(world)
    create(world)
    world.later(10)


def test_a_wipe_after_a_replacement_is_restored_and_stays_held(world):
    key = world.tracking([create(world)])
    replace(world)
    key.run(state([], 6))
    assert outcomes(backtest(world)) == [(key.name, "lost", "restore")]
    [alert] = key.look()
    assert (alert["rule"], alert["action"], key.ids()) == ("wipe", "restored", ["app"])
    world.later(120)
    assert (key.look(), key.ids(), bool(key.locks())) == ([], ["app"], True)


def test_a_namesake_that_follows_a_destroy_is_not_restored(world):
    key = world.tracking([create(world)])
    delete(world)
    key.run(state([], 6))
    create(world)
    assert [alert["verdict"] for alert in key.look()] == ["destroyed"]
    assert (key.ids(), statuses(key)) == ([], {"app": "gone"})


def test_the_incident_of_a_replaced_orphan_ends_only_once_it_is_gone(world):
    key = world.tracking([create(world), vm("base", "base")])
    replace(world)
    key.run(state([vm("base", "base")], 6))
    assert [alert["rule"] for alert in key.look()] == ["orphans"]
    world.sweep()
    assert (world.endings(), statuses(key)) == ([], {"app": "alive"})
    replace(world)
    world.sweep()
    assert len(world.endings()) == 1


@pytest.mark.parametrize("replaced", [True, False], ids=["replaced", "a namesake"])
def test_missing_goes_by_the_write_that_dropped_it(world, replaced):
    repository, base = create(world), vm("base", "base")
    key = world.tracking([repository])
    key.run(state([repository, base], 6))
    replace(world) if replaced else delete(world)
    key.run(state([base], 7))
    if not replaced:
        create(world)
    world.later(HOUR)
    key.run(state([base], 8))
    result = restore(key.address, f"--version={key.written[0]}", "--missing", "--dry-run")
    assert addresses(result["comes_back"]) == ["aws_ecr_repository.app"] * replaced
    assert statuses(key) == {"app": "alive" if replaced else "gone"}
