"""Where each object lives, and the few values that its probe needs. Pure."""

import functools
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

import msgspec

from tfstate_guard.catalogue import CREATION_TIMES, KEEPING_SETTINGS, kind_of
from tfstate_guard.catalogue.attributes import Reader, text_of
from tfstate_guard.catalogue.entry import ResourceType
from tfstate_guard.catalogue.template import attributes_in, fill
from tfstate_guard.rules.departure import ProbeTarget
from tfstate_guard.state.identity import AccountRegion, place_in
from tfstate_guard.state.model import Details, State, StateObject
from tfstate_guard.state.read import read_details

_ACCOUNT = re.compile(r"[0-9]{12}")
_REGION = re.compile(r"[a-z]{2,4}(?:-[a-z]{1,12}){1,2}-[0-9]{1,2}")
_MODULE = re.compile(r"(?:module\.[^.]+\.)*")
_TRUE = ("true", "1")  # The oldest states write a flag as a digit.
_CLOCK_MARGIN = timedelta(seconds=5)  # AWS's clocks are not one clock.
_ROUNDING = timedelta(seconds=1)  # S3 rounds a version's time down.
_read_identity = Reader(["account_id", "region", "arn"])


class _Claims(msgspec.Struct, gc=False):
    """Every account and region that is named for an object, or for all the objects of a provider."""

    accounts: set[str] = set()
    regions: set[str] = set()


def locate(
    state: State,
    objects: Sequence[StateObject],
    *,
    written: datetime | None = None,
    dropped: datetime | None = None,
) -> list[ProbeTarget]:
    """One subject for each of `objects`, which belong to `state`.

    `written` is when that version of the state was saved, and `dropped` when the one that lacks them was.
    With both, something of the same name that was created too late is not taken for the object.
    """
    if not any(map(_on_aws, objects)):
        return [ProbeTarget(found, AccountRegion()) for found in objects]
    details = read_details(state)

    @functools.cache
    def by_provider() -> dict[object, _Claims]:
        siblings: dict[object, _Claims] = defaultdict(_Claims)
        for sibling in filter(_on_aws, state.objects):
            _, own = _read(sibling, details[sibling.position])
            shared = siblings[_configuration(state, sibling)]
            shared.accounts |= own.accounts
            shared.regions |= own.regions
        return siblings

    def target(found: StateObject) -> ProbeTarget:
        if not _on_aws(found):
            return ProbeTarget(found, AccountRegion())
        values, own = _read(found, details[found.position])
        shared = own if own.accounts and own.regions else by_provider()[_configuration(state, found)]
        place = AccountRegion(
            _unanimous(own.accounts or shared.accounts, _ACCOUNT),
            _unanimous(own.regions or shared.regions, _REGION),
        )
        kind = kind_of(found.type)
        needed = {name: values[name] for name in _probed_attributes(kind) if values.get(name)}
        made_by = _made_by(values, written, dropped) if written and dropped else None
        return ProbeTarget(found, place, needed, _is_kept(kind, values), made_by)

    return [target(found) for found in objects]


def judged_by_age(found: StateObject) -> bool:
    """Whether the times that `locate` takes can make a difference."""
    return any(lookup.created for lookup in kind_of(found.type).calls)


def _made_by(values: Mapping[str, str], written: datetime, dropped: datetime) -> datetime:
    """A replacement that changes no attribute saves no version, so it can be younger than the last one."""
    if any(name in values for name in CREATION_TIMES):
        return written + _CLOCK_MARGIN
    # A run lies between a replacement and its loss, but a successor can follow a destroy at once.
    return max(written + _CLOCK_MARGIN, dropped + _ROUNDING)


def _on_aws(found: StateObject) -> bool:
    return found.type.startswith("aws_")


def _configuration(state: State, found: StateObject) -> object:
    """Equal for objects that one provider configuration manages."""
    if "provider" in found.provider:
        return found.provider
    if state.format < 4:
        # Before Terraform 0.11 the name is bare, and each module can mean its own configuration by it.
        return _MODULE.findall(found.address)[0], found.provider
    return found.position  # OpenTofu's providers with for_each: the resource doesn't name one.


def _unanimous(claims: set[str], form: re.Pattern[str]) -> str:
    return claim if len(claims) == 1 and form.fullmatch(claim := next(iter(claims))) else ""


def _is_kept(kind: ResourceType, values: Mapping[str, str]) -> bool:
    return (
        (kind.kept and values.get(kind.unless or "") not in _TRUE)
        or any(values.get(name) in _TRUE for name in KEEPING_SETTINGS)
        or any(values.get(name) == value for name, value in kind.kept_if.items())
    )


def _read(found: StateObject, details: Details) -> tuple[dict[str, str], _Claims]:
    kind = kind_of(found.type)
    values = _reader(kind)(details.attributes)
    values.setdefault("id", text_of(found.id))
    identity = _read_identity(details.identity)
    named = values.get(kind.arn or "", ""), identity.get("arn", "")
    arns = [place_in(arn) for arn in named if arn.startswith("arn:")]
    zone = _REGION.match(values.get("availability_zone", ""))
    accounts = [identity.get("account_id"), fill(kind.account, values), *(arn.account for arn in arns)]
    regions = [identity.get("region"), values.get(kind.region or ""), zone and zone[0]]
    regions += (arn.region for arn in arns)
    return values, _Claims(set(filter(None, accounts)) - {"aws"}, set(filter(None, regions)))


@functools.cache
def _probed_attributes(kind: ResourceType) -> frozenset[str]:
    return frozenset(name for lookup in kind.lookups for name in lookup.attributes)


@functools.cache
def _reader(kind: ResourceType) -> Reader:
    named = filter(None, (kind.arn, kind.region, kind.unless, *kind.kept_if, *attributes_in(kind.account)))
    return Reader(
        {"availability_zone", *CREATION_TIMES, *KEEPING_SETTINGS, *named, *_probed_attributes(kind)}
    )
