"""Objects that the guard can't ask about: which removals warn, and when such an incident ends by itself."""

import pytest

from tests.support.declared import span
from tests.support.world import LINEAGE, at, encrypted, state, thing, unprobeable
from tfstate_guard.ledger.declarations import DeclaredPlan

MAPS = [thing("kubernetes_config_map", f"m{n}", {"id": f"default/m{n}"}) for n in range(4)]
VMS = unprobeable(2)


def outcome(key):
    return [(alert["rule"], alert["severity"], alert["open"]) for alert in key.look()]


@pytest.mark.parametrize(
    ("left", "expected"), [(0, ("provider-wipe", "warning", True)), (1, ("doubt", "info", False))]
)
def test_all_of_one_providers_objects_leave_at_once(world, left, expected):
    key = world.tracking(MAPS + VMS)

    key.run(state(MAPS[:left] + VMS, 6))

    assert (outcome(key), key.guard_writes()) == ([expected], [])


@pytest.mark.parametrize(
    ("still_needs", "locking", "expected"),
    [
        (True, "file", ("unverified-dependency", "warning", True)),
        (False, "file", ("doubt", "info", False)),
        (True, "table", ("doubt", "info", False)),
    ],
)
def test_an_object_leaves_that_another_depends_on(world, still_needs, locking, expected):
    dependent = at("m0", MAPS[0], dependencies=["google_compute_instance.vm0"])
    key = world.tracking([*VMS, dependent], locking=locking)

    key.run(state([VMS[1], dependent if still_needs else MAPS[0]], 6))

    assert (outcome(key), key.guard_writes()) == ([expected], [])


@pytest.mark.parametrize("looked_between", [True, False])
def test_a_preview_environments_teardown_leaves_nothing_open(world, looked_between):
    key = world.tracking(MAPS)
    key.run(state([], 6))
    if looked_between:
        assert outcome(key) == [("doubt", "warning", True)]

    key.delete()
    key.look()
    world.sweep()

    assert not any(each.open for each in world.deployment.ledger.incidents.of(key.name))
    assert key.head() is None


def test_a_delete_does_not_end_the_loss_of_what_is_alive(world):
    key = world.tracking(world.roles("a", "b") + MAPS)
    world.configure(mode="alert")
    key.run(state([], 6))
    (alert,) = key.look()

    key.delete()
    key.look()

    assert [each.id for each in world.deployment.ledger.incidents.of(key.name) if each.open] == [alert["id"]]


@pytest.mark.parametrize(
    ("counts", "size", "warns"),
    [((12, 0), 240, False), ((8, 4), 3000, False), ((8, 4), 240, True), ((0, 12), 3000, True)],
    ids=["a destroy", "a large removal", "a removal that empties it", "a plan that removes nothing"],
)
def test_a_plans_counts_explain_an_encrypted_states_size(world, counts, size, warns):
    key = world.key()
    key.run(encrypted(9000, 5))
    assert key.look() == []
    plan = DeclaredPlan(
        key=key.name, version=key.written[0], lineage=LINEAGE, objects=[], counts=counts, **span()
    )
    world.deployment.ledger.declarations.add(plan)

    key.run(encrypted(size, 6))

    assert any(alert["open"] for alert in key.look()) is warns
