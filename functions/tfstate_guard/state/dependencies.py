"""Resources that have left a state, though a survivor still depends on them."""

import re
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from tfstate_guard.state.model import State, StateObject
from tfstate_guard.state.read import read_details

_KEY = re.compile(r'\[(?:[0-9]+|"(?:[^"\\]++|\\.)*+")\]')
_DEPENDENCIES = msgspec.json.Decoder(list[str] | None)


def depended_on(departed: Sequence[StateObject], state: State) -> frozenset[str]:
    """Their addresses. A dependency names a resource in the configuration, so it has no keys."""
    vacant = {_resource(o) for o in departed} - {_resource(o) for o in state.objects}
    named = set[str]()
    for survivor, details in zip(state.objects, read_details(state), strict=True) if vacant else ():
        # No apply brings the dependencies of these up to date.
        if not (survivor.deposed or survivor.tainted):
            with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                named |= vacant.intersection(_DEPENDENCIES.decode(details.dependencies) or ())
    return frozenset(o.address for o in departed if _resource(o) in named)


def _resource(found: StateObject) -> str:
    return _KEY.sub("", found.address)
