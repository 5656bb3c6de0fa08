"""What every kind of problem answers: what happened, what to run, and whether it is over."""

from collections.abc import Iterable, Iterator
from typing import ClassVar, NamedTuple

from tfstate_guard.evidence.sources import Sources
from tfstate_guard.incident import Incident
from tfstate_guard.problems.now import Now
from tfstate_guard.rules.assessment import Assessment
from tfstate_guard.text import command_line, in_parts, naturally

ACCIDENT, MEANT = "accident", "meant"
DESTROYS = (
    "Take care: if an object that {} back is no longer in the configuration, the next apply DESTROYS it"
)
COMES_BACK = DESTROYS.format("comes")
LONGEST_ADDRESS_LIST, MOST_RESTORES, LISTED = 2000, 3, 25


class Step(NamedTuple):
    purpose: str
    command: str
    way: str | None = None  # It is for an ACCIDENT, or for a change that was MEANT.


class Listing(NamedTuple):
    heading: str
    lines: list[str]
    total: int  # More than the lines, if the incident had no room for all.

    @property
    def title(self) -> str:
        return f"{self.heading} ({self.total})"


Steps = Iterator[Step]
Listings = Iterable[Listing]
KINDS: list[type["Problem"]] = []


class Problem:
    rules: ClassVar[tuple[str, ...]] = ()  # An incident of one of these has this problem, and no other.
    findings: ClassVar[tuple[str, ...]] = ()  # Any other incident has it if it has such a finding.
    order = 100  # In an alert. The dearest to check come first, and are checked last.
    headline = ""
    dated = "The change was made at"  # What the incident's time is the time of.
    own_advice = False  # Its alert has no command to see the change, or to take back what the guard did.
    fixable = False  # `fix` puts it right.
    brings_back = False  # The write brought objects that an apply could destroy.
    in_a_version = True  # Some version of the key has its objects.
    before_release = False  # Its commands come before the one that ends a hold.
    unsure = False  # A person should look at the change before running any of them.
    all_imports = "audit"  # The command that gives every import block.

    def __init_subclass__(cls) -> None:
        KINDS.append(cls)
        KINDS.sort(key=lambda kind: kind.order)

    def __init__(self, incident: Incident) -> None:
        self.incident, self.found = incident, incident.found(*self.findings)

    @classmethod
    def notice(cls, found: Assessment, sources: Sources) -> Assessment:
        """Asked of each write, so it must cost an ordinary one no call. It answers by `with_warning`."""
        return found

    @classmethod
    def is_in(cls, incident: Incident) -> bool:
        return bool(incident.found(*cls.findings))

    def summary(self) -> str:
        """The first that isn't empty heads the alert. Beside a loss, the loss does."""
        return self.headline if self.rules or self.incident.is_explained else ""

    def standing(self) -> str:
        """How it has left things, for as long as nobody writes the state."""
        return ""

    def details(self) -> Listings:
        return ()

    def commands(self) -> Iterable[Step]:
        """The best first."""
        return ()

    def why_over(self, now: Now) -> str | None:
        """None while some of it remains, and empty if there never was anything to put right."""
        raise NotImplementedError


def problems_in(incident: Incident) -> list[Problem]:
    by_rule = [kind for kind in KINDS if incident.rule in kind.rules]
    return [kind(incident) for kind in by_rule or (k for k in KINDS if not k.rules and k.is_in(incident))]


def is_fixable(incident: Incident) -> bool:
    """Whether `fix` has anything to do about it."""
    return not (incident.corrects or incident.by_hand) and any(p.fixable for p in problems_in(incident))


def brings_back(incident: Incident) -> bool:
    return any(problem.brings_back for problem in problems_in(incident))


def main_problem(incident: Incident) -> Problem:
    return next(iter(problems_in(incident)), Problem(incident))


def step(purpose: str, words: Iterable[str], way: str | None = None) -> Step:
    return Step(purpose, command_line(*words), way)


def only_flags(addresses: Iterable[str]) -> list[list[str]]:
    """As many commands' flags as it takes."""
    return in_parts((f"--only={address}" for address in addresses), LONGEST_ADDRESS_LIST, len)


def listed(heading: str, lines: list[str], total: int = 0) -> Listing:
    return Listing(heading, sorted(lines, key=naturally), total or len(lines))
