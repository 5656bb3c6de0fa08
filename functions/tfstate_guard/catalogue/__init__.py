"""The resource types that the guard knows. A new type is one entry, in the file of its area."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tfstate_guard.catalogue.entry import ResourceType

# On any type of the AWS provider, in the catalogue or not, these make a destroy leave the object in place.
KEEPING_SETTINGS = (
    "skip_destroy",
    "retain_on_delete",
    "retain_stack",
    "retain_stacks",
    "retain_physical_resources",
)

# An object that records one of these can't be replaced without a new version of the state.
CREATION_TIMES = (
    "create_date",
    "create_time",
    "created_at",
    "creation_date",
    "creation_time",
    "stream_label",
)

# These answer for the whole partition, so an object's region doesn't matter.
GLOBAL_SERVICES = frozenset(
    {"cloudfront", "globalaccelerator", "iam", "organizations", "route53", "s3", "s3control", "shield"}
)


# Building the entries would add to every cold start, and an ordinary write needs none.
def entry_for(name: str) -> "ResourceType | None":
    from tfstate_guard.catalogue.known import CATALOGUE

    return CATALOGUE.get(name)


def kind_of(name: str) -> "ResourceType":
    """Also for a type with no entry."""
    from tfstate_guard.catalogue.known import ANY_OTHER, POINTING_ELSEWHERE

    return entry_for(name) or POINTING_ELSEWHERE.get(name, ANY_OTHER)
