"""Who wrote a version, and whether its locks or its lineage show that a person meant it."""

from itertools import chain, islice

from msgspec.structs import replace

from tfstate_guard.evidence.sources import Sources
from tfstate_guard.ledger.keys import KeyReader
from tfstate_guard.rules.assessment import Assessment, Writer

_LOOKBACK_VERSIONS = 100


def with_locks(found: Assessment, sources: Sources) -> Assessment:
    return found.with_evidence(
        operations=frozenset(lock.operation for lock in sources.locks.covering(found.after.version)),
        earlier_lineage=found.change.other_lineage and _lineage_returned(sources.reader, found),
    )


def with_writer(found: Assessment, sources: Sources) -> Assessment:
    """Only an alert needs it."""
    after, deliberate = found.after.version, found.verdict.name == "forgotten"
    if after.deleted or not (found.verdict.severity and (locks := sources.locks.covering(after))):
        return found
    # Of two locks, name the one that the verdict believed.
    lock = max(locks, key=lambda each: deliberate and each.operation.startswith("state-")).brief()
    return replace(found, writer=Writer(lock.who, lock.operation))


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
