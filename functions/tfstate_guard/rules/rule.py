"""A rule, and what it says of one change."""

from collections.abc import Callable, Iterator
from enum import Flag, auto
from typing import Any, Literal

from msgspec import Struct

from tfstate_guard.rules.change import Change, Evidence
from tfstate_guard.rules.departure import Departure

VerdictName = Literal["ok", "unverified", "corrupt", "destroyed", "moved", "forgotten", "lost", "orphaned"]
Severity = Literal["info", "warning", "critical"]
Write = Literal["restore", "repair"]
SEVERITIES: tuple[Severity, ...] = ("info", "warning", "critical")
LOUD = SEVERITIES[1:]


class Needs(Flag):
    """Kinds of evidence that cost calls."""

    NOTHING = 0
    DECLARATIONS = auto()
    PROBES = auto()
    LOCKS = auto()
    OTHER_STATES = auto()
    ALL = DECLARATIONS | PROBES | LOCKS | OTHER_STATES


class Rule(Struct, frozen=True):
    name: str  # Public: alerts carry it.
    when: str
    strength: int = 0  # Of several signs, the strongest gives the alert its name and its reason.
    needs: Needs = Needs.ALL  # What could overturn it, or belongs in its alert.
    # AWS shows deleted things for a while. "under lock" keeps a new run out during the wait.
    recheck: Literal["first", "under lock"] | None = None
    whole: bool = False  # It speaks against the whole version, and not only for some objects.
    overwrite: bool = False  # No run made that version from the previous one, so nothing in it is new work.
    never_meant: bool = False  # Nobody forgets objects this way.
    outweighs_probes: bool = False  # It counts even if most of what was removed is gone or moved.
    certain: bool = False  # What no plan foresaw is lost, even if no probe shows it alive.
    unsure: bool = False  # It rests on what could not be checked.

    def is_a_guess(self, *, alive: int, unchecked: int) -> bool:
        """Whether a real destroy would look the same."""
        return (self.unsure or self.certain) and bool(unchecked) and not alive


class Sign(Struct, frozen=True):
    reason: str
    objects: list[Departure] = []  # Those that it speaks for, which go back.
    verdict: VerdictName = "lost"
    severity: Severity | None = "critical"  # None: no alert.
    hold: bool = True


Answer = tuple[Rule, Sign]
Signs = Iterator[Sign]
Test = Callable[[Change, Evidence], Signs]

RULES: dict[str, Rule] = {}
OF_ACCIDENT: dict[Rule, Test] = {}


def rule(name: str, when: str, **traits: Any) -> Rule:
    return RULES.setdefault(name, Rule(name, " ".join(when.split()), **traits))


def sign_of_accident(name: str, **traits: Any) -> Callable[[Test], Test]:
    """For a function in `signs/`. Its docstring is its row in docs/how-it-decides.md."""
    return lambda test: OF_ACCIDENT.setdefault(rule(name, test.__doc__ or "", **traits), test)


def only_says(verdict: VerdictName, severity: Severity | None, reason: str) -> Sign:
    """It puts nothing back, and holds nothing."""
    return Sign(reason, [], verdict, severity, hold=False)
