"""A new kind of problem is one class, and docs/architecture.md shows real ones."""

import re
from pathlib import Path

import pytest

from tests.support.cli import data, run
from tests.support.world import state, unprobeable, vm
from tfstate_guard.problems.problem import KINDS, Problem, listed, step
from tfstate_guard.rules.assessment import Concern

ROOT = Path(__file__).parents[2]


@pytest.fixture
def new_kind():
    class Temporary(Problem):
        findings, headline = ("temporary",), "Temporary object"

        @classmethod
        def notice(cls, found, sources):
            concerns = [Concern("temporary", o.address) for o in found.change.arrived if "tmp" in o.address]
            return found.with_warning("It should not stay.", concerns) if concerns else found

        def details(self):
            yield listed("These are temporary", [finding.address for finding in self.found])

        def commands(self):
            yield step("See who added it", ["find", self.incident.address, self.found[0].address])

        def why_over(self, now):
            return None if any("tmp" in o.address for o in now.head.objects) else "It was renamed."

    yield
    KINDS.remove(Temporary)


def test_it_is_alerted_listed_and_ended_with_no_other_change(world, new_kind, tmp_path):
    inbox, key = world.inbox(), world.tracking(stays := unprobeable(1))
    key.run(state([*stays, vm("tmp", "t-1")], 6))

    [alert], [mail] = key.look(), world.drain(inbox)

    assert ("Temporary object" in mail["Subject"], "These are temporary (1):" in mail["Message"]) == (
        True,
        True,
    )
    assert f"tfstate-guard find {key.address} google_compute_instance.tmp" in alert["next"]
    assert [each["id"] for each in data("status", key.address)["open"]] == [alert["id"]]
    run("report", key.address, "--output", page := tmp_path / "report.html")
    assert "These are temporary (1)" in page.read_text()
    key.run(state([*stays, vm("kept", "t-1")], 7))
    assert (key.look(), [ending["reason"] for ending in world.endings()]) == ([], ["It was renamed."])


def test_the_examples_in_the_docs_are_the_source():
    page = (ROOT / "docs/architecture.md").read_text()
    source = "".join(path.read_text() for path in (ROOT / "functions").rglob("*.py"))
    examples = re.findall(r"^```python\n(.*?)^```", page, re.M | re.S)
    assert [example in source for example in examples] == [True, True]
