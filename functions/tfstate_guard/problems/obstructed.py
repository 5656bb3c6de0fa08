"""A denial keeps the guard from a part of its work."""

import time

from tfstate_guard.incident import alert_id
from tfstate_guard.problems.faults import PUT_RIGHT, Notice
from tfstate_guard.problems.now import Now
from tfstate_guard.problems.problem import Steps, step

# Each sweep meets an obstacle again, or queues a check that does. That can be delayed, and a sweep can fail.
GONE_AFTER_SECONDS = 3600


class Obstructed(Notice):
    rules, headline = ("obstructed",), "The guard is obstructed"
    reason = (
        "AWS denies the guard a part of its work, so a loss could go unseen. The guard goes on "
        "with the rest, "
        "and tries again every 15 minutes. Its log names any keys that this affects."
    )

    @staticmethod
    def note_on(obstacle: str) -> str:
        """The name of the note that says when the guard last met it."""
        return f"obstructed-{alert_id(obstacle)}"

    def why_over(self, now: Now) -> str | None:
        met = [now.time, *(now.ledger.notes.number(self.note_on(each)) for each in self.incident.notes)]
        return PUT_RIGHT if max(met) < time.time() - GONE_AFTER_SECONDS else None


class ObstructedDelete(Notice):
    rules, headline = ("obstructed-delete",), "Deleted state NOT restored"
    reason = (
        "This state was deleted, and AWS denies the guard a call that it needs to restore it. The guard "
        "tries again every 15 minutes."
    )

    def standing(self) -> str:
        return "Until the state is back, don't apply: that would build everything a second time."

    def commands(self) -> Steps:
        restore = ["restore", self.incident.address, "--last-good"]
        yield step("If it was an accident, restore it with your own credentials", restore)

    def why_over(self, now: Now) -> str | None:
        cursor = now.ledger.keys.record(self.incident.key).cursor
        return (
            "The guard has judged it since."
            if cursor and cursor.id != self.incident.versions.before
            else None
        )
