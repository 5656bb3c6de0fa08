"""A quick set of schedules, and proof that they can fail. `make soak` runs 100,000."""

import pytest

from tests.simulation.actors import KEY
from tests.simulation.cloud import Cloud
from tests.simulation.schedule import play, play_moves
from tfstate_guard.backend.locks import Locks
from tfstate_guard.evidence import indexed_states
from tfstate_guard.guard import holds, reconcile, respond
from tfstate_guard.ledger.objects import Objects
from tfstate_guard.ledger.outbox import Outbox
from tfstate_guard.restore import at_risk, write
from tfstate_guard.rules import plan
from tfstate_guard.rules.change import Change
from tfstate_guard.state.rewrite import rewritten

QUICK = range(600)
# One schedule in about 400 needs the conditional write, and any new call shuffles which.
UNTIL_CAUGHT = range(3000)
DESTROYS = "let an apply destroy what was forgotten"


def test_no_schedule_breaks_a_promise():
    assert {seed: broken for seed in QUICK if (broken := play(seed)[2])} == {}


def without_the_conditional_write(monkeypatch):
    check = Cloud._check
    monkeypatch.setattr(
        Cloud, "_check", lambda self, op, key, *rest: key == KEY or check(self, op, key, *rest)
    )


def without_the_lock(monkeypatch):
    monkeypatch.setattr(Locks, "take", lambda *_: True)


def without_the_digest(monkeypatch):
    monkeypatch.setattr(write, "_correct_digest", lambda *_: None)


def without_the_outbox(monkeypatch):
    release = Outbox.release
    monkeypatch.setattr(
        Outbox, "release", lambda self, item, sent, done, **more: release(self, item, sent, done=True, **more)
    )


def without_noting_what_was_sent(monkeypatch):
    release = Outbox.release
    monkeypatch.setattr(Outbox, "release", lambda self, item, sent, **more: release(self, item, [], **more))


def without_the_holds_own_check(monkeypatch):
    monkeypatch.setattr(reconcile, "check_hold", lambda *_: None)


def without_waiting_for_answers(monkeypatch):
    monkeypatch.setattr(respond, "_PATIENCE_SECONDS", 0)


def without_the_hold_entry(monkeypatch):
    def plain(*arguments, **options):
        return rewritten(*arguments, **options | {"entry": None})

    monkeypatch.setattr("tfstate_guard.restore.write.rewritten", plain)


def without_a_hold_after_a_delete(monkeypatch):
    monkeypatch.setattr(Change, "loses_remote", False)


def without_a_hold_after_a_corrupt_state_is_deleted(monkeypatch):
    monkeypatch.setattr(plan, "_may_forget", lambda *_: False)


def without_naming_what_a_release_exposes(monkeypatch):
    monkeypatch.setattr(at_risk, "restores_under", lambda *_: [])


def without_taking_a_restore_back_after_a_move(monkeypatch):
    monkeypatch.setattr(holds, "_moved", lambda *_: False)


def without_mending_after_a_crash(monkeypatch):
    monkeypatch.setattr(Objects, "mend_copies", lambda *_: None)


def without_reading_unindexed_states(monkeypatch):
    monkeypatch.setattr(indexed_states, "is_indexed", lambda *_: True)


def without_looking_elsewhere_to_end_an_incident(monkeypatch):
    monkeypatch.setattr(indexed_states.IndexedStates, "may_track", lambda *_: False)


@pytest.mark.parametrize(
    ("remove", "promise"),
    [
        (without_the_conditional_write, "overwrote a newer write unjudged"),
        (without_the_lock, "wrote under another's lock"),
        (without_the_digest, "left a wrong digest"),
        (without_the_holds_own_check, "restored a harmless history"),
        (without_waiting_for_answers, "restored one loss 0 times"),
        (without_the_hold_entry, DESTROYS),
        (without_a_hold_after_a_delete, DESTROYS),
        (without_a_hold_after_a_corrupt_state_is_deleted, DESTROYS),
        (without_naming_what_a_release_exposes, DESTROYS),
        (without_the_outbox, "lost an alert"),
        (without_noting_what_was_sent, "sent an alert twice with no fault to excuse it"),
    ],
)
def test_a_guard_that_lacks_a_safeguard_is_caught(monkeypatch, remove, promise):
    remove(monkeypatch)
    assert any(promise in play(seed)[2] for seed in UNTIL_CAUGHT)


@pytest.mark.parametrize(
    ("remove", "promise"),
    [
        (without_mending_after_a_crash, "left the index unlike the bucket"),
        (without_reading_unindexed_states, "undid a move"),
        (without_looking_elsewhere_to_end_an_incident, "left a finished move open"),
        (without_taking_a_restore_back_after_a_move, "left a split with two owners, or held"),
    ],
)
def test_so_is_one_that_mishandles_moves(monkeypatch, remove, promise):
    remove(monkeypatch)
    assert any(promise in play_moves(seed)[1] for seed in QUICK)
