"""Whom the guard can ask about a key."""

from msgspec import Struct

from tfstate_guard.backend.lock_history import LockHistory
from tfstate_guard.evidence.other_states import OtherStates
from tfstate_guard.ledger.keys import KeyReader
from tfstate_guard.probes.engine import Prober


class Sources(Struct, frozen=True):
    reader: KeyReader
    locks: LockHistory
    prober: Prober
    other_states: OtherStates
    since: int = 0  # Nothing that is to be judged was written earlier.
