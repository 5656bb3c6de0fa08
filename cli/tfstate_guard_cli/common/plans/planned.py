"""A plan's view of the state that it was made from, pieced together from what it shows after its refresh."""

from dataclasses import dataclass
from typing import NamedTuple

from msgspec import Raw

from tfstate_guard.state.address import as_stored
from tfstate_guard.state.model import NULL, Addressed
from tfstate_guard.state.secrets import Secrets
from tfstate_guard_cli.common.plans.plan_file import Plan, ResourceChange
from tfstate_guard_cli.common.plans.secrets import secrets_in


@dataclass
class Planned(Addressed):
    """One object that the plan starts from, or imports."""

    address: str
    deposed: str | None
    type: str
    before: Raw  # Its attributes before the refresh, as far as the plan shows them.
    refreshed: Raw  # Null if the refresh found it deleted.
    schema_version: int | None  # The provider's, to which both were upgraded.
    moved_from: str | None = None
    actions: tuple[str, ...] = ()
    imported: bool = False


class PlanView(NamedTuple):
    objects: list[Planned]
    # A destroy plan starts from the result of a plan that it doesn't show: no drift, and no moves.
    hides_refresh: bool
    secrets: Secrets


def view_of(plan: Plan) -> PlanView:
    prior = list(plan.prior_state.values.root_module.managed()) if plan.prior_state else []
    result = list(plan.planned_values.root_module.managed()) if plan.planned_values else []
    drift = [entry for entry in plan.resource_drift if entry.mode == "managed"]
    changes = [entry for entry in plan.resource_changes or () if entry.mode == "managed"]
    versions = {r.type: r.schema_version for r in (*prior, *result) if not r.deposed_key}

    objects = {
        (r.address, r.deposed_key): Planned(
            as_stored(r.address), r.deposed_key, r.type, r.values, r.values, r.schema_version
        )
        for r in prior
    }

    def subject_of(entry: ResourceChange) -> Planned | None:
        slot, before = (entry.address, entry.deposed), entry.change.before
        if slot not in objects and before != NULL:
            objects[slot] = Planned(
                as_stored(entry.address), entry.deposed, entry.type, before, before, versions.get(entry.type)
            )
        if (found := objects.get(slot)) and entry.previous_address:
            found.moved_from = as_stored(entry.previous_address)
        return found

    for entry in drift:
        if found := subject_of(entry):
            found.before, found.refreshed = entry.change.before, entry.change.after
    for entry in changes:
        if found := subject_of(entry):
            found.actions, found.imported = tuple(entry.change.actions), entry.change.importing != NULL

    # Any other plan gives a reason for each current object that it removes.
    destroys = not (drift or result) and all(
        entry.change.actions in (["delete"], ["forget"], ["no-op"]) and not entry.action_reason
        for entry in changes
    )
    # Format 0.1 is from before Terraform 0.15.4, which began to report drift.
    return PlanView(list(objects.values()), destroys or plan.format_version == "0.1", secrets_in(plan))
