"""The entries of all areas together."""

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

# Types that aren't probed, but whose attributes would put their siblings in the wrong place.
POINTING_ELSEWHERE = {
    "aws_dx_hosted_connection": ResourceType(region=None),
    "aws_lakeformation_resource": ResourceType(arn=None),
    "aws_notifications_channel_association": ResourceType(arn=None),
    "aws_savingsplans_savings_plan": ResourceType(region=None),
    "aws_servicequotas_template": ResourceType(region=None),
}
ANY_OTHER = ResourceType()


def how_known() -> dict[str, str]:
    """Each type, as "probed", "parent" (only seen to be gone, with its parent) or "kept"."""
    return {name: entry.how for name, entry in CATALOGUE.items()}
