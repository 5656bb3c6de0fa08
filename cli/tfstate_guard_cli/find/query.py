"""What `find` was asked for. An id can look like an address, so it is tried as both."""

from contextlib import suppress

from tfstate_guard.ledger.entries import LINEAGE, Entry, address_term, entry_of, identifier_term
from tfstate_guard.state.address import without_keys
from tfstate_guard.state.snapshot import Snapshot
from tfstate_guard_cli.common.resource_addresses import as_meant
from tfstate_guard_cli.common.terminal import UserError


class Query:
    def __init__(self, typed: str) -> None:
        self.text, self._address = typed.strip(), None
        if len(self.text) > 1 and self.text[0] == self.text[-1] and self.text[0] in "'\"":
            self.text = self.text[1:-1]  # As copied from a plan.
        if not self.text:
            raise UserError("The query is empty. Give an ARN, an id or an address.")
        self.text.encode()
        with suppress(UserError):
            self._address = as_meant(self.text)
        # The console and policies write a log group's ARN with ":*" at its end.
        self._identifiers = {self.text, self.text.removesuffix(":*")}

    @property
    def is_module(self) -> bool:
        parts = without_keys(self._address or "").split(".")
        return parts[0] == "module" and parts[-2] == "module"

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
