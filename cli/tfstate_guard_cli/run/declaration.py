"""An apply's plan beside its state, and the declaration that follows the apply from its start to its end."""

import uuid
from typing import NamedTuple

from msgspec.structs import replace

from tfstate_guard.errors import UserError
from tfstate_guard.ledger.declarations import Declarations, DeclaredPlan, PlannedChange
from tfstate_guard.state.model import Absent, Content, State
from tfstate_guard_cli.common.plans.matching import Mismatch, Outlook, foresee
from tfstate_guard_cli.common.plans.plan_file import Plan, parse_plan
from tfstate_guard_cli.common.plans.planned import PlanView, view_of
from tfstate_guard_cli.common.terminal import warn
from tfstate_guard_cli.common.terms import in_parts


class Reading(NamedTuple):
    plan: Plan
    view: PlanView
    outlook: Outlook | None  # None too if there is no state, or it is encrypted.
    fits: bool


def read_beside(state: Content, shown: bytes | None, *, refreshed: bool) -> Reading:
    if shown is None:
        raise UserError("`show -json` failed on the plan.")
    plan = parse_plan(shown)
    view, outlook = view_of(plan), None
    try:
        if isinstance(state, Absent) and not all(planned.imported for planned in view.objects):
            raise Mismatch("the plan starts from objects, and there is no state")
        outlook = foresee(view, state) if isinstance(state, State) else None
    except Mismatch as mismatch:
        warn(f"The plan is not declared. It doesn't fit the state: {mismatch}.")
        return Reading(plan, view, None, fits=False)
    if outlook and not refreshed:  # Then nothing explains an object that a destroy's plan lacks.
        lacking = set(outlook.vanished)
        outlook.fates = [(fate, found) for fate, found in outlook.fates if found not in lacking]
    return Reading(plan, view, outlook, fits=True)


class Declaration:
    """While it names its journal, the guard waits for the rest."""

    def __init__(self, declarations: Declarations, blank: DeclaredPlan, sealed: int | None = None) -> None:
        """`sealed` is the number of objects in a state that is encrypted. Only counts are then stored."""
        self._sealed = sealed
        self._declarations, self._blank, self._parts = declarations, blank, list[DeclaredPlan]()

    def begin(self) -> None:
        """Until then it stores nothing."""
        self._parts.append(self._blank)
        self.update([])

    def update(self, changes: list[PlannedChange]) -> None:
        self._store(changes, None, complete=False)

    def end(self, changes: list[PlannedChange] | None, time: int) -> None:
        """With None it explains nothing, and makes no loss certain either."""
        self._store(changes or [], time, complete=changes is not None)

    def _store(self, changes: list[PlannedChange], ended: int | None, *, complete: bool) -> None:
        if not self._parts:
            return
        if self._sealed is not None:
            removes = sum(change.action in ("delete", "forget") for change in changes)
            self._parts, changes = (
                [replace(self._parts[0], counts=(removes, max(self._sealed - removes, 0)))],
                [],
            )
        contents = in_parts(changes)
        self._parts[:0] = (replace(self._parts[0], id=uuid.uuid4().hex) for _ in contents[len(self._parts) :])
        for part in self._parts:
            now = replace(
                part, objects=contents.pop() if contents else [], journal=None if ended else part.journal
            )
            self._declarations.add(replace(now, complete=complete and part is self._parts[-1]), ended=ended)
