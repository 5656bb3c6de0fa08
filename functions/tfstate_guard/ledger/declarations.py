"""What someone has said will leave a state. Stored declarations must open in every later release."""

from collections.abc import Iterable
from typing import cast

import msgspec
from msgspec import Struct

from tfstate_guard.ledger.items import DAY, SPARE_DAYS, between, in_days
from tfstate_guard.rules.departure import PlannedAction
from tfstate_guard.state.model import StateObject
from tfstate_guard.stored import FORMAT, parse
from tfstate_guard.table import Item, Table


class PlannedChange(Struct, frozen=True, array_like=True):
    action: str
    address: str
    type: str
    id: str | None  # As `StateObject.shown_id`: never one that could be a secret.


class Declaration(Struct, frozen=True, kw_only=True, tag_field="kind"):
    """As itself, it stands for one that a newer release stored, and that this one can't read."""

    format: int = FORMAT
    id: str
    key: str
    who: str
    start: int
    end: int

    def in_force(self, time: int) -> bool:
        return self.start <= time <= self.end


class DeclaredPlan(Declaration, frozen=True, tag="expect"):
    """A plan, for the version that it was made from. A large one is stored as several."""

    version: str
    lineage: str | None
    objects: list[PlannedChange]
    complete: bool = True  # Set on the last part, so that half a plan never makes a loss certain.


class Allowance(Declaration, frozen=True, tag="allow"):
    """Work by hand."""

    prefix: bool = False
    addresses: tuple[str, ...] = ()  # None stands for any change.


class PlannedChanges:
    """What the plans in force say of each object."""

    def __init__(self, plans: Iterable[DeclaredPlan]) -> None:
        changes = [change for plan in plans for change in plan.objects]
        # Where two plans differ, the one that declares it wins.
        changes.sort(key=lambda change: change.action in ("delete", "forget"))
        self._actions = {(change.address, change.type, change.id): change.action for change in changes}

    def action(self, departed: StateObject) -> PlannedAction | None:
        # A sensitive id is left out, but was not by earlier releases.
        slots = ((departed.address, departed.type, id) for id in (departed.id or departed.arn, None))
        action = next((self._actions[slot] for slot in slots if slot in self._actions), None)
        # An action that only a newer release knows declares nothing, and proves no loss either.
        return cast("PlannedAction | None", action if action in (None, "delete", "forget") else "unsure")


class Declarations:
    def __init__(self, table: Table) -> None:
        self._table = table

    def add(self, declared: DeclaredPlan | Allowance) -> None:
        for_many = isinstance(declared, Allowance) and declared.prefix
        self._table.put(
            {
                "pk": "prefixes" if for_many else f"key#{declared.key}",
                "sk": f"intent#{declared.end}#{declared.id}",
                "intent": msgspec.json.encode(declared).decode(),
                # Kept past its end, since a write that it covers can be judged late.
                "expires": in_days((declared.end - declared.start) // DAY + SPARE_DAYS),
            }
        )

    def of(self, key: str, since: int) -> list[Declaration]:
        """Those that bear on a key, and had not ended by `since`."""
        found = (
            _declaration(item)
            for partition in (f"key#{key}", "prefixes")
            for item in between(self._table, partition, f"intent#{since}", "intent$")
        )
        return [declared for declared in found if key.startswith(declared.key)]


def _declaration(item: Item) -> Declaration:
    stored = parse(item["intent"])
    if stored.get("format") == FORMAT and stored.get("kind") in ("expect", "allow"):
        return cast("Declaration", msgspec.convert(stored, DeclaredPlan | Allowance))
    end = int(item["sk"].split("#")[1])
    return Declaration(id="", key=stored.get("key", ""), who="", start=stored.get("start", 0), end=end)
