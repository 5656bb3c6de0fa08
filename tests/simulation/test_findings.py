"""Histories in which the soak once found the guard at fault. Each is played without a seed's luck."""

import json
from contextlib import suppress

import pytest

from tests.simulation.cloud import LEDGER
from tests.simulation.stage import Schedule
from tests.simulation.states import KEY, entries_in, roles_in
from tfstate_guard.guard.holds import FIRST_CHECK_SECONDS
from tfstate_guard.guard.reconcile import reconcile
from tfstate_guard.ledger.lease import RetryLater


def play(schedule, *steps):
    """A step is a run of Terraform's, a pause in seconds, or a function."""

    def work():
        for step in steps:
            if isinstance(step, str):
                assert schedule.terraform.do(step)
            else:
                step() if callable(step) else schedule.scheduler.sleep(step)

    assert schedule.play({"terraform": work}) == []
    return [(alert["rule"], alert["action"]) for alert in schedule.promises.alerts()]


def unseen(schedule, *runs):
    """Runs that are all over before the guard hears of the first."""

    def work():
        schedule.cloud.events_from = schedule.cloud.now + 3600
        assert all(map(schedule.terraform.do, runs))
        schedule.cloud.events_from = 0

    return work


def check(schedule):
    return lambda: schedule.queue.sweep(schedule.deployment())


@pytest.mark.parametrize(("run", "still_open"), [("drop", 1), ("replace", 0)])
def test_a_removal_that_aws_gave_no_answer_for_is_open_until_it_proves_destroyed(run, still_open):
    schedule = Schedule(0, "file")
    schedule.cloud.probe_faults = (1, 300)
    assert play(schedule, 60, unseen(schedule, run, "add"), check(schedule), 400) == [("doubt", "none")]
    assert len(schedule.promises.open_incidents()) == still_open


@pytest.mark.parametrize("destroyed", [True, False])
def test_a_restore_that_aws_gave_no_answer_for_checks_itself(destroyed):
    schedule = Schedule(0, "file")
    cloud = schedule.cloud

    def empty_it():
        cloud.probe_faults = (1, 40)
        gone = set(cloud.roles if destroyed else ())
        cloud.roles -= gone
        schedule.terraform.save([], 6, destroyed=gone)

    actions = [action for _, action in play(schedule, 60, empty_it, 120)]
    assert actions == ["restored", *["undone"] * destroyed]
    assert bool(schedule.promises.holds()) != destroyed


@pytest.mark.parametrize("last", ["delete", "zero bytes"])
def test_a_warning_of_a_write_that_lost_nothing_ends_with_the_state(last):
    schedule = Schedule(0, "file")
    runs = unseen(schedule, "state rm all", "push another lineage", "push an empty state", last)
    assert ("no-departure", "none") in play(schedule, 60, runs)
    assert "no-departure" not in [alert["rule"] for alert in schedule.promises.open_incidents()]


@pytest.mark.parametrize("locking", ["file", "table", "none"])
def test_a_hold_checks_itself_however_long_the_guard_was_down(locking):
    schedule = Schedule(0, locking, partial_loss="hold")
    schedule.cloud.lag = 600
    # No sweep comes for three hours.
    assert [action for _, action in play(schedule, 60, "replace", 3 * 3600)] == ["held", "released"]
    assert not schedule.promises.holds()


def test_what_is_gone_stays_out_when_a_wipe_is_put_back():
    schedule = Schedule(0, "file")

    def wipe():
        schedule.cloud.delete_role("role1")
        schedule.terraform.save([], 7, destroyed={"role1"})

    assert play(schedule, 60, wipe) == [("wipe", "repaired")]
    assert roles_in(schedule.cloud.head(KEY)) == schedule.cloud.roles


@pytest.mark.parametrize("locking", ["file", "table", "none"])
def test_a_restored_destroy_is_taken_back_under_the_hold_of_an_earlier_loss(locking):
    schedule = Schedule(0, locking, partial_loss="hold")
    cloud = schedule.cloud
    cloud.lag = 600

    def lose_one_and_destroy_the_rest():
        rest = sorted(cloud.roles)[1:]
        unseen(schedule, "drop")()
        cloud.now += 5
        for name in rest:
            cloud.delete_role(name)
        schedule.terraform.save([], 8, destroyed=rest)

    actions = [action for _, action in play(schedule, 60, lose_one_and_destroy_the_rest)]
    assert actions[-2:] == ["restored", "undone"]
    assert not roles_in(cloud.head(KEY))
    assert [alert["rule"] for alert in schedule.promises.open_incidents()] == ["orphans"]
    assert bool(schedule.promises.holds()) == ("held" in actions)


