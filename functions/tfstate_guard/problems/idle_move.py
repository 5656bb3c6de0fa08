"""The objects moved to a state that has long been idle, and may be only the leftover of a migration."""

from tfstate_guard.incident import Incident
from tfstate_guard.problems.now import Now
from tfstate_guard.problems.problem import ACCIDENT, COMES_BACK, Problem, Steps, step
from tfstate_guard.problems.whereabouts import TRACKED_AGAIN
from tfstate_guard.state.diff import lacking


class MoveToIdleState(Problem):
    order = 30

    @classmethod
    def is_in(cls, incident: Incident) -> bool:
        return incident.verdict == "moved" and incident.severity != "info"

    def standing(self) -> str:
        return "Only the other state tracks those objects."

    def commands(self) -> Steps:
        if not (self.incident.counts.arrived or self.incident.counts.gone):
            purpose = (
                f"If nobody uses the other state any more, go back to the previous version. {COMES_BACK}"
            )
            yield step(purpose, self.incident.go_back, ACCIDENT)

    def why_over(self, now: Now) -> str | None:
        if self.incident.findings:  # They are why it is a warning.
            return ""
        heads = map(now.bucket.head, self.incident.other_keys(moved=True))
        if all(head and head.time > now.time for head in heads):
            return "The other state is in use."
        return None if lacking(now.removed("moved"), now.before.content, now.head.content) else TRACKED_AGAIN
