"""Other objects have taken the addresses of lost ones."""

from tfstate_guard.problems.now import Now
from tfstate_guard.problems.problem import (
    ACCIDENT,
    COMES_BACK,
    Listings,
    Problem,
    Steps,
    listed,
    only_flags,
    step,
)
from tfstate_guard.text import counted


class Duplicates(Problem):
    findings, order, before_release = ("duplicate",), 10, True
    fixable = True

    def summary(self) -> str:
        return "Duplicates built" if self.incident.is_rebuild else ""

    def standing(self) -> str:
        doubled = (
            f"For {counted(len(self.found), 'object')}, the state tracks a duplicate and not the original."
        )
        choice = (
            "Decide which set has your data. `fix` keeps the originals, and `restore --originals` the others."
        )
        return doubled if self.incident.may_bring_foreign_objects else f"{doubled} {choice}"

    def details(self) -> Listings:
        lines = [f"{f.address}  {f.id or '?'} -> {f.duplicate_id or '?'}" for f in self.found]
        yield listed("Addresses that a duplicate took, each as original -> duplicate", lines)

    def commands(self) -> Steps:
        if self.incident.may_bring_foreign_objects:
            return
        both = [*self.incident.go_back, *self._which()]
        purpose = (
            "To keep the originals, track them again and move the duplicates to a state file of their own, "
            f"from which you can destroy them. {COMES_BACK}"
        )
        yield step(purpose, [*both, "--duplicates=duplicates/terraform.tfstate"], ACCIDENT)
        purpose = "To keep the new objects instead, write the originals to a state file of their own"
        yield step(purpose, [*both, "--originals=originals/terraform.tfstate"], ACCIDENT)

    def _which(self) -> list[str]:
        """After a partial loss, `--missing` can't tell an unchecked original from one that was replaced."""
        incident, taken = self.incident, {finding.address for finding in self.found}
        all_lost = incident.is_rebuild or (incident.sign.whole and not incident.is_stale_copy)
        unchecked = any(d.address in taken and d.status != "alive" for d in incident.departed)
        named = dict.fromkeys(finding.address for finding in incident.found("duplicate", "orphan"))
        only, *more = only_flags(named)
        in_before = not any(d.version for d in incident.departed if d.address in named)
        return only if unchecked and in_before and not (all_lost or more) else ["--missing"]

    def why_over(self, now: Now) -> str:
        return ""  # The originals are lost objects, whose problem it is.
