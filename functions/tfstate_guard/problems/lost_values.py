"""A secret was emptied, the outputs vanished, or values went back to earlier ones."""

from tfstate_guard.incident import VALUE_KINDS
from tfstate_guard.problems.lost_objects import VALUES_BACK, LostObjects
from tfstate_guard.problems.now import Now
from tfstate_guard.problems.problem import (
    ACCIDENT,
    MOST_RESTORES,
    Listings,
    Problem,
    Steps,
    listed,
    only_flags,
    step,
)
from tfstate_guard.state.model import State
from tfstate_guard.state.values import LostValue, still_lost
from tfstate_guard.text import value_line


class LostValues(Problem):
    findings, order, fixable = VALUE_KINDS, 60, True

    @property
    def unsure(self) -> bool:  # type: ignore[override]
        """Unless they match an earlier version, two runs may have raced, and the new values be right."""
        incident = self.incident
        return self._is_all and bool(incident.found("reverted")) and not incident.versions.matches

    @property
    def _is_all(self) -> bool:
        return self.incident.verdict == "lost" and not self.incident.counts.departed

    def summary(self) -> str:
        return "Values lost" if self._is_all or self.incident.is_explained else ""

    def standing(self) -> str:
        return "The earlier values are not in the state, but the previous version still has them."

    def details(self) -> Listings:
        yield listed("Lost values", [value_line(f.kind, f.address, f.path) for f in self.found])

    def commands(self) -> Steps:
        incident = self.incident
        if LostObjects(incident).goes_back_whole():
            return
        purpose = "If the earlier values are the right ones, put them back"
        lines = only_flags(dict.fromkeys(finding.address for finding in self.found))
        if len(lines) > 1 and not (
            incident.counts.arrived or incident.counts.departed or incident.versions.latest
        ):
            yield step(purpose, incident.go_back, ACCIDENT)
            return
        overwrite = ["--overwrite"] if incident.found("emptied", "reverted") else []
        for number, only in enumerate(lines[:MOST_RESTORES]):
            yield step(
                "Then put these back too" if number else purpose,
                [*incident.go_back, *only, *overwrite],
                ACCIDENT,
            )

    def why_over(self, now: Now) -> str | None:
        good, state = now.before.content, now.head.content
        if not (isinstance(good, State) and isinstance(state, State)):
            return None
        lost = [LostValue(f.kind, f.address, f.path) for f in self.found]  # type: ignore[arg-type]
        return None if still_lost(lost, good, now.after.content, state) else VALUES_BACK
