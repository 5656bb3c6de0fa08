"""What someone has said will leave a state. Stored declarations must open in every later release."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import cast

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tfstate_guard.json_data import BAD_JSON, json_text
from tfstate_guard.ledger.items import SPARE_DAYS, between, in_days
from tfstate_guard.ledger.journals import Journal, Journals
from tfstate_guard.rules.departure import PlannedAction
from tfstate_guard.settings import DAY, PIPELINE_PARTITIONS
from tfstate_guard.state.model import StateObject
from tfstate_guard.table import Item, Table

UPDATE = "update"  # It can change an id, but never leaves the address vacant.
_PREFIXES = "prefixes"
_AFTER_A_DEATH_SECONDS = 3600  # Terraform can outlive the command that ran it.


class PlannedChange(Struct, frozen=True, array_like=True):
    action: str
    address: str
    type: str
    id: str | None  # As `StateObject.shown_id`: never one that could be a secret.


class Declaration(Struct, frozen=True, kw_only=True, tag_field="kind"):
    format: int = 1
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
    # Of the apply, while that runs. It then stores the plan again, without the deletes that it didn't finish.
    journal: str | None = None
    # For an encrypted state, in the place of `objects`: how many it removes, and how many it leaves.
    counts: tuple[int, int] | None = None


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

    def action(self, departed: StateObject, *, vacant: bool) -> PlannedAction | None:
        # A sensitive id is left out, but was not by earlier releases.
        slots = ((departed.address, departed.type, id) for id in (departed.id or departed.arn, None))
        action = next((self._actions[slot] for slot in slots if slot in self._actions), None)
        if action == UPDATE:
            return None if vacant else "unsure"
        return cast("PlannedAction | None", action)


class Declarations:
    def __init__(self, table: Table, journals: Journals) -> None:
        self._table, self._journals = table, journals

    def add(self, declared: DeclaredPlan | Allowance, *, ended: int | None = None) -> None:
        """With `ended`, it takes the place of the one that has its id."""
        partition = f"key#{declared.key}"
        if isinstance(declared, Allowance) and declared.prefix:
            partition = _PREFIXES
        elif isinstance(declared, DeclaredPlan):
            partition = PIPELINE_PARTITIONS + declared.key
        self._table.put(
            {
                "pk": partition,
                "sk": f"intent#{declared.end}#{declared.id}",
                "intent": json_text(replace(declared, end=ended or declared.end)),
                # Kept past its end, since a write that it covers can be judged late.
                "expires": in_days((declared.end - declared.start) // DAY + SPARE_DAYS),
            }
        )

    def of(self, key: str, since: int) -> list[Declaration]:
        """Those that bear on a key, and had not ended by `since`."""

        def read() -> list[Declaration]:
            stored = self._stored([*self._partitions(key), _PREFIXES], since)
            return [declared for _, declared in stored if key.startswith(declared.key)]

        found = read()
        ids = dict.fromkeys(each.journal for each in found if isinstance(each, DeclaredPlan) and each.journal)
        journals = {id: self._journals.get(key, id) for id in ids}
        # A run stores its plan for good before it ends its journal, and both may have come since.
        if any(journal and journal.outcome for journal in journals.values()):
            found = read()
        return [_as_it_stands(declared, journals) for declared in found]

    def withdraw(self, key: str, now: int, *, prefix: bool, dry_run: bool) -> list[Declaration]:
        """Ends those that were made for just this key or prefix, and returns them."""
        stored = self._stored([_PREFIXES] if prefix else self._partitions(key), now + 1)
        due = [(item, declared) for item, declared in stored if declared.key == key]
        for item, declared in () if dry_run else due:
            self._table.put(item | {"intent": json_text(replace(declared, end=now))})
        return [declared for _, declared in due]

    def _partitions(self, key: str) -> list[str]:
        return [f"key#{key}", PIPELINE_PARTITIONS + key]

    def _stored(self, partitions: list[str], since: int) -> Iterator[tuple[Item, Declaration]]:
        for partition in partitions:
            for item in between(self._table, partition, f"intent#{since}", "intent$"):
                with suppress(*BAD_JSON, TypeError):  # A damaged one declares nothing.
                    declared = msgspec.json.decode(item.get("intent", ""), type=DeclaredPlan | Allowance)
                    if declared.end >= since:  # It can end before its sort key says.
                        yield item, declared


def _as_it_stands(declared: Declaration, journals: dict[str, Journal | None]) -> Declaration:
    """A dead run can't say what it finished. So all that it planned passes, and proves no loss."""
    if not (isinstance(declared, DeclaredPlan) and declared.journal and declared.journal in journals):
        return declared
    journal = journals[declared.journal]
    if journal and journal.is_running(time.time()):
        return declared
    end = (journal.heartbeat if journal else declared.start) + _AFTER_A_DEATH_SECONDS
    return replace(declared, journal=None, complete=False, end=min(declared.end, end))
