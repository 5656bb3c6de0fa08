"""Objects left the state, or may have, and could still exist."""

from collections.abc import Iterable, Iterator

from tfstate_guard.incident import Departed, Incident
from tfstate_guard.problems.now import Now
from tfstate_guard.problems.problem import (
    ACCIDENT,
    COMES_BACK,
    LISTED,
    LONGEST_ADDRESS_LIST,
    MOST_RESTORES,
    Listings,
    Problem,
    Step,
    listed,
    step,
)
from tfstate_guard.problems.whereabouts import TRACKED_AGAIN, whereabouts
from tfstate_guard.rules.change import Change
from tfstate_guard.state.model import Encrypted, State
from tfstate_guard.state.read import read_details
from tfstate_guard.state.values import secrets_differ
from tfstate_guard.text import counted, them

VALUES_BACK = "Its values are back."
_MOST_MARKS_READ = 20
# Each status: the heading of its list, and its name in a tally.
FATES = {
    "alive": ("Removed from the state, though AWS still had them", "still in AWS"),
    "unknown": ("Removed from the state, and the guard could not check whether they exist", "not checked"),
    "state-only": ("Removed from the state, and they existed nowhere else", "only in the state"),
    "kept": ("Removed from the state, and of a kind that a destroy leaves in place", "left in place"),
    "moved": ("Moved to another state", "moved"),
    "declared": ("Removed from the state, as was declared beforehand", "declared"),
    "gone": ("Removed from the state, and gone from AWS", "gone"),
}


