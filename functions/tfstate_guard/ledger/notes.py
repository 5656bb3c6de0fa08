"""What the guard remembers about the bucket as a whole."""

from tfstate_guard.ledger.items import in_days
from tfstate_guard.table import Table


class Notes:
    def __init__(self, table: Table) -> None:
        self._table = table

    def get(self, name: str) -> str:
        return str((self._table.get({"pk": "bucket", "sk": f"note#{name}"}) or {}).get("value", ""))

    def set(self, name: str, value: str, days: int | None = None) -> None:
        expiry = {"expires": in_days(days)} if days else {}
        self._table.put({"pk": "bucket", "sk": f"note#{name}", "value": value, **expiry})