@pytest.mark.parametrize("adds", range(4))
def test_a_hold_for_several_losses_of_one_second_ends_when_all_prove_destroyed(adds):
    """The number of earlier versions changes the incidents' ids, and so their stored order."""
    schedule = Schedule(0, "file", partial_loss="hold")
    cloud = schedule.cloud
    cloud.lag = 30

    def destroy_two_with_no_lock():
        cloud.now = int(cloud.now) + 2
        for serial, name in enumerate(sorted(cloud.roles)[:2], 6 + adds + 1):
            cloud.delete_role(name)
            schedule.terraform.save(sorted(cloud.roles), serial, destroyed={name})

    actions = [action for _, action in play(schedule, *["add"] * adds, 60, destroy_two_with_no_lock, 200)]
    assert len({alert["time"] for alert in schedule.promises.alerts()}) == 1
    assert (actions, schedule.promises.holds()) == (["held", "held", "released"], [])


@pytest.mark.parametrize(
    ("seen_first", "outcome"), [(True, ("refresh", "repaired")), (False, ("orphans", "none"))]
)
def test_a_digest_tells_whose_write_it_is_when_a_tables_lock_changes_hands(seen_first, outcome):
    """If the refresh's lock is first seen beside the new digest, the apply may have written that version."""
    schedule = Schedule(0, "table")
    cloud, terraform, scheduler = schedule.cloud, schedule.terraform, schedule.scheduler

    def guard_checks():
        with suppress(RetryLater):
            reconcile(schedule.deployment(), KEY, lambda: 180)

    def both_in_one_second():
        cloud.events_from = cloud.now + 3600
        terraform.lock("apply", "OperationTypeApply")
        terraform.save([*sorted(cloud.roles), terraform.create()], 7, lock_id="apply")
        guard_checks()
        cloud.now, scheduler.in_pool = int(cloud.now) + 5, True  # The clock stands still.
        terraform.unlock()
        terraform.lock("refresh", "OperationTypeRefresh")
        if seen_first:
            guard_checks()
        terraform.save(sorted(cloud.roles)[1:], 8, what="refresh", lock_id="refresh")
        guard_checks()
        scheduler.in_pool, cloud.events_from = False, 0
        terraform.unlock()

    assert play(schedule, 60, both_in_one_second) == [outcome]


@pytest.mark.parametrize("keeps_it", [True, False])
@pytest.mark.parametrize("run", ["replace", "drop"])
def test_a_hold_that_was_written_past_ends_only_if_its_object_proves_destroyed(run, keeps_it):
    schedule = Schedule(0, "file", partial_loss="restore")
    schedule.cloud.lag = 600

    def past_the_hold():
        assert schedule.promises.holds()
        kept = roles_in(schedule.cloud.head(KEY)) - ({"role1"} if not keeps_it else set())
        destroyed = {"role1"} - schedule.cloud.roles
        schedule.terraform.save([*sorted(kept), schedule.terraform.create()], 20, destroyed=destroyed)

    play(schedule, 60, run, 40, past_the_hold)
    assert bool(schedule.promises.holds()) == (run == "drop")
    assert ("Check that run's log" in schedule.promises.alerts()[-1]["reason"]) == (
        run == "replace" and keeps_it
    )


@pytest.mark.parametrize("loss", ["delete", "zero bytes"])
def test_a_state_that_comes_and_goes_just_before_a_restore_is_judged_too(loss):
    schedule = Schedule(0, "none")

    def come_and_go():
        assert all(schedule.terraform.do(run, lock=False) for run in ("push another lineage", loss))

    before_the_restore(schedule, come_and_go)
    assert play(schedule, 60, loss, 60) == [("replaced", "restored"), ("replaced", "none")]
    assert roles_in(schedule.cloud.head(KEY)) == {"role1", "role2", "role4"}


@pytest.mark.parametrize(("operation", "is_held"), [("state-rm", False), ("OperationTypeApply", True)])
def test_a_state_rm_that_only_a_tables_lock_showed_keeps_no_hold_on_a_destroy(operation, is_held):
    schedule = Schedule(0, "table", partial_loss="hold")
    schedule.cloud.lag, terraform = 600, schedule.terraform

    def destroy_one_and_remove_another():
        unseen(schedule, "replace")()
        schedule.cloud.now += 5
        terraform.lock("second", operation)
        terraform.save(sorted(schedule.cloud.roles)[1:], 8, what="state rm", lock_id="second")

    play(schedule, 60, destroy_one_and_remove_another, 20, terraform.unlock)
    assert bool(schedule.promises.holds()) == is_held


