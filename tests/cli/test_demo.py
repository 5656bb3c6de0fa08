import json
import os
import re
import subprocess
import sys
from dataclasses import replace

import pytest

from tfstate_guard_cli.sandbox.demo.outcome import Outcome, faults
from tfstate_guard_cli.sandbox.demo.show import excerpt
from tfstate_guard_cli.sandbox.demo.stories import STORIES

WIPE, DESTROY = STORIES[3:5]


def python(code):
    """The sandbox takes over its process's moto and environment, so it gets one of its own."""
    environment = {**os.environ, "COLUMNS": "200"}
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
        "(deposed 64285bc8)",
        "tfstate-guard release",
        "6 of 6",
    ):
        assert shown in result.stdout
    text = "\n".join(line.strip() for line in result.stdout.splitlines())
    blocks = re.findall(r"configuration:\nimport \{\nto = (\w+)\..*\nid = .*\n\}\n", text)
    assert blocks == ["aws_iam_role"]
    assert len(re.search(r"By type:\n((?:\w+: 100 left .*\n)+)", text)[1].splitlines()) == 3


def test_an_excerpt_keeps_the_order_and_cuts_only_lists():
    prose = ["Why.", *(f"Note {n}." for n in range(6))]
    departed, types = (["9 left.", *"abcdefghi"], ["By type:", *"vwxyz"])
    departed, types = ([heading, *(f"  {line}" for line in lines)] for heading, *lines in (departed, types))
    imports = ["Add:", *["import {", "  to = a.b", '  id = "c"', "  # It used the provider aws.d.", "}"] * 2]
    paragraphs = [["Subject"], prose, departed, types, imports, ["Next:", "  run"], ["Alert: 1"]]
    shown = excerpt("\n\n".join(map("\n".join, paragraphs))).splitlines()
    assert shown == [*prose, *departed[:4], "  ...", *types[:4], "  ...", *imports]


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
