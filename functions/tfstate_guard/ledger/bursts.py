"""What shows that many keys are hit at once: the latest messages to people, and the latest undone deletes."""

import time
from contextlib import suppress
from decimal import Decimal

from tfstate_guard.aws import unless_overtaken
from tfstate_guard.incident import alert_id
from tfstate_guard.ledger.items import between, in_days
from tfstate_guard.rules.plan import REPEAT_WINDOW_SECONDS
from tfstate_guard.table import Table

_TRIES = 3


class Bursts:
    def __init__(self, table: Table) -> None:
        self._table = table

    def take_turn(self, kind: str, name: str, most: int, seconds: int) -> bool:
        """Whether `name` is among the first of its kind within that time. Asking again changes nothing."""
        place = {"pk": "bucket", "sk": f"turns#{kind}"}
        for _ in range(_TRIES):
            item, now = self._table.get(place) or {}, int(time.time())
            turns = {}
            with suppress(AttributeError, TypeError):  # A damaged item must not hold up every alert.
                turns = {each: at for each, at in item.get("turns", {}).items() if at > now - seconds}
            if name in turns or len(turns) >= most:
                return name in turns
            with unless_overtaken():
                number = item.get("number", 0)
                unchanged = "attribute_not_exists(#number) OR #number = :number"
                following = number + 1 if isinstance(number, Decimal) else 1
                self._table.put(
                    place | {"turns": turns | {name: now}, "number": following}, unchanged, number=number
                )
                return True
        return False

    def note_undone_delete(self, key: str, deleted_at: int) -> None:
        item = {"key": key, "time": deleted_at, "expires": in_days(1)}
        self._table.put({"pk": "deletes", "sk": f"{deleted_at}#{alert_id(key)}", **item})

    def undone_deletes(self, until: int) -> dict[str, int]:
        """Of the hour before, and any since: when each key was first deleted."""
        items = between(self._table, "deletes", str(until - REPEAT_WINDOW_SECONDS), "g")
        whole = [item for item in items if "key" in item and isinstance(item.get("time"), Decimal)]
        return {item["key"]: int(item["time"]) for item in reversed(whole)}
