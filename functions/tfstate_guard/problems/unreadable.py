"""The guard can't see into a version, so all that the previous one tracked may be lost."""

from tfstate_guard.incident import Incident
from tfstate_guard.problems.lost_objects import LostObjects


class Unreadable(LostObjects):
    rules, fixable = ("unreadable",), False

    @classmethod
    def is_denial(cls, incident: Incident) -> bool:
        """Whether all that it says is that a policy or a KMS key keeps the guard from a new version."""
        return incident.rule in cls.rules and "the new version: GetObject was denied" in incident.reason
