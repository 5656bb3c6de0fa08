"""Who wrote a version, and whether its locks or its lineage show that a person meant it."""

from itertools import chain, islice

from msgspec.structs import replace

from tfstate_guard.evidence.sources import Sources
from tfstate_guard.ledger.keys import KeyReader
from tfstate_guard.rules.assessment import Assessment, Writer
from tfstate_guard.state.diff import diff

_LOOKBACK_VERSIONS = 100


def with_locks(found: Assessment, sources: Sources) -> Assessment:
    return found.with_evidence(
        operations=frozenset(lock.operation for lock in sources.locks.covering(found.after.version)),
        earlier_lineage=found.change.other_lineage and _lineage_returned(sources.reader, found),
        new_work=_is_new_work(sources.reader, found),
    )


def with_writer(found: Assessment, sources: Sources) -> Assessment:
    """Only an alert needs it."""
    after, deliberate = found.after.version, found.verdict.name == "forgotten"
    if after.deleted or not (found.verdict.severity and (locks := sources.locks.covering(after))):
        return found
    # Of two locks, name the one that the verdict believed.
    lock = max(locks, key=lambda each: deliberate and each.operation.startswith("state-")).brief()
    return replace(found, writer=Writer(lock.who, lock.operation))


def _is_new_work(reader: KeyReader, found: Assessment) -> bool:
    """An errored.tfstate adds what the key never had. An older copy adds what its own version had."""
    change, serial = found.change, found.after.serial or 0
    only_adds = change.arrived and not (change.departed or change.replaced)
    if not (only_adds and change.stale and found.after.by_terraform):
        return False
    versions = reader.bucket.versions(reader.key, before=found.before.version)
    for version in islice(versions, _LOOKBACK_VERSIONS):
        earlier = reader.bucket.metadata(reader.key, version).header.serial
        if earlier is None or earlier > serial:
            continue
        if diff(change.arrived, reader.read(version).objects).departed != change.arrived:
            return False
        if earlier < serial:  # `state push` can add one to the serial.
            return True
    return next(versions, None) is None


def _lineage_returned(reader: KeyReader, found: Assessment) -> bool:
    """Versions that a restore replaced don't count: a foreign state gains nothing by coming twice."""
    lineage, before, replaced_back_to = found.after.lineage, found.before.version, None
    versions = chain([before], reader.bucket.versions(reader.key, before=before))
    for version in islice(versions, _LOOKBACK_VERSIONS if lineage else 0):
        if replaced_back_to not in (None, version.id):
            continue
        metadata = reader.bucket.metadata(reader.key, version)
        if metadata.header.lineage == lineage:
            return True
        mark = metadata.mark
        replaced_back_to = mark.source if mark and mark.kind in ("restore", "manual") else None
    return False
