"""The resource types that the guard knows. A new type is one entry, in the file of its area."""

from tfstate_guard.catalogue import (
    buckets,
    compute,
    data,
    edge,
    governance,
    identity,
    left_in_place,
    network,
    operations,
)
from tfstate_guard.catalogue.entry import Lookup, ResourceType, kind

AREAS = (buckets, compute, data, edge, governance, identity, left_in_place, network, operations)
CATALOGUE: dict[str, ResourceType] = {
    name: kind(entry) if isinstance(entry, Lookup) else entry
    for name, entry in sorted(each for area in AREAS for each in area.TYPES.items())
}

# On any type of the AWS provider, in the catalogue or not, these make a destroy leave the object in place.
KEEPING_SETTINGS = (
    "skip_destroy",
    "retain_on_delete",
    "retain_stack",
    "retain_stacks",
    "retain_physical_resources",
)

# These answer for the whole partition, so an object's region doesn't matter.
GLOBAL_SERVICES = frozenset(
    {"cloudfront", "globalaccelerator", "iam", "organizations", "route53", "s3", "s3control", "shield"}
)


# Types that aren't probed, but whose attributes would put their siblings in the wrong place.
_POINTING_ELSEWHERE = {
    "aws_dx_hosted_connection": ResourceType(region=None),
    "aws_lakeformation_resource": ResourceType(arn=None),
    "aws_notifications_channel_association": ResourceType(arn=None),
    "aws_savingsplans_savings_plan": ResourceType(region=None),
    "aws_servicequotas_template": ResourceType(region=None),
}
_ANY_OTHER = ResourceType()


def kind_of(name: str) -> ResourceType:
    return CATALOGUE.get(name) or _POINTING_ELSEWHERE.get(name, _ANY_OTHER)


def how_known() -> dict[str, str]:
    """Each type, as "probed", "parent" (only seen to be gone, with its parent) or "kept"."""
    return {name: entry.how for name, entry in CATALOGUE.items()}
