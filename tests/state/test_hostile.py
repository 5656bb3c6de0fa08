"""Any bytes give a verdict or a clear refusal, within the Lambda's memory."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.state.hostile import LARGE, SOUND, mutants, through_every_reader
from tests.support.builders import SECRET

states = mutants() | st.sampled_from([json.dumps(document).encode() for document in SOUND])


@settings(max_examples=1000)
@given(states, states)
def test_a_damaged_state_gets_a_verdict_and_leaks_nothing(old, new):
    shown = through_every_reader(old, new)
    assert shown[0].endswith(".")
    assert SECRET not in "".join(shown)


SLOW = ("one id in many accounts", "every survivor dangles")


@pytest.mark.parametrize("name", [pytest.param(n, marks=[pytest.mark.release] * (n in SLOW)) for n in LARGE])
def test_a_large_one_stays_under_the_caps(name):
    command = [sys.executable, "-m", "tests.state.hostile", name]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert LARGE[name][1] in done.stdout
