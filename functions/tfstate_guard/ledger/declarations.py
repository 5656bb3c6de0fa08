"""What someone has said will leave a state. Stored intents must open in every later release."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from tfstate_guard.state.model import StateObject

# "unsure": the plan found it deleted, or may change its id. That is neither declared nor surely a loss.
PlannedAction = Literal["delete", "forget", "unsure"]


class PlannedChange(Struct, frozen=True, array_like=True):
    fate: PlannedAction
    address: str
    type: str
    id: str | None  # As `StateObject.shown_id`: never that of a state-only object.


class Intent(Struct, frozen=True, kw_only=True, tag_field="kind"):
    format: int = 1
    id: str
    key: str
    who: str
    start: int
    end: int

    def in_force(self, time: int) -> bool:
        return self.start <= time <= self.end


class DeclaredPlan(Intent, frozen=True, tag="expect"):
    """A plan, for the version that it was made from. A large one is stored as several."""

    version: str
    lineage: str | None
    objects: list[PlannedChange]
    complete: bool = True  # Set on the last part, so that half a plan never makes a loss certain.


class Allowance(Intent, frozen=True, tag="allow"):
    """Work by hand."""

    prefix: bool = False
    addresses: tuple[str, ...] = ()  # None stands for any change.

    def covers(self, address: str) -> bool:
        """As in Terraform's commands, a module or a resource stands for all its instances."""
        return any(
            address == given or address.startswith((f"{given}.", f"{given}[")) for given in self.addresses
        )


class PlannedChanges:
    """What the plans in force say of each object."""

    def __init__(self, expectations: Iterable[DeclaredPlan]) -> None:
        foreseen = [each for expectation in expectations for each in expectation.objects]
        # Where two plans differ, the one that declares it wins.
        foreseen.sort(key=lambda each: each.fate != "unsure")
        self._fates = {(each.address, each.type, each.id): each.fate for each in foreseen}

    def fate(self, departed: StateObject) -> PlannedAction | None:
        return self._fates.get((departed.address, departed.type, departed.shown_id))
