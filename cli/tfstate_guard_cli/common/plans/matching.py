"""Whether a plan was made from a state, and what it foresees for the state's objects. Pure.

A plan's JSON has no lineage or serial, so only content can tell. A false refusal stops a pipeline:
whatever a provider may change without the plan showing it is left out of the comparison.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from tfstate_guard.catalogue.attributes import fields_in
from tfstate_guard.grouping import collected
from tfstate_guard.ledger.declarations import PlannedChange
from tfstate_guard.rules.departure import PlannedAction
from tfstate_guard.state import formats
from tfstate_guard.state.diff import diff
from tfstate_guard.state.identity import same_object
from tfstate_guard.state.model import NULL, State, StateObject
from tfstate_guard.state.read import read_details
from tfstate_guard.text import counted
from tfstate_guard_cli.common.plans.planned import Planned, PlanView

# Nothing outside the state can delete these, so no refresh drops one.
_NEVER_VANISH = ("random_", "null_resource", "terraform_data")
_Concerned = tuple[PlannedAction, StateObject]


class _Versioned(Struct, gc=False):
    schema_version: int | None = None


_versions = msgspec.json.Decoder(formats.Document[_Versioned, Raw])
_identifiers = msgspec.json.Decoder(formats.Identifiers | None)


class Mismatch(Exception):
    """It names addresses and attributes, never a value."""


class Conditional(NamedTuple):
    """A delete or an update. Under `run`, it explains less than its fate says."""

    address: str  # As the apply reports it.
    id: str | None
    deletes: bool
    concerned: list[_Concerned]
    as_stored: bool  # Neither a move nor the refresh has changed what the guard knows it by.


@dataclass
class Outlook:
    fates: list[_Concerned] = field(default_factory=list)  # One for each object concerned.
    aliases: list[_Concerned] = field(default_factory=list)  # As a snapshot may show them.
    vanished: list[StateObject] = field(default_factory=list)  # The refresh found them deleted.
    conditional: list[Conditional] = field(default_factory=list)

    @property
    def foreseen(self) -> list[PlannedChange]:
        return as_changes([*self.fates, *self.aliases])


def as_changes(concerned: Iterable[tuple[str, StateObject]]) -> list[PlannedChange]:
    return list(dict.fromkeys(PlannedChange(fate, o.address, o.type, o.shown_id) for fate, o in concerned))


def foresee(view: PlanView, state: State) -> Outlook:
    # Reading an old format can also change addresses, and no plan shows that.
    blind = view.hides_refresh or state.format < 4
    secrets = state.secrets | view.secrets
    tracked = [replace(found, secrets=secrets) for found in state.objects]
    pairs, strangers, unseen = _pair([p for p in view.objects if not p.imported], tracked, blind)
    outlook, details, versions = Outlook(), read_details(state), _schema_versions(state)
    faults = [f"the plan has {planned.label}, which the state doesn't" for planned in strangers]
    for found in unseen:
        # No plan reports the drift of a deposed object.
        if (blind or found.deposed) and not found.type.startswith(_NEVER_VANISH):
            outlook.fates.append(("unsure", found))
            outlook.vanished.append(found)
        else:
            faults.append(f"the state has {found.label}, which the plan doesn't")
    for planned, found in pairs:
        version = versions[found.position]
        same_schema = planned.type == found.type and version is not None and version == planned.schema_version
        same = same_object(found, as_object(planned, planned.before, found.address))
        if not same and (same_schema or found.deposed) and planned.type == found.type:
            faults.append(f"{found.label} is another object in the plan than in the state")
        elif (
            same_schema
            and not (blind or found.deposed)
            and (name := next(_differences(planned.before, details[found.position].attributes), None))
        ):
            faults.append(f"{found.label} has another `{name}` in the plan than in the state")
        else:
            _note(outlook, planned, found, verified=same)
    if faults:
        more = f" (and {counted(len(faults) - 1, 'more difference')})" if len(faults) > 1 else ""
        raise Mismatch(faults[0] + more)
    for planned in view.objects:
        if planned.imported and (fate := _declared(planned)):
            # No state has said yet whether its id is sensitive.
            imported = as_object(planned, planned.refreshed, planned.address)
            outlook.aliases.append((fate, replace(imported, id=None, arn=None)))
    return outlook


def _pair(
    objects: list[Planned], tracked: list[StateObject], blind: bool
) -> tuple[list[tuple[Planned, StateObject]], list[Planned], list[StateObject]]:
    """The pairs, then what only the plan has, and what only the state has."""
    slots = {found.slot: found for found in tracked}
    pairs, strangers = [], []
    if blind:  # Something may have moved unseen, even into the address of another.
        shown = [as_object(planned, planned.before, planned.address, n) for n, planned in enumerate(objects)]
        for found, now in diff(tracked, shown).moved:
            slots.pop(found.slot, None)
            pairs.append((objects[now.position], found))
        paired = {id(planned) for planned, _ in pairs}
        objects = [planned for planned in objects if id(planned) not in paired]
    for planned in objects:
        if there := slots.pop((planned.moved_from or planned.address, planned.deposed), None):
            pairs.append((planned, there))
        else:
            strangers.append(planned)
    if not (blind and strangers):
        return pairs, strangers, list(slots.values())

    # What has no id and has moved unseen can only be counted.
    nameless = collected((found.type, slot) for slot, found in slots.items() if not (found.id or found.arn))
    unpaired = []
    for planned in strangers:
        if nameless[planned.type]:
            pairs.append((planned, slots.pop(nameless[planned.type].pop())))
        else:
            unpaired.append(planned)
    return pairs, unpaired, list(slots.values())


def _note(outlook: Outlook, planned: Planned, found: StateObject, *, verified: bool) -> None:
    moved = planned.address != found.address
    now = replace(as_object(planned, planned.refreshed, planned.address), secrets=found.secrets)
    vanished = planned.refreshed == NULL
    fate: PlannedAction | None
    if vanished or not (verified or planned.type != found.type):
        fate = "unsure"
    elif declared := _declared(planned):
        fate = declared
    elif "update" in planned.actions or (
        now.type == found.type and (now.id, now.arn) != (found.id, found.arn)
    ):
        fate = "unsure"
    else:
        fate = None
    outlook.vanished += [found] if vanished else []
    aliases: list[_Concerned] = []
    if fate and not vanished:
        # A new form of a secret id may show the secret in a way that nothing marks.
        alias = replace(now, id=None, arn=None) if found.plain_id and not found.shown_id else now
        aliases = [(fate, alias), *([(fate, replace(found, address=now.address))] if moved else [])]
    outlook.aliases += aliases
    # The guard can't follow a move to another type, or that of an object with no id. It sees a departure.
    if (
        moved
        and not vanished
        and fate != "delete"
        and (now.type != found.type or not (found.id or found.arn))
    ):
        fate = "forget"
    if fate:
        outlook.fates.append((fate, found))
    if fate == "delete" or (fate == "unsure" and verified and "update" in planned.actions and not vanished):
        unchanged = not moved and (now.type, now.id, now.arn) == (found.type, found.id, found.arn)
        concerned = [(fate, found), *aliases]
        outlook.conditional.append(
            Conditional(planned.address, now.id, fate == "delete", concerned, unchanged)
        )


def _declared(planned: Planned) -> PlannedAction | None:
    if "forget" in planned.actions:
        return "forget"
    return "delete" if "delete" in planned.actions else None


def as_object(planned: Planned, attributes: Raw, address: str, position: int = 0) -> StateObject:
    """As the guard would read it from a state."""
    try:
        identifiers = _identifiers.decode(attributes)
    except msgspec.ValidationError:
        identifiers = None
    resource = formats.Resource(
        "managed", type=planned.type, instances=[formats.Instance(attributes=identifiers)]
    )
    (found,), _ = formats.objects_in([resource])
    return replace(found, address=address, deposed=planned.deposed, position=position)


def _schema_versions(state: State) -> list[int | None]:
    """By position. None where it can't be compared with a plan's."""
    if state.format < 4:
        return [None] * len(state.objects)
    resources = (r for r in _versions.decode(state.data).resources or () if r.mode == "managed")
    return [instance.schema_version or 0 for resource in resources for instance in resource.instances or ()]


def _differences(planned: Raw, tracked: Raw) -> Iterator[str]:
    """Even within a schema version, a provider fills in blanks and converts between types."""
    theirs = fields_in(planned)
    for name, ours in fields_in(tracked).items():
        other = theirs.get(name)
        if type(ours) in (int, float) and type(other) in (int, float):
            differs = ours != other and not math.isclose(ours, theirs[name])
        elif isinstance(ours, str) and isinstance(other, str):
            # Windows PowerShell garbles other characters as it redirects.
            differs = bool(ours and other) and ours.isascii() and ours != other
        else:
            differs = isinstance(ours, bool) and isinstance(other, bool) and ours != other
        if differs:
            yield name
