"""An apply created objects, and then died or could not upload its state."""

from collections.abc import Iterator

from msgspec.structs import replace

from tfstate_guard.incident import Departed
from tfstate_guard.probes.imports import import_id
from tfstate_guard.problems.now import Now
from tfstate_guard.problems.problem import Listings, Problem, Steps, listed, step
from tfstate_guard.problems.whereabouts import tracked_elsewhere
from tfstate_guard.state.diff import diff
from tfstate_guard.state.import_blocks import ImportBlocks
from tfstate_guard.state.model import Details, State, StateObject
from tfstate_guard.state.read import read_details
from tfstate_guard.state.snapshot import NOTHING, Snapshot

_MOST_MARKS_READ = 10


class Unsaved(Problem):
    rules, headline, own_advice = ("unsaved",), "Created but not saved", True
    all_imports, dated = "show --out", "The apply was last heard from at"
    fixable, in_a_version = True, False

    def standing(self) -> str:
        return "The state lacks what that apply did, so another apply would do it a second time."

    def details(self) -> Listings:
        incident = self.incident
        lines = [(d.status == "unknown", f"{d.address}  {d.id or ''}".rstrip()) for d in incident.departed]
        created, begun = ([line for is_begun, line in lines if is_begun == each] for each in (False, True))
        yield listed(
            "Created, and not in the state", created, incident.counts.departed - incident.counts.unknown
        )
        yield listed("Terraform had begun to create these, so they may exist", begun, incident.counts.unknown)

    def commands(self) -> Steps:
        incident = self.incident
        show = ["show", f"s3://{incident.bucket}", incident.id]
        if any(finding.import_block for finding in incident.findings):
            purpose = "Write import blocks to a file, put that file beside the configuration, and apply"
            yield step(purpose, [*show, f"--out=imports-{incident.id[:8]}.tf"])
        elif not incident.versions.errored:
            yield step("List the objects that may exist", show)

    def why_over(self, now: Now) -> str | None:
        incident, head, created = self.incident, now.head, self.incident.departed
        written_since = head is not NOTHING and head.version.id != incident.versions.before
        if not (written_since and isinstance(head.content, State)) or len(created) < incident.counts.departed:
            return None
        # What was in flight, or lives only in a state, is made anew. A second remote object is a duplicate.
        hidden = [each for each in created if each.status == "alive" and not each.id]
        lost = hidden + untracked([each for each in created if each not in hidden], now.before, head)
        # An import can give it another id, and a hidden one shows nothing.
        there = _at({each.address for each in lost}, head)
        blocks = {
            ImportBlocks([]).block(replace(o, provider=""), import_id(o, fields)) for o, fields in there
        }
        imported = {f.address for f in incident.findings if f.import_block and f.import_block in blocks}
        if not (lost := [each for each in lost if each.address not in imported]):
            return "The state tracks all that the apply created."
        return (
            tracked_elsewhere(now, [each.as_object() for each in lost]) if all(o.id for o in lost) else None
        )


class FailedUpload(Unsaved):
    rules, headline = ("upload-failed",), "State not uploaded"

    def commands(self) -> Steps:
        versions, errored = self.incident.versions, ["restore", self.incident.address, "--errored"]
        if versions.errored and versions.latest in (None, versions.before):
            yield step("Make the state that Terraform couldn't upload the current one", errored)
        elif versions.errored:
            yield step("Add the objects that the state lacks, and keep later work", [*errored, "--missing"])
        yield from super().commands()

    def why_over(self, now: Now) -> str | None:
        errored, latest = self.incident.versions.errored, now.since_the_loss()[-_MOST_MARKS_READ:]
        if errored and any(mark.source == errored for mark in now.marks_on(latest)):
            return "The state that Terraform couldn't upload is in place."
        return super().why_over(now)


def untracked(created: list[Departed], before: Snapshot, now: Snapshot) -> list[Departed]:
    """One that has no id is taken for whatever is new at its address."""
    nameless = {each.address for each in created if not each.id}
    was, there = _attributes_at(nameless, before), _attributes_at(nameless, now)
    taken = {address for address, attributes in there.items() if attributes != was.get(address)}
    return not_among(now.objects, created, taken)


def not_among(objects: list[StateObject], created: list[Departed], taken: set[str]) -> list[Departed]:
    """By id or, for one that has none, by whether its address is `taken`."""
    lacking = set(diff([each.as_object() for each in created if each.id], objects).departed)
    return [
        each for each in created if (each.as_object() in lacking if each.id else each.address not in taken)
    ]


def _at(addresses: set[str], snapshot: Snapshot) -> Iterator[tuple[StateObject, Details]]:
    found = [o for o in snapshot.objects if o.address in addresses and not o.deposed]
    details = read_details(snapshot.content) if found and isinstance(snapshot.content, State) else []
    return ((o, details[o.position]) for o in found)


def _attributes_at(addresses: set[str], snapshot: Snapshot) -> dict[str, bytes]:
    return {found.address: bytes(details.attributes) for found, details in _at(addresses, snapshot)}
