"""The guard's DynamoDB table, with one module for each kind of item."""

from functools import cached_property

from tfstate_guard.ledger.declarations import Declarations
from tfstate_guard.ledger.incidents import Incidents
from tfstate_guard.ledger.items import Notes
from tfstate_guard.ledger.lease import Keys
from tfstate_guard.ledger.outbox import Outbox
from tfstate_guard.table import Table


class Ledger:
    def __init__(self, table: Table) -> None:
        self._table, self.outbox = table, Outbox(table)
        self.keys, self.incidents = Keys(table), Incidents(table, self.outbox)
        self.declarations, self.notes = Declarations(table), Notes(table)

    @cached_property
    def deployed_at(self) -> int:
        described = self._table.dynamodb.describe_table(TableName=self._table.name)
        return int(described["Table"]["CreationDateTime"].timestamp())
