"""What a story left in the bucket and the topics, and whether that is right."""

import json
from dataclasses import dataclass
from typing import Any

from tfstate_guard.state import hold_entry
from tfstate_guard_cli.sandbox.demo.stories import Story

Json = dict[str, Any]


@dataclass(frozen=True)
class Outcome:
    good: bytes  # The state before the deed.
    written: bytes
    head: bytes
    locked: bool
    alerts: list[Json]
    texts: list[Json]  # SNS notifications, with a Subject and a Message.

    @property
    def held(self) -> bool:
        return self.locked or hold_entry.NAME.encode() in self.head

    @property
    def restored(self) -> bool:
        """The good state is back, under a serial that voids any plan saved meanwhile."""
        good, written, head = (json.loads(data or "{}") for data in (self.good, self.written, self.head))
        head["resources"] = [each for each in head.get("resources", ()) if each["name"] != hold_entry.NAME]
        return bool({**head, "serial": 0} == {**good, "serial": 0} and head["serial"] > written["serial"])


def faults(story: Story, outcome: Outcome) -> list[str]:
    found = []
    if story.restored and not outcome.restored:
        found.append("the state should have been restored")
    if not story.restored and outcome.head != outcome.written:
        found.append("the state should have been left alone")
    if outcome.held != story.held:
        found.append(f"the state should be {'held' if story.held else 'free'}")
    if len(outcome.alerts) != 1 or len(outcome.texts) != 1:
        return [*found, "there should be one alert on each topic"]
    alert = outcome.alerts[0]
    if alert["verdict"] != story.verdict:
        found.append(f"the verdict should be {story.verdict}")
    if (alert["severity"] != "info") != story.loud:
        found.append(f"the alert should {'be a warning or worse' if story.loud else 'only inform'}")
    if (alert["action"] in ("restored", "repaired"), alert["held"]) != (outcome.restored, outcome.held):
        found.append("the alert should say what the guard did")
    return found
