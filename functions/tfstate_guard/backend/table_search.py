"""Finding the DynamoDB tables that Terraform can lock in: those whose only key is `LockID`."""

import time
from typing import Any

from botocore.exceptions import ClientError
from msgspec import Struct

from tfstate_guard.aws import AWS_ERRORS, denial, error_code, refused_for_good
from tfstate_guard.parallel import AT_ONCE, in_order
from tfstate_guard.table import NO_TABLE

_TRUSTED_SECONDS = 600  # A table can be made again with another key.


class Found(Struct, frozen=True):
    """What one search showed. The ledger keeps the guard's latest."""

    time: int = 0  # When it began.
    tables: tuple[str, ...] = ()
    unknown: tuple[str, ...] = ()  # AWS didn't say what their key is.
    failure: str | None = None  # Why no table could be listed.


class TableSearch:
    def __init__(self, dynamodb: Any) -> None:
        self._dynamodb, self._since = dynamodb, 0
        self._described: dict[str, bool | None] = {}

    def run(self, *, afresh: bool = False) -> Found:
        """An account can have thousands of tables, so it describes only new ones, unless `afresh`."""
        now = int(time.time())
        if afresh or now - self._since > _TRUSTED_SECONDS:
            self._described, self._since = {}, now
        try:
            pages = self._dynamodb.get_paginator("list_tables").paginate()
            names = [name for page in pages for name in page["TableNames"]]
        except ClientError as error:
            if not refused_for_good(error):
                raise
            return Found(now, failure=denial(error))
        new = [name for name in names if name not in self._described]
        answers = in_order(self._has_the_key, new) if new[AT_ONCE:] else map(self._has_the_key, new)
        self._described.update(zip(new, answers, strict=True))
        tables, unknown = (tuple(n for n in names if self._described[n] is kind) for kind in (True, None))
        return Found(now, tables, unknown)

    def _has_the_key(self, table: str) -> bool | None:
        try:
            schema = self._dynamodb.describe_table(TableName=table)["Table"]["KeySchema"]
        except AWS_ERRORS as error:
            return False if isinstance(error, ClientError) and error_code(error) == NO_TABLE else None
        return [key["AttributeName"] for key in schema] == ["LockID"]
