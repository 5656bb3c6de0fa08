"""Taking secrets out of one key's part of the index, and keeping them out."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise

from msgspec.structs import replace

from tfstate_guard.aws import AWS_ERRORS
from tfstate_guard.grouping import grouped
from tfstate_guard.ledger.entries import Entry, slot_of, terms_of
from tfstate_guard.ledger.keys import Indexed, KeyReader
from tfstate_guard.ledger.objects import Objects, Row, row_for
from tfstate_guard.state.model import StateObject, secrets_of
from tfstate_guard.state.secrets import NO_SECRETS, Secrets, Values


def remembered_secrets(index: Objects, key: str, indexed: Indexed, objects: list[StateObject]) -> Secrets:
    """The ids that the index still hides, although the state has dropped the secret that they hold."""
    if indexed.summary and not indexed.summary.hides_more:
        return NO_SECRETS
    try:
        tracked = (row.tracking.entry for row in index.rows_of(key) if not row.tracking.left)
        hidden = {entry.slot for entry in tracked if entry.hidden and not entry.id}
    except AWS_ERRORS:  # The index holds up no restore, so that alert shows no id.
        hidden = set(map(slot_of, objects))
    values = Values(identifiers=(id for o in objects if slot_of(o) in hidden and (id := o.plain_id)))
    return Secrets(lambda: values)


class Cleaner:
    """Every step can be cut off and resumed."""

    def __init__(self, reader: KeyReader, objects: Objects, has_time: Callable[[], bool]) -> None:
        self._reader, self._objects, self._has_time = reader, objects, has_time
        self.rows = {row.name: row for row in objects.rows_of(reader.key)}

    def tracked(self) -> list[Entry]:
        return [row.tracking.entry for row in self.rows.values() if not row.tracking.left]

    def hide(self, secrets: Secrets) -> None:
        self._replace((row, row.tracking.entry.without(secrets)) for row in self.rows.values())

    def hide_names_of(self, entries: Iterable[Entry]) -> None:
        """An entry whose own id is harmless can still be filed under a hash of secret arguments."""
        hidden = {replace(entry, hidden=False): entry for entry in entries if entry.hidden}
        self._replace((r, hidden[r.tracking.entry]) for r in self.rows.values() if r.tracking.entry in hidden)

    def hide_by_history(self) -> None:
        """For what left under an earlier release. Its secret mostly left too, so old versions must tell."""
        left = (row for row in self.rows.values() if row.tracking.left and not row.cleaned)
        named = (row for row in left if row.tracking.entry.id or row.tracking.entry.arn)
        for rows, secrets in self._with_secrets(grouped(named, lambda row: row.tracking.version)):
            self._replace((row, row.tracking.entry.without(secrets)) for row in rows)
            self._objects.note_cleaned([row for row in rows if row.name in self.rows], self._has_time)

    def _with_secrets(self, by_version: dict[str, list[Row]]) -> Iterator[tuple[list[Row], Secrets]]:
        """Those of the version in which they left, and of the one before."""
        bucket, key = self._reader.bucket, self._reader.key
        for version, before in pairwise(chain(bucket.versions(key), [None])) if by_version else ():
            if version and (rows := by_version.pop(version.id, None)):
                if not self._has_time():
                    raise TimeoutError
                yield rows, secrets_of(*(bucket.read(key, v).content for v in (version, before) if v))
            if not by_version:
                return
        yield [row for rows in by_version.values() for row in rows], secrets_of()  # Their versions expired.

    def _replace(self, wanted: Iterable[tuple[Row, Entry]]) -> None:
        """A row's name and terms are hashes of the secret, so it can't just be overwritten."""
        stale, fresh = list[Row](), dict[str, Row]()
        for row, entry in (pair for pair in wanted if pair[1].hidden):
            blank = row_for(replace(row.tracking, entry=entry), terms_of(entry))
            if blank.name != row.name:
                stale.append(row)
                # Several objects of one address now look alike.
                rival = fresh.get(blank.name) or self.rows.get(blank.name)
                if not rival or _rank(blank) > _rank(rival):
                    fresh[blank.name] = replace(blank, cleaned=row.cleaned)
        self._objects.write(list(fresh.values()), self._has_time)
        self._objects.erase(stale, self._has_time)
        for row in stale:
            del self.rows[row.name]
        self.rows |= fresh


def _rank(row: Row) -> tuple[bool, int]:
    return not row.tracking.left, row.tracking.time
