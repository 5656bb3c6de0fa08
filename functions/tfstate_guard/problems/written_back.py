"""A run with no lock had read a restore, and wrote its objects back after the restore was undone."""

from tfstate_guard.evidence.declared import with_declarations
from tfstate_guard.evidence.earlier import written_back
from tfstate_guard.evidence.sources import Sources
from tfstate_guard.problems.now import Now
from tfstate_guard.problems.problem import Listings, Problem, listed
from tfstate_guard.rules.assessment import Assessment, Concern
from tfstate_guard.text import counted


class WrittenBack(Problem):
    findings, order, headline = ("written-back",), 25, "Objects written back"
    fixable = brings_back = True

    @classmethod
    def notice(cls, found: Assessment, sources: Sources) -> Assessment:
        reader, after = sources.reader, found.after
        if found.before.version.id != reader.record.last_undo or found.verdict.write == "restore":
            return found
        if not (objects := written_back(reader.bucket, reader.key, found.before, after)):
            return found
        # Any other lock is that of a `state push` or a migration.
        by_a_run = all(
            lock.operation.startswith("OperationType") for lock in sources.locks.covering(after.version)
        )
        if not by_a_run or with_declarations(found, sources).evidence.allowed:
            return found
        sentence = (
            "A restore had been undone, and then a run that had begun earlier wrote back "
            f"{counted(len(objects), 'object')} of that restore."
        )
        return found.with_warning(sentence, (Concern(*cls.findings, o.address) for o in objects), hold=True)

    def standing(self) -> str:
        return "An apply would DESTROY each of those objects that is no longer in the configuration."

    def details(self) -> Listings:
        yield listed("Written back into the state", [finding.address for finding in self.found])

    def why_over(self, now: Now) -> str | None:
        return "The hold has ended." if self.incident.held else ""
