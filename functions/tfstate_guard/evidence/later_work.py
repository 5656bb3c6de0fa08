"""Whether a version that came after a loss has work that going back would undo."""

from collections.abc import Iterable

from tfstate_guard.state.snapshot import Snapshot, Version


def is_later_work(latest: Snapshot, lineage: str | None, loss: Snapshot, between: Iterable[Version]) -> bool:
    """Another configuration's state is none. `lineage` is that of the state that was lost."""
    own = lineage in (None, latest.lineage)
    goes_on = loss.is_state and not loss.may_have_objects and loss.lineage == latest.lineage
    # After a delete or zero bytes, Terraform starts a new lineage.
    afresh = any(version.deleted or not version.size for version in (loss.version, *between))
    return latest.may_have_objects and (own or (latest.by_terraform and (goes_on or afresh)))
