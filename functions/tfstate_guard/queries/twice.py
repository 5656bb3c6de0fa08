"""What more than one state tracks. A mere name can mean two objects, so it goes by ARNs and generated ids."""

from msgspec import Struct

from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.ledger.entries import entry_of
from tfstate_guard.parallel import in_order
from tfstate_guard.queries.asking import Progress
from tfstate_guard.state.identity import GENERATED_ID


class Place(Struct, gc=False):
    key: str
    address: str
    lineage: str | None


class Shared(Struct):
    type: str
    id: str | None
    arn: str | None
    states: list[Place]
    copies: bool = False  # All have one lineage, as a backup has.


def tracked_twice(bucket: Bucket, prefix: str, progress: Progress) -> tuple[list[Shared], list[str]]:
    """With the keys that could not be read."""
    heads = bucket.state_heads(prefix)
    progress.say("Reading states", len(heads))
    by_name, unread = dict[tuple[str, str], Shared](), list[str]()
    snapshots = in_order(lambda head: bucket.read(*head), heads, lambda head: head[1].size)
    for (key, _), snapshot in zip(heads, snapshots, strict=True):
        progress.advance()
        unread += [key] if snapshot.opaque else []
        for found in snapshot.objects:
            name = found.id if found.id and GENERATED_ID.fullmatch(found.id) else found.arn
            if name and found.remote:
                if (shared := by_name.get((found.family, name))) is None:
                    shared = by_name[found.family, name] = Shared(found.type, found.id, found.arn, [])
                # What one state marks sensitive stays hidden, whatever the others do.
                entry = entry_of(found)
                shared.id, shared.arn = shared.id and entry.id, shared.arn and entry.arn
                shared.states.append(Place(key, found.address, snapshot.lineage))
    twice = [each for each in by_name.values() if len({place.key for place in each.states}) > 1]
    for each in twice:
        each.copies = len({place.lineage for place in each.states}) == 1
    return sorted(twice, key=lambda each: each.copies), unread
