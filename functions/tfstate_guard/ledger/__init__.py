"""The guard's DynamoDB table, with one module for each kind of item."""

from functools import cached_property

from tfstate_guard.ledger.backlog import Backlog
from tfstate_guard.ledger.bursts import Bursts
from tfstate_guard.ledger.declarations import Declarations
from tfstate_guard.ledger.incidents import Incidents
from tfstate_guard.ledger.items import Notes
from tfstate_guard.ledger.journals import Journals
from tfstate_guard.ledger.lease import Keys
from tfstate_guard.ledger.objects import Objects
from tfstate_guard.ledger.outbox import Outbox
from tfstate_guard.settings import DEPLOYED_NOTE
from tfstate_guard.table import Table


class Ledger:
    def __init__(self, table: Table, *, reused: bool = False) -> None:
        """A `reused` ledger can be older than its guard."""
        self._reused = reused
        self._table, self.outbox, self.notes = table, Outbox(table), Notes(table)
        self.keys, self.incidents = Keys(table), Incidents(table, self.outbox, self.notes)
        self.journals, self.bursts = Journals(table), Bursts(table)
        self.declarations = Declarations(table, self.journals)
        self.objects, self.backlog = Objects(table), Backlog(self.notes)

    @cached_property
    def deployed_at(self) -> int:
        if self._reused and (since := self.notes.get(DEPLOYED_NOTE)):
            return int(since)
        described = self._table.dynamodb.describe_table(TableName=self._table.name)
        return int(described["Table"]["CreationDateTime"].timestamp())