@pytest.mark.parametrize("pause", [5, 3 * 3600])
@pytest.mark.parametrize("destroyed", [True, False])
def test_a_hold_checks_itself_a_minute_after_a_run_has_written_past_it(pause, destroyed):
    schedule = Schedule(0, "table")
    holds = []

    def past_the_hold():
        assert schedule.terraform.do("destroy" if destroyed else "add", lock=False)

    def look():
        holds.extend(schedule.promises.holds())

    play(schedule, 60, "delete", 30, pause, check(schedule), 10, past_the_hold, 90, look)
    assert bool(holds) != destroyed


@pytest.mark.parametrize("write", ["drop", "wipe"])
def test_a_write_past_a_hold_brings_one_check_of_it(write):
    """A drop makes the guard wait and try again. A wipe is restored, which calls for a check by itself."""
    schedule = Schedule(0, "table")
    cloud, since = schedule.cloud, []

    def past_the_hold():
        since.append(len(schedule.scheduler.trace))
        cloud.probe_faults = (1, 20)
        assert schedule.terraform.do(write, lock=False)

    play(schedule, 60, "delete", 300, past_the_hold, 300)

    sent = (call[3] for call in schedule.scheduler.trace[since[0] :] if call[2] == "send_message_batch")
    delays = [entry.get("DelaySeconds") for batch in sent for entry in batch["Entries"]]
    assert write == "wipe" or sum(line.message == "waiting" for line in schedule.log.lines) > 1
    assert delays.count(FIRST_CHECK_SECONDS) == 1


def before_the_restore(schedule, act):
    """With the clock standing still, so that the guard can't look again."""
    scheduler, checks, acts = schedule.scheduler, schedule.scheduler.before_call, [act]

    def before_call(actor, operation, params):
        if acts and operation == "put_object" and "Metadata" in params:
            scheduler.in_pool = True
            acts.pop()()
            scheduler.in_pool = False
        return checks(actor, operation, params)

    scheduler.before_call = before_call


def test_no_run_starts_during_a_restore_although_no_check_ever_saw_the_keys_table():
    schedule, got_the_lock = Schedule(2, "table"), []
    before_the_restore(
        schedule, lambda: got_the_lock.append(schedule.terraform.lock("x", "OperationTypeApply"))
    )

    def delete_before_any_check():
        assert not schedule.cloud.tables[LEDGER]
        schedule.scheduler.in_pool = True
        assert schedule.terraform.do("workspace delete -force")
        schedule.scheduler.in_pool = False

    assert play(schedule, delete_before_any_check) == [("replaced", "restored")]
    assert (got_the_lock, schedule.promises.locks()) == ([False], {})
    assert entries_in(schedule.cloud.head(KEY).data)  # That lock would only pretend to hold it.


def test_a_key_that_was_seen_to_use_no_table_is_locked_in_none():
    schedule, locks = Schedule(0, "none"), []
    before_the_restore(schedule, lambda: locks.append(schedule.promises.locks()))
    assert (play(schedule, 60, "delete"), locks) == ([("replaced", "restored")], [{}])


@pytest.mark.parametrize("locking", ["file", "table"])
@pytest.mark.parametrize("forget", ["start over by a delete", "start over with zero bytes", "removed all"])
@pytest.mark.parametrize("destroyed", range(4))
def test_what_a_run_writes_back_after_an_undo_is_held_and_named_until_it_is_gone(locking, forget, destroyed):
    schedule = Schedule(0, locking)
    terraform, read = schedule.terraform, {}

    def begin_a_run_and_undo():
        read.update(json.loads(schedule.cloud.head(KEY).data), at=terraform.configuration.versions())
        schedule.decide("undo")

    def end_the_run():
        terraform.save(sorted(schedule.cloud.roles), read["serial"] + 1, read_at=read["at"])
        for serial, name in enumerate(sorted(schedule.cloud.roles)[:destroyed], read["serial"] + 2):
            schedule.cloud.delete_role(name)
            terraform.save(sorted(schedule.cloud.roles), serial, read_at=read["at"], destroyed={name})

    def release():
        assert bool(schedule.promises.holds()) == bool(schedule.cloud.roles)
        schedule.decide("release")  # It breaks a promise unless its prompt names them.

    alerts = play(schedule, 60, forget, 30, begin_a_run_and_undo, end_the_run, 90, release)
    assert ("no-departure", "held") in alerts
    assert not schedule.promises.holds()
