"""The run destroyed objects that another state still tracks."""

from collections import Counter

from tfstate_guard.evidence.sources import Sources
from tfstate_guard.incident import Incident
from tfstate_guard.problems.now import Now
from tfstate_guard.problems.problem import Problem
from tfstate_guard.rules.assessment import Assessment
from tfstate_guard.text import counted, some_of


class SharedDestroy(Problem):
    order, headline = 40, "Destroyed, but still tracked"

    @classmethod
    def notice(cls, found: Assessment, sources: Sources) -> Assessment:
        if not (keys := Counter(d.still_tracked_by for d in found.change.departed if d.still_tracked_by)):
            return found
        return found.with_warning(
            f"The run destroyed {counted(keys.total(), 'object')} that {some_of(sorted(keys))} also tracked."
        )

    @classmethod
    def is_in(cls, incident: Incident) -> bool:
        return bool(incident.other_keys(moved=False))

    def standing(self) -> str:
        keys = some_of(self.incident.other_keys(moved=False))
        return f"The next `terraform plan` for {keys} will find those objects gone, and offer to create them."

    def why_over(self, now: Now) -> str | None:
        """Any run there finds the objects gone."""
        heads = map(now.bucket.head, self.incident.other_keys(moved=False))
        waiting = any(head and head.time <= now.time for head in heads)
        return None if waiting else "The other state has been written since."
