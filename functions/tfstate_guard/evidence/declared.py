"""Which of a key's intents bear on one run."""

from itertools import dropwhile, pairwise

from tfstate_guard.backend.lock_history import LockHistory
from tfstate_guard.backend.versions import Version
from tfstate_guard.evidence.runs import Run
from tfstate_guard.ledger.declarations import Allowance, DeclaredPlan, PlannedAction, PlannedChanges
from tfstate_guard.ledger.keys import KeyReader
from tfstate_guard.rules.change import Change
from tfstate_guard.state.model import State, StateObject


class Declarations:
    def __init__(self, view: KeyReader, locks: LockHistory, run: Run) -> None:
        intents, old = view.intents(locks.since), run.before.content
        self._allowances = [i for i in intents if isinstance(i, Allowance) and i.in_force(run.first.time)]
        # A plan explains only what Terraform could have done with it.
        in_succession = isinstance(old, State) and not Change(old, run.after.content).broken_succession
        lineage = old.lineage if isinstance(old, State) else None
        plans = [i for i in intents if isinstance(i, DeclaredPlan) and in_succession and i.lineage == lineage]
        origins, began = _origins(view, locks, run) if plans else (set(), run.first)
        plans = [plan for plan in plans if plan.start <= run.first.time and began.time <= plan.end]
        self._foresight = PlannedChanges(plans)
        self.allowed = any(not allowance.addresses for allowance in self._allowances)
        # Only the run that starts from the plan's own version is held to it. Later work was never declared.
        self.plan = next((plan for plan in plans if plan.complete and plan.version in origins), None)

    def fate(self, departed: StateObject) -> PlannedAction | None:
        if any(allowance.covers(departed.address) for allowance in self._allowances):
            return "forget"
        return self._foresight.fate(departed)


def _origins(view: KeyReader, locks: LockHistory, run: Run) -> tuple[set[str], Version]:
    """The versions that Terraform may have started from, and its first snapshot, which may lose nothing."""
    origins, began = {run.before.version.id}, run.first
    # Of two locks, the earlier may be another run's. Only the later one surely isn't.
    if lock := next(iter(locks.covering(began)), None):
        versions = dropwhile(lambda version: version.id not in origins, view.bucket.versions(view.key))
        for version, predecessor in pairwise(versions):
            if version.time < locks.since or locks.covering(version) != [lock]:
                break
            origins.add(predecessor.id)
            began = version
    return origins, began
