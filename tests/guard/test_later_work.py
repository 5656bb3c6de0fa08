"""The alert, `status` and `show` keep work that followed a loss, and no other configuration's state."""

import pytest

from tests.support.cli import deny, explicit, offered, redeploy, restores, run
from tests.support.world import FOREIGN, LINEAGE, at, password, state


def restore_as_told(key, alert, *, is_current=True):
    """An alert that was sent before the work can't know of it."""
    advice = offered(key, alert) + [explicit(alert)] * is_current
    words, *others = (restores(commands)[0] for commands in advice)
    assert others == [words] * len(others)
    run(*words, "--yes")


@pytest.mark.parametrize("by", ["a run", "a run and then an edit by hand"])
@pytest.mark.parametrize("start", ["a delete", "zero bytes", "an empty state", "a later empty state"])
def test_work_in_a_lineage_that_was_started_after_the_loss_is_kept(world, start, by):
    old, new = world.roles("old", "new")
    key = world.tracking([old])
    if start == "an empty state":
        key.copy_over(state([], 1, FOREIGN))
    else:
        key.copy_over(b"{")
        empty = b"" if start == "zero bytes" else state([], 1, FOREIGN)
        key.delete() if start == "a delete" else key.copy_over(empty)
    key.run(state([new], 2, FOREIGN))
    if by != "a run":
        key.copy_over(state([new], 3, FOREIGN))

    restore_as_told(key, key.look()[0])

    assert key.ids() == ["new", "old"]


def test_another_lineage_after_a_corrupt_version_is_no_work_to_keep(world):
    old, theirs = world.roles("old", "theirs")
    key = world.tracking([old, password()])
    good = key.ids()
    key.copy_over(b"{")
    key.run(state([theirs, password()], 1, FOREIGN))
    [alert] = key.look()
    restore_as_told(key, alert)
    assert key.ids() == good


def test_another_lineage_that_tracks_some_of_the_lost_objects_is_kept(world):
    old, imported, new = world.roles("old", "imported", "new")
    key = world.tracking([old, imported])
    key.copy_over(b"{")
    key.copy_over(state([imported, new], 1, FOREIGN))
    restore_as_told(key, key.look()[0])
    assert key.ids() == ["imported", "new", "old"]


@pytest.mark.parametrize("how", ["a run", "a copy after a delete", "the owner's next version"])
def test_another_configurations_state_after_a_loss_is_no_work_to_keep(world, how):
    old, theirs = world.roles("old", "theirs")
    key, foreign = world.tracking([old]), state([at("old", theirs)], 2, FOREIGN)
    if how == "the owner's next version":
        (owner := world.key("other/terraform.tfstate")).run(state([theirs], 1, FOREIGN))
        owner.look()
    key.delete() if "delete" in how else key.copy_over(state([], 1, FOREIGN if "owner" in how else LINEAGE))
    key.copy_over(foreign) if "copy" in how else key.run(foreign)

    alert, *_ = key.look()

    assert "duplicate" not in [finding["kind"] for finding in alert["findings"]]
    [words], (by_status, by_show) = restores(explicit(alert)), map(restores, offered(key, alert))
    assert (words in by_status, by_show) == (True, [words])
    run(*words, "--yes")
    assert key.ids() == ["old"]


@pytest.mark.parametrize("judged", ["before", "after"])
def test_work_in_the_keys_own_lineage_after_a_foreign_state_is_kept(world, judged):
    redeploy(world, mode="alert")
    old, new, theirs = world.roles("old", "new", "theirs")
    key = world.tracking([old])
    key.copy_over(state([theirs], 1, FOREIGN))
    alerts = key.look() if judged == "before" else []
    key.run(state([new], 6))
    alert, *_ = alerts + key.look()

    run(*restores(offered(key, alert)[1] if alerts else explicit(alert))[0], "--yes")

    assert key.ids() == ["new", "old"]


def test_work_that_was_overwritten_in_its_turn_is_kept(world):
    old, new, theirs = world.roles("old", "new", "theirs")
    key = world.tracking([old])
    key.copy_over(state([], 1))
    key.run(state([new], 2))
    key.copy_over(state([theirs], 1, FOREIGN))
    alert, *_ = key.look()
    assert key.ids() == ["new"]

    run(*restores(explicit(alert))[0], "--yes")

    assert key.ids() == ["new", "old"]


def test_a_later_version_that_the_caller_may_not_read_is_taken_for_work(world, monkeypatch):
    redeploy(world, mode="alert")
    old, new = world.roles("old", "new")
    key = world.tracking([old])
    key.delete()
    [alert] = key.look()
    key.run(state([new], 1, FOREIGN))
    key.look()

    with monkeypatch.context() as patch:
        deny(patch, "GetObject", when=lambda params: params["Key"] == key.name)
        [words], by_show = map(restores, offered(key, alert))
    run(*words, "--yes")

    assert (by_show, key.ids()) == ([words], ["new", "old"])


@pytest.mark.parametrize("doubt", ["it may not be read", "the loss is erased"])
def test_a_foreign_state_is_not_kept_for_want_of_evidence(world, monkeypatch, doubt):
    redeploy(world, mode="alert")
    old, theirs = world.roles("old", "theirs")
    key = world.tracking([old])
    key.copy_over(state([theirs], 1, FOREIGN))
    [alert] = key.look()
    key.run(state([theirs], 2, FOREIGN))
    key.look()

    with monkeypatch.context() as patch:
        if doubt == "the loss is erased":
            key.s3.delete_object(**key.where, VersionId=alert["versions"]["after"])
        else:
            deny(patch, "GetObject", when=lambda params: params["Key"] == key.name)
        [words], by_show = map(restores, offered(key, alert))
    run(*words, "--yes")

    assert (by_show, key.ids()) == ([words], ["old"])


@pytest.mark.parametrize("first", [0, -1], ids=["the earlier loss", "the later loss"])
@pytest.mark.parametrize("judged", ["at once", "late"])
def test_two_losses_are_put_right_in_either_order(world, first, judged):
    redeploy(world, mode="alert")
    old, new, theirs = world.roles("old", "new", "theirs")
    key, alerts = world.tracking([old]), []
    for write, content in [(key.copy_over, b"{"), (key.run, state([new], 6))]:
        write(content)
        alerts += key.look() if judged == "at once" else []
    key.copy_over(state([theirs], 1, FOREIGN))
    alerts += key.look()

    for alert in (alerts[first], alerts[~first]):
        run(*restores(offered(key, alert)[1])[0], "--yes")

    assert key.ids() == ["new", "old"]
