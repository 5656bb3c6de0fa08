"""The guard never fights, and never overwrites later work."""

from tests.support.world import FOREIGN, encrypted, password, state, unprobeable


def outcome(key):
    return [(alert["action"], alert["severity"]) for alert in key.look()]


RESTORED = [("restored", "critical")]


def test_a_repeated_delete_stands_within_the_hour_only(world):
    soon, late = (world.tracking(unprobeable(2, name), name) for name in ("soon", "late"))
    for key in (soon, late):
        key.delete()
        assert outcome(key) == RESTORED

    world.later(3500)
    soon.delete()
    assert (outcome(soon), soon.head()) == ([("none", "warning")], None)

    world.later(200)
    late.delete()
    assert outcome(late) == RESTORED


def test_a_repeated_unverified_wipe_stands(world):
    key = world.tracking(unprobeable(50))
    key.run(state([], 6))
    assert outcome(key) == RESTORED
    key.unlock()
    key.run(state([], 8))
    assert (outcome(key), key.locks()) == ([("none", "warning")], {})


def test_after_three_restores_it_only_alerts(world):
    key = world.tracking(unprobeable(2))
    outcomes = []
    for _ in range(4):
        key.copy_over(b"junk")
        outcomes += outcome(key)
    assert outcomes == RESTORED * 3 + [("none", "critical")]


def test_a_head_that_has_gained_remote_objects_is_not_overwritten(world):
    key = world.tracking(unprobeable(2))
    key.delete()
    key.run(state(unprobeable(1, "new"), 1, FOREIGN))
    assert (outcome(key), key.guard_writes()) == ([("none", "critical")], [])


def test_a_head_that_has_gained_nothing_remote_is_restored_over(world):
    key = world.tracking(unprobeable(2))
    key.delete()
    key.run(state([password()], 30, FOREIGN))
    assert (outcome(key), key.head()) == (RESTORED, state(unprobeable(2), 31))


def test_a_head_that_the_guard_cannot_see_into_is_not_overwritten(world):
    key = world.tracking(unprobeable(2))
    key.delete()
    key.run(encrypted(5000, 1, FOREIGN))
    assert (outcome(key), key.guard_writes()) == ([("none", "critical")], [])


def test_an_emptied_state_that_was_then_deleted_stays_deleted(world):
    key = world.tracking(unprobeable(50))
    key.run(state([], 6))
    key.delete()
    assert (outcome(key), key.head()) == ([("none", "warning")], None)


def test_a_state_that_a_person_has_already_put_back_is_left(world):
    key = world.tracking([password()])
    key.delete()
    key.copy_over(state([password()], 5))
    assert (outcome(key), key.guard_writes()) == ([("none", "warning")], [])


def test_a_state_rm_after_the_loss_is_not_undone_with_it(world):
    things = unprobeable(3)
    key = world.tracking(things)
    key.run(state(things[:2], 4))
    key.run(state(things[:1], 5), operation="state-rm")
    assert ([alert["verdict"] for alert in key.look()], key.guard_writes()) == (["lost", "forgotten"], [])


def test_a_foreign_state_that_was_then_deleted_gives_way_to_the_true_one(world):
    key = world.tracking(unprobeable(2))
    key.run(state(unprobeable(1, "other"), 1, FOREIGN))
    key.delete()
    assert (outcome(key), key.head()) == (RESTORED, state(unprobeable(2), 6))


def test_a_foreign_state_is_replaced_again_when_it_returns(world):
    key = world.tracking(unprobeable(2))
    foreign = [state(unprobeable(1, "other"), serial, FOREIGN) for serial in (1, 2, 3)]
    key.run(foreign[0])
    key.run(foreign[1])
    assert outcome(key) == RESTORED
    key.unlock()  # As by `force-unlock`.
    key.run(foreign[2])
    assert outcome(key) == RESTORED


def test_a_person_may_bring_back_an_earlier_lineage(world):
    key = world.tracking(unprobeable(2))
    key.delete()
    key.run(state(unprobeable(2, "duplicate"), 1, FOREIGN))
    key.look()
    key.copy_over(state(unprobeable(2), 5))
    assert ([alert["verdict"] for alert in key.look()], key.guard_writes()) == (["forgotten"], [])


def test_a_destroy_and_a_new_apply_that_are_judged_late_page_nobody(world):
    roles = world.roles("a")
    key = world.tracking(roles)
    key.run(state([], 6))
    key.run(state(roles, 7))
    assert (outcome(key), key.guard_writes()) == ([("none", "info")], [])
