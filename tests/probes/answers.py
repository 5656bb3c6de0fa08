"""What the tests of probes' answers share."""

from tests.probes.recipes import RECIPES
from tfstate_guard.catalogue.known import CATALOGUE
from tfstate_guard.probes.policy import ADDED_CALLS
from tfstate_guard.rules.departure import Status

OWN_CALL = {
    name: own.operation
    for name, kind in CATALOGUE.items()
    if kind.lookups and kind.lookups[0].of_parent and (own := kind.lookups[0].confirm_found)
    if f"{own.service}:{own.operation}" in ADDED_CALLS
}
ALIVE, GONE, UNKNOWN = Status.ALIVE, Status.GONE, Status.UNKNOWN


def error(code, message=""):
    return lambda _: {"Error": {"Code": code, "Message": message}}


def made(aws, kind):
    return next(RECIPES[kind](aws))
