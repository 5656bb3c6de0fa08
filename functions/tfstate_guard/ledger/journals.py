"""What an apply under `tfstate-guard run` has created so far. A pipeline writes these, and only adds."""

from collections.abc import Iterator

from msgspec import Struct

from tfstate_guard.incident import alert_id
from tfstate_guard.json_data import from_json, json_text
from tfstate_guard.ledger.items import SPARE_DAYS, between, in_days, of_key
from tfstate_guard.settings import JOURNALS, PIPELINE_PARTITIONS
from tfstate_guard.table import Item, Table

HEARTBEAT_SECONDS = 10
QUIET_SECONDS = 25  # With two heartbeats missing, the run may be dead.
# How a run ends: Terraform saved the state, failed to upload it, or stopped before it could try.
SAVED, ERRORED, DIED = "saved", "errored", "died"
STARTED, CREATED, FAILED, DELETED = "started", "created", "failed", "deleted"


class Step(Struct, frozen=True, omit_defaults=True):
    """What became of a create, or of the object that it replaces."""

    event: str
    address: str
    type: str
    id: str | None = None  # Like the next, never one that could be a secret.
    import_id: str | None = None


class Journal(Struct, frozen=True, kw_only=True):
    format: int = 1
    id: str
    key: str
    who: str
    start: int
    heartbeat: int
    version: str | None = None  # Of the state that the run began with.
    lock_file: bool = False
    lock_table: str | None = None
    locked_by: int | None = None  # A time on the runner's own clock, which also dates its lock.
    outcome: str | None = None  # None while it runs, and for good if it was killed.
    errored_version: str | None = None  # Of the copy of errored.tfstate in the bucket.

    def is_running(self, now: float) -> bool:
        return self.outcome is None and now - self.heartbeat < QUIET_SECONDS


class Journals:
    def __init__(self, table: Table) -> None:
        self._table = table

    def put(self, journal: Journal) -> None:
        self._put(journal, "", {"journal": json_text(journal)})

    def add_steps(self, journal: Journal, number: int, steps: list[Step]) -> None:
        self._put(journal, f"{number:08}", {"steps": json_text(steps)})

    def _put(self, journal: Journal, part: str, content: Item) -> None:
        place = {"pk": PIPELINE_PARTITIONS + journal.key, "sk": f"journal#{journal.id}#{part}"}
        self._table.put(place | content | {"expires": in_days(SPARE_DAYS)})

    def get(self, key: str, id: str) -> Journal | None:
        """None too if it is damaged."""
        found = between(self._table, PIPELINE_PARTITIONS + key, f"journal#{id}#", f"journal#{id}#")
        journal = from_json(next(found, {}).get("journal"), Journal)
        return journal if journal and (journal.key, journal.id) == (key, id) else None

    def steps(self, journal: Journal) -> Iterator[Step]:
        """In order."""
        start = f"journal#{journal.id}#"
        for item in between(self._table, PIPELINE_PARTITIONS + journal.key, f"{start}0", f"{start}:"):
            yield from from_json(item.get("steps"), list[Step]) or ()

    def watch(self, journal: Journal) -> None:
        """Lists it, until the guard has seen how it ended."""
        listing = {"key": journal.key, "id": journal.id, "expires": in_days(SPARE_DAYS)}
        self._table.put(_listed_at(journal.key, journal.id) | listing)

    def watched(self, key: str | None = None) -> list[tuple[str, str]]:
        """Each one's key and id."""
        items = of_key(self._table, JOURNALS, key)
        return [(str(item["key"]), str(item["id"])) for item in items if "key" in item and "id" in item]

    def unwatch(self, key: str, id: str) -> None:
        self._table.delete(_listed_at(key, id))


def _listed_at(key: str, id: str) -> Item:
    return {"pk": JOURNALS, "sk": f"{alert_id(key)}#{id}"}
