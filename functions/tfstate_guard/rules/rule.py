"""What one row of the table of rules holds."""

from collections.abc import Callable
from enum import Flag, auto
from typing import Literal

from msgspec import Struct

from tfstate_guard.rules.change import Change, Evidence
from tfstate_guard.rules.departure import Departure

VerdictName = Literal["ok", "unverified", "corrupt", "destroyed", "moved", "forgotten", "lost", "orphaned"]
Severity = Literal["info", "warning", "critical"]
Write = Literal["restore", "repair"]
Test = Callable[[Change, Evidence], object]
Reason = str | Callable[[Change, Evidence], str]


class Needs(Flag):
    """Kinds of evidence that cost calls."""

    NOTHING = 0
    DECLARATIONS = auto()
    PROBES = auto()
    LOCKS = auto()
    OTHER_STATES = auto()
    ALL = DECLARATIONS | PROBES | LOCKS | OTHER_STATES


class Outcome(Struct, frozen=True):
    """In a variant, what is left out stays as it is."""

    verdict: VerdictName | None = None
    severity: Severity | None = None  # None: no alert.
    write: Write | None = None
    hold: bool = False


class Variant(Struct, frozen=True):
    """What differs within a rule. Every variant that fits applies, in order."""

    when: str
    fits: Test
    then: Outcome
    reason: Reason | None = None


class Rule(Struct, frozen=True):
    name: str  # Public: alerts carry it.
    when: str
    fits: Test
    then: Outcome
    reason: Reason | None = None  # None: `fits` gives it.
    variants: tuple[Variant, ...] = ()
    needs: Needs = Needs.ALL  # What could overturn it, or belongs in its alert.
    # AWS shows deleted things for a while. "under lock" keeps a new run out during the wait.
    recheck: Literal["first", "under lock"] | None = None
    puts_back: Callable[[Change, Evidence], list[Departure]] = lambda c, e: c.unexplained  # In a repair.
    never_meant: bool = False  # Nobody forgets objects this way.
    certain: bool = False  # What no plan foresaw is lost, even if no probe shows it alive.
    unsure: bool = False  # It rests on what could not be checked.

    @property
    def can_repair(self) -> bool:
        return "repair" in (self.then.write, *(variant.then.write for variant in self.variants))
