"""Resources that have left a state, though a survivor still depends on them."""

from collections.abc import Sequence
from contextlib import suppress

import msgspec

from tfstate_guard.json_data import BAD_JSON
from tfstate_guard.state.address import without_keys
from tfstate_guard.state.model import State, StateObject
from tfstate_guard.state.read import read_details

_DEPENDENCIES = msgspec.json.Decoder(list[str] | None)


def depended_on(departed: Sequence[StateObject], state: State) -> frozenset[str]:
    """Their addresses. A dependency names a resource in the configuration, so it has no keys."""
    vacant = {without_keys(o.address) for o in departed} - {without_keys(o.address) for o in state.objects}
    named = set[str]()
    for survivor, details in zip(state.objects, read_details(state), strict=True) if vacant else ():
        # No apply brings the dependencies of these up to date.
        if not (survivor.deposed or survivor.tainted):
            with suppress(*BAD_JSON):
                named |= vacant.intersection(_DEPENDENCIES.decode(details.dependencies) or ())
    return frozenset(o.address for o in departed if without_keys(o.address) in named)
