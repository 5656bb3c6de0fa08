"""Whether a state has what a journal lists, and so whether its incident is over."""

from collections.abc import Iterator

from msgspec.structs import replace

from tfstate_guard.alerts.alert import Departed
from tfstate_guard.incidents.case import Case
from tfstate_guard.incidents.whereabouts import tracked_elsewhere
from tfstate_guard.probes.imports import import_id
from tfstate_guard.state.diff import diff
from tfstate_guard.state.import_blocks import ImportBlocks
from tfstate_guard.state.model import Details, State, StateObject
from tfstate_guard.state.read import read_details
from tfstate_guard.state.snapshot import NOTHING, Snapshot

_MOST_MARKS_READ = 10


def as_object(listed: Departed) -> StateObject:
    return StateObject(listed.address, listed.deposed, listed.type, listed.id, None, "", False, 0)


def untracked(listed: list[Departed], before: Snapshot, now: Snapshot) -> list[Departed]:
    """One that has no id is taken for whatever is new at its address."""
    nameless = {each.address for each in listed if not each.id}
    was, there = _attributes_at(nameless, before), _attributes_at(nameless, now)
    taken = {address for address, attributes in there.items() if attributes != was.get(address)}
    return not_among(now.objects, listed, taken)


def not_among(objects: list[StateObject], listed: list[Departed], taken: set[str]) -> list[Departed]:
    """By id or, for one that has none, by whether its address is `taken`."""
    lacking = set(diff([as_object(each) for each in listed if each.id], objects).departed)
    return [each for each in listed if (as_object(each) in lacking if each.id else each.address not in taken)]


def _at(addresses: set[str], snapshot: Snapshot) -> Iterator[tuple[StateObject, Details]]:
    found = [o for o in snapshot.objects if o.address in addresses and not o.deposed]
    details = read_details(snapshot.content) if found and isinstance(snapshot.content, State) else []
    return ((o, details[o.position]) for o in found)


def _attributes_at(addresses: set[str], snapshot: Snapshot) -> dict[str, bytes]:
    return {found.address: bytes(details.attributes) for found, details in _at(addresses, snapshot)}


def why_saved(case: Case) -> str | None:
    """None while the incident isn't over."""
    alert, head = case.alert, case.head
    if errored := alert.versions.errored:
        marks = (case.bucket.metadata(alert.key, v).mark for v in case.since_the_loss()[-_MOST_MARKS_READ:])
        if any(mark and mark.source == errored for mark in marks):
            return "The state that Terraform couldn't upload is in place."
    written_since = head is not NOTHING and head.version.id != alert.versions.before
    if not (written_since and isinstance(head.content, State)) or len(alert.departed) < alert.counts.departed:
        return None
    # What was in flight, or lives only in a state, is made anew. But a second remote object is a duplicate.
    hidden = [each for each in alert.departed if each.status == "alive" and not each.id]
    lost = hidden + untracked([each for each in alert.departed if each not in hidden], case.before, head)
    # An import can give it another id, and a hidden one shows nothing.
    there = _at({each.address for each in lost}, head)
    blocks = {ImportBlocks([]).block(replace(o, provider=""), import_id(o, details)) for o, details in there}
    imported = {f.address for f in alert.findings if f.import_block and f.import_block in blocks}
    if not (lost := [each for each in lost if each.address not in imported]):
        return "The state tracks all that the apply created."
    return tracked_elsewhere(case, [as_object(each) for each in lost]) if all(o.id for o in lost) else None
