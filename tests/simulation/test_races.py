"""A quick set of schedules, and proof that they can fail. `make soak` runs 100,000."""

import re
import time
from pathlib import Path

import pytest
from msgspec.structs import replace

from tests.simulation.cloud import Cloud
from tests.simulation.excuses import NAMES
from tests.simulation.schedule import kind_of, play, staged
from tests.simulation.states import KEY
from tfstate_guard.backend.locks import Locks
from tfstate_guard.evidence import existence, indexed_states
from tfstate_guard.guard import holds, reconcile, respond, review, watch
from tfstate_guard.ledger.declarations import Declarations, PlannedChanges
from tfstate_guard.ledger.journals import Journals
from tfstate_guard.ledger.objects import Objects
from tfstate_guard.ledger.outbox import Outbox
from tfstate_guard.restore import at_risk, write
from tfstate_guard.rules import plan
from tfstate_guard.rules.change import Change
from tfstate_guard.rules.departure import Status
from tfstate_guard.state.rewrite import rewritten

QUICK = range(630)
UNTIL_CAUGHT = range(10_000)  # Any new call shuffles which schedules need a safeguard.
DESTROYS = "let an apply destroy what was forgotten"


def test_no_schedule_breaks_a_promise():
    assert {seed: broken for seed in QUICK if (broken := play(seed)[2])} == {}


def test_the_docs_list_exactly_the_excuses():
    page = (Path(__file__).parents[2] / "docs" / "testing.md").read_text()
    section = page.partition("## Where they end")[2].partition("\n## ")[0]
    assert sorted(re.findall(r"^\| (.*?) \|", section, re.MULTILINE)[1:]) == sorted(NAMES)


def without_the_conditional_write(monkeypatch):
    check = Cloud._check
    monkeypatch.setattr(
        Cloud, "_check", lambda self, op, key, *rest: key == KEY or check(self, op, key, *rest)
    )


def without_the_lock(monkeypatch):
    monkeypatch.setattr(Locks, "take", lambda *_: True)


def without_reading_locks(monkeypatch):
    monkeypatch.setattr("tfstate_guard.backend.lock_history.LockHistory.covering", lambda *_: [])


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


def ending_every_incident(monkeypatch):
    monkeypatch.setattr(review, "why_over", lambda now: None if now.incident.held else "It is over.")


def ending_no_incident(monkeypatch):
    monkeypatch.setattr(review, "why_over", lambda *_: None)


def taking_no_answer_for_gone(monkeypatch):
    answers = existence._with_answers
    monkeypatch.setattr(
        existence,
        "_with_answers",
        lambda *given: [replace(d, status=Status.GONE, why=None) if d.why else d for d in answers(*given)],
    )


def without_reading_declarations(monkeypatch):
    monkeypatch.setattr(Declarations, "of", lambda *_: [])


def without_reading_what_a_plan_removes(monkeypatch):
    monkeypatch.setattr(PlannedChanges, "action", lambda *_, **__: None)


def letting_a_plan_cover_everything(monkeypatch):
    monkeypatch.setattr(PlannedChanges, "action", lambda *_, **__: "forget")


def without_the_journals_steps(monkeypatch):
    monkeypatch.setattr(Journals, "steps", lambda *_: [])


def without_watching_journals(monkeypatch):
    monkeypatch.setattr(Journals, "watch", lambda *_: None)


def taking_a_finished_apply_for_a_failed_one(monkeypatch):
    monkeypatch.setattr("tfstate_guard_cli.run.recording.SAVED", "errored")


def with_an_incident_for_each_check_of_a_journal(monkeypatch):
    monkeypatch.setattr(Journals, "unwatch", lambda *_: None)
    monkeypatch.setattr("tfstate_guard.incidents.unsaved.alert_id", lambda *_: f"{int(time.time()):016x}")


def waiting_for_a_silent_lock_for_good(monkeypatch):
    monkeypatch.setattr(watch, "SILENT_UNDER_LOCK_SECONDS", 10**6)


def without_the_follow_up(monkeypatch):
    adding = Outbox.adding

    def muted(self, key, alert, only_json_as=None):
        return adding(self, key, alert | {"event": alert["event"].replace("ended", "x")}, only_json_as)

    monkeypatch.setattr(Outbox, "adding", muted)


