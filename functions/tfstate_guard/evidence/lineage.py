"""Whether a lineage that replaces another is one that the key had before."""

from itertools import dropwhile, islice

from tfstate_guard.evidence.runs import Run
from tfstate_guard.ledger.keys import KeyReader
from tfstate_guard.state.model import Encrypted, State

_LOOKBACK_VERSIONS = 100


def lineage_returned(view: KeyReader, run: Run) -> bool:
    """Versions that a restore replaced don't count: a foreign state gains nothing by coming twice."""
    content = run.after.content
    lineage = content.lineage if isinstance(content, State | Encrypted) else None
    versions = dropwhile(lambda version: version.id != run.before.version.id, view.bucket.versions(view.key))
    replaced_back_to = None
    for version in islice(versions, _LOOKBACK_VERSIONS if lineage else 0):
        if replaced_back_to not in (None, version.id):
            continue
        label = view.bucket.label(view.key, version)
        if label.glimpse.lineage == lineage:
            return True
        replaced_back_to = (
            label.mark.source if label.mark and label.mark.kind in ("restore", "manual") else None
        )
    return False
