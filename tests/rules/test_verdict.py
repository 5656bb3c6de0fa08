"""The four questions: their cases, and the properties that hold for every change."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.rules.changes import (
    APPLY,
    CASES,
    NEEDED,
    NOTHING,
    PLANNED,
    PUSH,
    REFRESH,
    REPAIR,
    RESTORE,
    RESTORING,
    RM,
    change,
    deposing,
    unsure,
    with_password,
)
from tfstate_guard.rules import verdict as verdict_module
from tfstate_guard.rules.change import Change, Evidence
from tfstate_guard.rules.departure import Status, Why
from tfstate_guard.rules.rule import OF_ACCIDENT
from tfstate_guard.rules.verdict import judge
from tfstate_guard.settings import KeySettings
from tfstate_guard.state.model import State


@pytest.mark.parametrize(("what", "evidence", "rule", "severity", "action"), CASES.values(), ids=CASES)
def test_the_strongest_sign_names_the_verdict(what, evidence, rule, severity, action):
    verdict = judge(what, Evidence(**evidence))
    taken = {None: NOTHING, "restore": RESTORE, "repair": REPAIR - {"hold"}}[verdict.write] | (
        {"hold"} if verdict.hold else set()
    )
    assert (verdict.rule.name, verdict.severity, taken) == (rule, severity, action)


@pytest.mark.parametrize(
    ("what", "evidence", "back"),
    [
        (unsure(change(alive=1, unknown=1, stay=1)), PLANNED, ["alive0"]),
        (unsure(change(alive=9, unknown=1, stay=1)), PLANNED, [*(f"alive{n}" for n in range(9)), "unknown0"]),
        (change(alive=1, unknown=1, stay=1), REFRESH, ["alive0"]),
        (change(alive=1, unknown=1, stay=1), REFRESH | RESTORING, ["alive0", "unknown0"]),
        (deposing(change(alive=2, stay=1)), {}, ["alive0"]),
        (deposing(change(alive=2, stay=1)), RESTORING, ["alive0", "alive1"]),
    ],
)
def test_what_any_sign_speaks_for_goes_back_and_nothing_else(what, evidence, back):
    assert [d.object.id for d in judge(what, Evidence(**evidence)).put_back] == back


def test_a_race_puts_back_what_both_runs_began_with_only_on_another_sign():
    what = change(alive=2, arrive=1, stay=1, serial=5)
    both = {"in_both_runs": frozenset([what.departed[0].object])}
    back = [len(judge(what, Evidence(**both, **more)).put_back) for more in ({}, RESTORING)]
    assert back == [1, 2]


def test_gaining_a_first_lineage_is_no_break():
    upgrade = change(unknown=1, stay=1)
    old = State(1, None, 5, upgrade.old.objects, b"")
    assert not judge(Change(old, upgrade.new, upgrade.departed), Evidence()).write


some = st.integers(0, 60)
changes = st.builds(
    change,
    **dict.fromkeys(("alive", "gone", "unknown", "kept", "passwords"), some),
    **dict.fromkeys(("stay", "arrive"), st.integers(0, 1)),
    serial=st.integers(4, 6),
    lineage=st.sampled_from("ab"),
)


@given(changes, st.booleans())
def test_state_rm_is_never_undone(what, planned):
    evidence = Evidence(
        operations=RM, by_terraform=False, planned=planned, settings=KeySettings(partial_loss="restore")
    )
    assert not judge(what, evidence).write


@given(changes)
def test_a_living_object_never_leaves_quietly(what):
    assert not what.tally[Status.ALIVE] or judge(what, Evidence()).severity in ("warning", "critical")


few = st.sampled_from([0, 0, 0, 1, 2, 9, 49, 50, 55])
mixed = st.builds(
    lambda what, twist: twist(what),
    st.builds(
        change,
        **dict.fromkeys(("alive", "gone", "moved", "declared", "kept", "passwords"), few),
        unknown=few.filter(bool),
        **dict.fromkeys(("stay", "arrive"), st.sampled_from([0, 0, 1])),
        serial=st.sampled_from([5, 6, 6, 6]),
        lineage=st.sampled_from("aaaaab"),
    ),
    st.sampled_from([replace, replace, unsure, with_password, lambda c: deposing(c) if c.new.objects else c]),
)
evidences = st.builds(
    lambda lock, needed, **facts: Evidence(**lock, **needed, **facts),
    st.sampled_from([{}, APPLY, REFRESH, {"operations": PUSH}]),
    st.sampled_from([{}, NEEDED]),
    **dict.fromkeys(("by_terraform", "sudden"), st.booleans()),
    planned=st.sampled_from([False, False, True]),
    settings=st.builds(KeySettings, partial_loss=st.sampled_from(["alert", "hold", "restore"])),
)


def objects_after(what, verdict):
    """What the state tracks once the guard has acted."""
    if verdict.write == "restore":
        return set(what.old.objects) | {d.object for d in what.departed}
    return set(what.new.objects) | {d.object for d in verdict.put_back if verdict.write}


@settings(max_examples=500)
@given(mixed, evidences)
def test_no_write_drops_a_remote_object_that_the_current_version_tracks(what, evidence):
    """Another lineage's objects are not this state's, and its alert names them."""
    verdict = judge(what, evidence)
    dropped = {o for o in what.new.objects if o.remote} - objects_after(what, verdict)
    assert not dropped or what.other_lineage


@settings(max_examples=500)
@given(mixed, evidences)
def test_nothing_declared_moved_or_gone_is_put_back(what, evidence):
    """No run made an overwrite, so it is taken back whole."""
    explained = {d.object for d in what.departed if d.explained}
    assert what.out_of_sequence or explained.isdisjoint(objects_after(what, judge(what, evidence)))
    assert explained.isdisjoint(d.object for d in judge(what, evidence).put_back)


def response(what, evidence):
    verdict = judge(what, evidence)
    back = {d.object for d in what.unexplained if d.object.remote} & objects_after(what, verdict)
    return [None, "info", "warning", "critical"].index(verdict.severity), verdict.hold, back


@settings(max_examples=1000)
@given(mixed, evidences)
def test_seeing_one_more_object_alive_never_weakens_the_response(what, evidence):
    unknown = next(d for d in what.departed if d.status is Status.UNKNOWN)
    seen = [replace(d, status=Status.ALIVE) if d is unknown else d for d in what.departed]
    was, now = (response(c, evidence) for c in (what, replace(what, departed=seen)))
    assert [new >= old for old, new in zip(was, now, strict=True)] == [True] * 3


@given(mixed, evidences)
def test_the_order_of_the_signs_makes_no_difference(what, evidence):
    expected = judge(what, evidence)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(verdict_module, "OF_ACCIDENT", dict(reversed(OF_ACCIDENT.items())))
        assert judge(what, evidence) == expected


@pytest.mark.parametrize(("gone", "rule"), [(19, "doubt"), (20, "accounted-for")])
def test_a_sample_speaks_for_the_rest_only_if_it_is_large_enough(gone, rule):
    what = change(gone=gone, unknown=3000)
    what = replace(
        what,
        departed=[
            replace(d, why=Why.UNSAMPLED if d.status is Status.UNKNOWN else None) for d in what.departed
        ],
    )
    assert judge(what, Evidence()).rule.name == rule