class LostObjects(Problem):
    findings, order, fixable = ("orphan",), 20, True

    @classmethod
    def is_in(cls, incident: Incident) -> bool:
        """A corrupt or an encrypted version shows none."""
        return bool(incident.counts.departed) or not (incident.is_explained or incident.findings)

    def summary(self) -> str:
        if self.incident.lost_only_secrets:
            return "Values lost"
        by_verdict = {"lost": "Lost state NOT restored", "corrupt": "Corrupt state NOT restored"}
        return self.headline or by_verdict.get(self.incident.verdict, "")

    def standing(self) -> str:
        incident, counts = self.incident, self.incident.counts
        if incident.action == "restored" or incident.is_explained:
            return ""
        if incident.verdict == "corrupt":
            return "Terraform can't use the state until a good version is back."
        if not counts.departed and incident.verdict == "lost":
            return "The previous version has not been put back."
        if not counts.departed:
            return "The guard can't tell whether the state still tracks all its objects."
        if (left := counts.unexplained - counts.put_back - len(self._duplicated())) <= 0:
            return ""
        return (
            f"The state lacks {counted(left, 'object')} that it had before. If the configuration still has "
            f"{them(left)}, an apply will try to create {them(left)} again."
        )

    def details(self) -> Listings:
        incident, counts = self.incident, self.incident.counts
        places = {(f.address, f.id): " ".join(filter(None, (f.account, f.region))) for f in incident.findings}
        for status, (heading, _) in FATES.items():
            lines = [_line(d, places.get((d.address, d.id))) for d in incident.departed if d.status == status]
            yield listed(heading, lines, counts.of(status))
        if counts.departed > LISTED:  # A short list shows the types by itself.
            yield listed("Their types", [f"{kind}: {tally(n)}" for kind, n in incident.by_type.items()])

    def commands(self) -> Iterable[Step]:
        incident, counts = self.incident, self.incident.counts
        if self.goes_back_whole():
            purpose = f"If it was an accident, go back to the previous version. {COMES_BACK}"
            return [step(purpose, incident.go_back, ACCIDENT)]
        left = counts.unexplained - counts.put_back - len(self._duplicated())
        settled = incident.action == "restored" or incident.verdict in ("destroyed", "moved")
        if (left <= 0 and incident.verdict != "corrupt") or settled or self._sets_duplicates_aside():
            return []
        first, *more = self.put_back()
        which = "the rest" if incident.wrote else "what was removed"
        purpose = f"If it was an accident, put {which} back into the state. {COMES_BACK}"
        if sum(word.startswith("--only") for word in first) > 1:
            purpose += ". Leave out the `--only` of any such object"
        later = (
            step("Then put back the objects that only a later snapshot of that run had", words)
            for words in more
        )
        return [step(purpose, first, ACCIDENT), *later]

    def goes_back_whole(self) -> bool:
        """Not if that would undo what was meant, later work, or what a repair would keep."""
        incident, counts, sign = self.incident, self.incident.counts, self.incident.sign
        keeps_some = counts.declared or ((counts.arrived or counts.moved) and not sign.overwrite)
        done_since = incident.wrote or incident.versions.latest
        is_the_only_way = not (incident.can_be_merged or counts.gone)
        return (sign.whole or sign.certain or is_the_only_way) and not (
            keeps_some or done_since or self._sets_duplicates_aside()
        )

    def _duplicated(self) -> set[str]:
        return {finding.address for finding in self.incident.found("duplicate")}

    def _sets_duplicates_aside(self) -> bool:
        return bool(self._duplicated()) and not self.incident.may_bring_foreign_objects

    def put_back(self) -> Iterator[list[str]]:
        """One command for each version that has some of them."""
        incident, duplicated = self.incident, self._duplicated()
        lost = [d for d in incident.departed if d.status not in ("gone", "moved", "declared")]
        listed_all = len(lost) == incident.counts.unexplained
        free = [d for d in lost if (d.deposed or d.address not in duplicated) and not d.put_back]
        short = listed_all and sum(len(d.address) for d in free) <= LONGEST_ADDRESS_LIST
        versions = dict.fromkeys(d.version for d in free)
        if None in versions or not (listed_all and versions):
            versions = {None: None} | versions
        # An apply makes a lost password anew, at the same address.
        overwrite = ["--overwrite"] if short and all(d.status == "state-only" for d in free) else []
        for version in list(versions)[:MOST_RESTORES]:
            only = [*dict.fromkeys(f"--only={d.address}" for d in free if short and d.version == version)]
            which = only + overwrite if only else ["--missing"]
            yield ["restore", incident.address, f"--version={version or incident.versions.before}", *which]

    def why_over(self, now: Now) -> str | None:
        if self._is_torn_down(now):
            return "The emptied state was then deleted, as after a real destroy."
        if isinstance(now.before.content, Encrypted):
            return "An earlier version is back." if self._is_back(now) else None
        if (objects := whereabouts(now)) is None:
            return None
        # A destroy or a move of everything takes its secrets along.
        taken_along = objects not in ("", TRACKED_AGAIN) and not now.head.objects
        secrets = "" if taken_along else self._why_secrets_are_back(now)
        return None if secrets is None else f"{objects} {secrets}".strip()

    def _is_torn_down(self, now: Now) -> bool:
        if not (self.incident.may_be_a_destroy and now.head.version.deleted):
            return False
        emptied = Change(now.before.content, now.after.content)
        return (
            emptied.emptied and not emptied.out_of_sequence and all(v.deleted for v in now.since_the_loss())
        )

    def _is_back(self, now: Now) -> bool:
        later = now.since_the_loss()
        too_late = {version.id for version in later} | {self.incident.versions.after}
        copied = now.head.content == now.before.content or any(
            v.etag == now.before.version.etag for v in later
        )
        return copied or any(mark.source not in too_late for mark in now.marks_on(later[:_MOST_MARKS_READ]))

    def _why_secrets_are_back(self, now: Now) -> str | None:
        """An apply makes a lost password anew, at the same address."""
        secrets = [found for found in now.removed("state-only") if found.generated_secret]
        if not secrets or (self.incident.verdict not in ("lost", "corrupt") and now.after.by_terraform):
            return ""
        good, state, there = now.before.content, now.head.content, {o.address: o for o in now.head.objects}
        if not (
            isinstance(good, State) and isinstance(state, State) and all(o.address in there for o in secrets)
        ):
            return None
        was, has = read_details(good), read_details(state)
        known = (o for o in secrets if now.source_of(o) is now.before)
        differ = any(secrets_differ(o, was[o.position], has[there[o.address].position]) for o in known)
        return None if differ else VALUES_BACK


def tally(counts: dict[str, int]) -> str:
    return ", ".join(f"{n} {words}" for status, (_, words) in FATES.items() if (n := counts.get(status)))


def _line(departed: Departed, place: str | None) -> str:
    remarks = [
        place and f"in {place}",
        departed.tracked_by and f"tracked by {departed.tracked_by}",
        "put back" if departed.put_back else None,
    ]
    said = ", ".join(filter(None, remarks))
    return "  ".join(filter(None, [departed.label, departed.id, said and f"({said})"]))
