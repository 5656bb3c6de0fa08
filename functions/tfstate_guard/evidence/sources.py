"""Whom the guard can ask about a key."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from tfstate_guard.backend.lock_history import LockHistory
from tfstate_guard.evidence.other_states import OtherStates
from tfstate_guard.ledger.keys import KeyReader
from tfstate_guard.probes.engine import Prober
from tfstate_guard.rules.assessment import Assessment


class Sources(Struct, frozen=True):
    reader: KeyReader
    locks: LockHistory
    prober: Prober
    other_states: OtherStates
    # Each kind of problem looks for itself, once all other evidence is in.
    noticing: Sequence[Callable[[Assessment, "Sources"], Assessment]]
    since: int = 0  # Nothing that is to be judged was written earlier.
