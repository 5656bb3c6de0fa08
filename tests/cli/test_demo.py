import json
import os
import re
import subprocess
import sys
from dataclasses import replace

import pytest

from tests.e2e.programs import TOOLS
from tfstate_guard_cli.sandbox.demo.outcome import Outcome, faults
from tfstate_guard_cli.sandbox.demo.stories import STORIES

WIPE, DESTROY = STORIES[3:5]


def python(code, path=""):
    """The sandbox takes over its process's moto and environment, so it gets one of its own."""
    environment = {**os.environ, "COLUMNS": "200", "PATH": path}
    return subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True, timeout=300
    )


def test_the_six_stories_end_well():
    result = python("from tfstate_guard_cli.main import app; app(['demo'])")
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    verdicts = [
        line.split()[1].rstrip(",") for line in result.stdout.splitlines() if line.startswith("   verdict")
    ]
    assert verdicts == ["lost", "lost", "lost", "lost", "destroyed", "forgotten"]
    for shown in (
        "300 objects -> 0 objects -> 300 objects",
        "A deposed object is the old half",
        "tfstate-guard release",
        "6 of 6",
    ):
        assert shown in result.stdout
    assert "the demo ends by running" in result.stdout


@pytest.mark.e2e
@pytest.mark.release
def test_with_terraform_it_ends_with_fix():
    result = python("from tfstate_guard_cli.main import app; app(['demo'])", path=str(TOOLS / "bin"))
    ending = " ".join(result.stdout.partition("6 of 6")[2].split())
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    assert re.search(r"fix --yes .* \+ terraform_data.database .* The plan is clean", ending)


@pytest.mark.release
def test_a_guard_that_only_alerts_fails_the_demo():
    result = python("from tfstate_guard_cli.sandbox.demo.command import play; print(play('alert'))")
    assert result.stdout.endswith("False\n"), result.stderr
    assert result.stdout.count("WRONG: the state should have been restored") == 4
    assert "2 of 6" in result.stdout


def saved(serial, resources):
    return json.dumps(
        {"version": 4, "serial": serial, "resources": [{"name": name} for name in resources]}
    ).encode()


ALERT = {"verdict": "lost", "severity": "critical", "action": "restored", "held": True}
RESTORED = Outcome(
    saved(1, ["vpc"]), saved(2, []), saved(3, ["vpc"]), locked=True, alerts=[ALERT], texts=[{}]
)


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"head": saved(1, ["vpc"])}, "should have been restored"),
        ({"head": saved(3, ["other"])}, "should have been restored"),
        ({"head": b""}, "should have been restored"),
        ({"locked": False}, "should be held"),
        ({"alerts": [ALERT, ALERT]}, "one alert"),
        ({"texts": []}, "one alert"),
        ({"alerts": [{**ALERT, "verdict": "ok"}]}, "should be lost"),
        ({"alerts": [{**ALERT, "severity": "info"}]}, "warning or worse"),
        ({"alerts": [{**ALERT, "action": "none"}]}, "what the guard did"),
    ],
)
def test_each_part_of_an_outcome_is_checked(change, fault):
    assert faults(WIPE, RESTORED) == []
    assert fault in "; ".join(faults(WIPE, replace(RESTORED, **change)))


def test_undoing_a_real_destroy_is_wrong():
    assert "the state should have been left alone" in faults(DESTROY, RESTORED)
