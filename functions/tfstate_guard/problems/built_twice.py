"""A new state has built again what another one tracks, as when a computed key changes."""

from contextlib import suppress
from itertools import islice, takewhile

from tfstate_guard.evidence.earlier import just_begun
from tfstate_guard.evidence.other_states import Search, Unfinished
from tfstate_guard.evidence.sources import Sources
from tfstate_guard.probes.twins import named_in, twins
from tfstate_guard.problems.now import Now
from tfstate_guard.problems.problem import ACCIDENT, Listings, Problem, Steps, listed, step
from tfstate_guard.rules.assessment import Assessment, Concern
from tfstate_guard.state.model import Absent, State
from tfstate_guard.state.snapshot import Snapshot
from tfstate_guard.text import counted

_SECONDS, _MOST_READ, _FEWEST = 5, 50, 2


class BuiltTwice(Problem):
    findings, order, headline = ("twin",), 45, "Stack built twice"

    @classmethod
    def notice(cls, found: Assessment, sources: Sources) -> Assessment:
        before, after, reader = found.before, found.after, sources.reader
        is_new = isinstance(before.content, Absent) or just_begun(before, after.lineage)
        if found.evidence.by_guard or not (is_new and any(o.type.startswith("aws_") for o in after.objects)):
            return found
        if not isinstance(state := _end_of_run(after, sources).content, State) or not (
            named := named_in(state)
        ):
            return found
        search = Search(reader.key, named, None, after.version.time, _SECONDS, trusting=True, by_address=True)
        with suppress(Unfinished):
            for other in islice(sources.other_states.with_addresses(search), _MOST_READ):
                if other.lineage == state.lineage:
                    continue
                pairs = twins(reader.bucket.read(other.key, other.head).content, state)
                # Of the two, the later one is the copy.
                if len(pairs) >= _FEWEST and reader.bucket.version_at(other.key, after.version.time):
                    return found.with_warning(
                        f"An apply on this new state built copies of {counted(len(pairs), 'object')} that "
                        f"{other.key} tracks. They have the same addresses, names, account and region. "
                        "Check whether the backend's `key` was meant to change.",
                        (Concern("twin", was.address, None, was, other.key) for was, _ in pairs),
                    )
        return found

    def summary(self) -> str:
        return self.headline

    def standing(self) -> str:
        return "Both sets of objects exist, and each state tracks its own."

    def details(self) -> Listings:
        lines = [f"{f.address}  {f.id or ''}".rstrip() for f in self.found]
        yield listed(f"The originals, which {self.found[0].tracked_by} tracks", lines)

    def commands(self) -> Steps:
        original = f"s3://{self.incident.bucket}/{self.found[0].tracked_by}"
        purpose = (
            "If the key changed by mistake, compare the two states. Remove any object that both track from "
            "the new one, with `terraform state rm`. Then destroy the new stack, and set the key back"
        )
        yield step(purpose, ["diff", original, self.incident.address], ACCIDENT)

    def why_over(self, now: Now) -> str | None:
        other, state = now.bucket.current(str(self.found[0].tracked_by)), now.head
        if other.opaque or state.opaque:
            return None
        addresses, ids = {f.address for f in self.found}, {o.address: o.id for o in state.objects}
        doubled = (o.address in addresses and ids.get(o.address, o.id) != o.id for o in other.objects)
        return None if any(doubled) else "Only one of the two states still has these objects."


def _end_of_run(first: Snapshot, sources: Sources) -> Snapshot:
    """A first apply saves a snapshot every 20 seconds, and the first may have little in it."""
    reader, covering = sources.reader, sources.locks.covering
    later = list(takewhile(lambda version: version != first.version, reader.versions()))
    same_run = (v for v in later if not v.deleted and set(covering(v)) & set(covering(first.version)))
    return reader.read(last) if (last := next(same_run, None)) else first