def without_claiming_a_message(monkeypatch):
    monkeypatch.setattr("tfstate_guard.ledger.outbox._CLAIM_SECONDS", -1)


def lags(schedule):
    return schedule.cloud.lag


def gets_no_answers(schedule):
    return schedule.cloud.probe_faults == (1, 40)


def has_an_outage(schedule):
    return schedule.cloud.topics_down


def has_a_table(schedule):
    return schedule.terraform.uses_table


def has_a_lock(schedule):
    return not has_no_lock(schedule)


def has_no_lock(schedule):
    return not (schedule.terraform.uses_table or schedule.terraform.uses_file)


TWICE = "sent a message twice with no fault to excuse it"
# What is wrong with the guard, the kind of schedule that can show it and what that needs, and the promise.
MUTANTS = [
    (without_the_conditional_write, "chaos", has_no_lock, "overwrote a newer write unjudged"),
    (without_the_lock, "chaos", has_a_lock, "wrote under another's lock"),
    (without_the_digest, "one_loss", has_a_table, "left a wrong digest"),
    (without_the_holds_own_check, "harmless", lags, "left a destroyed object put back"),
    (without_the_holds_own_check, "harmless", lags, "still holds a destroy"),
    (without_reading_locks, "harmless", bool, "restored a harmless history"),
    (without_reading_locks, "harmless", bool, "holds a harmless history"),
    (without_waiting_for_answers, "one_loss", gets_no_answers, "restored one loss 0 times"),
    (without_the_hold_entry, "one_forget", has_no_lock, DESTROYS),
    (without_a_hold_after_a_delete, "one_forget", bool, DESTROYS),
    (without_a_hold_after_a_corrupt_state_is_deleted, "one_forget", bool, DESTROYS),
    (without_naming_what_a_release_exposes, "one_forget", bool, DESTROYS),
    (without_the_outbox, "one_loss", has_an_outage, "lost an alert"),
    (without_the_follow_up, "one_forget", bool, "lost a follow-up"),
    (without_noting_what_was_sent, "one_loss", has_an_outage, TWICE),
    (without_claiming_a_message, "one_loss", bool, TWICE),
    (ending_every_incident, "chaos", bool, "left a loss with no open incident"),
    (ending_no_incident, "chaos", bool, "left an incident open with nothing to do"),
    (taking_no_answer_for_gone, "chaos", gets_no_answers, "called a living object gone"),
    (without_mending_after_a_crash, "moves", bool, "left the index unlike the bucket"),
    (without_reading_unindexed_states, "moves", bool, "undid a move"),
    (without_looking_elsewhere_to_end_an_incident, "moves", bool, "left a finished move open"),
    (without_taking_a_restore_back_after_a_move, "moves", bool, "left a split with two owners, or held"),
    (without_reading_declarations, "declared", bool, "warned of a declared removal"),
    (without_reading_declarations, "declared", bool, "left an undeclared loss under a plan"),
    (without_reading_what_a_plan_removes, "declared", bool, "put back a declared removal"),
    (letting_a_plan_cover_everything, "declared", bool, "left a loss with no open incident"),
    (taking_a_finished_apply_for_a_failed_one, "declared", bool, "raised an incident for a finished apply"),
    (without_the_journals_steps, "interrupted", bool, "left a loss with no open incident"),
    (without_watching_journals, "interrupted", bool, "missed a failed upload"),
    (with_an_incident_for_each_check_of_a_journal, "interrupted", bool, "raised two incidents for one apply"),
    (waiting_for_a_silent_lock_for_good, "interrupted", bool, "waited for a dead apply's lock"),
]


@pytest.mark.parametrize(("mutate", "kind", "suits", "promise"), MUTANTS)
def test_a_guard_that_lacks_a_safeguard_is_caught(monkeypatch, mutate, kind, suits, promise):
    mutate(monkeypatch)
    seeds = (seed for seed in UNTIL_CAUGHT if kind_of(seed) == kind and suits(staged(seed)[0]))
    assert any(promise in play(seed)[2] for seed in seeds)
