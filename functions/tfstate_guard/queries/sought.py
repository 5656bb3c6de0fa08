"""What `find` was asked for. An id can look like an address, so it is tried as both."""

from tfstate_guard.ledger.entries import LINEAGE, Entry, address_term, entry_of, identifier_term
from tfstate_guard.state.address import without_keys
from tfstate_guard.state.snapshot import Snapshot


class Query:
    def __init__(self, identifier: str, address: str | None = None) -> None:
        """`address` is the same text as a state would store it, if it can be an address."""
        self.text, self._address = identifier, address
        # The console and policies write a log group's ARN with ":*" at its end.
        self._identifiers = {identifier, identifier.removesuffix(":*")}

    @property
    def terms(self) -> list[str]:
        terms = sorted(map(identifier_term, self._identifiers))
        return terms + ([address_term(self._address)] if self._address else [])

    def matches(self, entry: Entry) -> bool:
        if not self._identifiers.isdisjoint((entry.id, entry.arn)):
            return entry.type != LINEAGE
        return bool(self._address and _fits(entry.address, self._address))

    def in_state(self, snapshot: Snapshot) -> list[Entry]:
        return list(filter(self.matches, map(entry_of, snapshot.objects)))


def _fits(address: str, given: str) -> bool:
    """Without keys it stands for all instances. `a[80]` may be `a["80"]`, less what the shell took."""
    if without_keys(address) != without_keys(given):
        return False
    plain, wanted = address.replace('"', ""), given.replace('"', "")
    return "[" not in given or plain == wanted or plain.startswith(f"{wanted}[")
