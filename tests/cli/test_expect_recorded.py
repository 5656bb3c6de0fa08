"""Plans that real terraform and tofu made, against the states that they were and weren't made from."""

import json
from pathlib import Path

import msgspec
import pytest

from tests.support.cli import cli
from tfstate_guard.state.diff import diff
from tfstate_guard.state.read import read_state
from tfstate_guard_cli.common.plans.matching import Mismatch, foresee
from tfstate_guard_cli.common.plans.plan_file import Plan
from tfstate_guard_cli.common.plans.planned import view_of

PROGRAMS = ("terraform", "tofu")
RECORDED = {
    (program, recording["name"]): recording
    for program in PROGRAMS
    for recording in map(
        json.loads, (Path(__file__).parent / f"plans/{program}.jsonl").read_bytes().splitlines()
    )
}
ALL_THREE = dict.fromkeys(["a", "b", "db"], "delete")
FATES = {
    "no-change": {},
    "delete": {"a": "delete"},
    "update": {"a": "unsure"},
    "replace": {"a": "delete", "b": "delete"},
    "forget": {"a": "forget"},
    "target": {"a": "delete"},
    "count-added": {},
    "destroy": ALL_THREE,
    "destroy-target": {"a": "delete"},
    "destroy-orphan": ALL_THREE,
    "refresh-only-orphan": {},
    "move": {"db": "forget"},  # A random_password has no id, so the guard sees it depart.
    "move-replace": {"db": "forget", "a": "delete"},
    "move-refresh-only": {"db": "forget"},
    "move-destroy": ALL_THREE,
    "deposed": {"b": "delete", "b deposed": "delete"},
    "deposed-destroy": ALL_THREE | {"b deposed": "delete"},
    "deposed-move": {"b": "delete", "b deposed": "delete"},
    "deposed-forget": {"b": "forget", "b deposed": "forget"},
    "drift": {"changed": "unsure", "forgotten": "forget", "orphan": "unsure", "vanished": "unsure"},
    "drift-target": {"changed": "unsure"},
    "drift-refresh-only": {"orphan": "unsure", "vanished": "unsure"},
    "drift-destroy": dict.fromkeys(["changed", "forgotten", "steady"], "delete")
    | {"orphan": "unsure", "vanished": "unsure"},
    "all-vanished-destroy": dict.fromkeys(["changed", "forgotten", "orphan", "steady", "vanished"], "unsure"),
}


def as_state(document):
    return read_state(json.dumps(document).encode())


def outlook(recording, state=None):
    plan = msgspec.json.decode(json.dumps(recording["plan"]), type=Plan)
    return foresee(view_of(plan), as_state(state or recording["before"]))


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize("name", FATES)
def test_each_object_gets_its_fate(program, name):
    fates = outlook(RECORDED[program, name]).fates
    assert {o.address.split(".")[1] + " deposed" * bool(o.deposed): fate for fate, o in fates} == FATES[name]


@pytest.mark.parametrize("case", [c for c, r in RECORDED.items() if r["before"] and r["after"]], ids="-".join)
def test_all_that_the_real_apply_removed_was_foreseen(case):
    recording = RECORDED[case]
    foreseen = {(each.address, each.type, each.id) for each in outlook(recording).foreseen}
    departed = diff(as_state(recording["before"]).objects, as_state(recording["after"]).objects).departed
    assert {(o.address, o.type, o.shown_id) for o in departed} <= foreseen


@pytest.mark.parametrize("name", [n for n in FATES if "drift" not in n and "vanished" not in n])
def test_a_plan_does_not_fit_another_state_of_the_same_configuration(name):
    with pytest.raises(Mismatch, match=r"in the plan than in the state|which the state doesn't"):
        outlook(RECORDED["terraform", name], RECORDED["tofu", name]["before"])


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize(
    ("plan", "applied_since"),
    [
        *((name, name) for name in ("delete", "replace", "forget", "move", "deposed", "drift", "destroy")),
        *(("no-change", name) for name in ("delete", "replace", "count-added", "move")),
        ("destroy", "replace"),
        ("destroy", "count-added"),
        ("first", "first"),
    ],
)
def test_a_plan_does_not_fit_a_later_serial(program, plan, applied_since):
    with pytest.raises(Mismatch):
        outlook(RECORDED[program, plan], RECORDED[program, applied_since]["after"])


@pytest.mark.parametrize(
    "case",
    [("terraform", "odd-keys"), ("terraform", "move-replace"), ("tofu", "deposed-forget")],
    ids="-".join,
)
def test_the_real_apply_passes_the_guard_quietly(world, case):
    recording, key = RECORDED[case], world.key()
    key.run(json.dumps(recording["before"]).encode())
    assert key.look() == []
    result = cli("expect", key.address, "-", typing=json.dumps(recording["plan"]))
    assert result.exit_code == 0, result.output
    key.run(json.dumps(recording["after"]).encode())
    assert key.look() == []
    assert key.guard_writes() == []


@pytest.mark.parametrize("program", PROGRAMS)
def test_an_errored_plan_is_refused(program):
    plan = json.dumps(RECORDED[program, "errored"]["plan"])
    result = cli("expect", "s3://acme/prod.tfstate", "-", typing=plan)
    assert result.exit_code == 2
    assert "planning failed" in result.stderr
