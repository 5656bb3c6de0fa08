"""A bucket that a person writes to, whether or not a guard is deployed on it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial

from botocore.exceptions import ClientError

from tfstate_guard.aws import denial, error_code
from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.backend.locks import Locks
from tfstate_guard.evidence.assess import Sources
from tfstate_guard.evidence.other_states import OtherStates
from tfstate_guard.ledger.keys import KeyReader, KeyWriter
from tfstate_guard.probes.access import Access
from tfstate_guard.probes.engine import Prober
from tfstate_guard.settings import Policy
from tfstate_guard_cli.common.connect import clients_for, look_for_guard, turn
from tfstate_guard_cli.common.signals import ending_like_ctrl_c
from tfstate_guard_cli.common.terminal import UserError


class Workplace:
    def __init__(self, bucket: str, lock_tables: Sequence[str] = ()) -> None:
        self.aws = clients_for(bucket)
        self.bucket = Bucket(self.aws("s3"), bucket)
        self.guard, self._denied = look_for_guard(self.aws, bucket)
        self._policy = self.guard.settings if self.guard else Policy()
        self.lock_tables = tuple(dict.fromkeys([*self._policy.lock_tables, *lock_tables]))
        for table in lock_tables:
            self._check_table(table)

    @property
    def notes(self) -> list[str]:
        """What a person should know before writing with no guard."""
        if self.guard:
            return []
        alone = (
            f"Can't look for a guard: {denial(self._denied)}. Going on without its ledger. "
            "If there is one, it takes a delete by `undo` for a loss."
            if self._denied
            else "This account has no guard for the bucket, so there is no ledger."
        )
        return [alone + ("" if self.lock_tables else " If the backend has a lock table, pass --lock-table.")]

    @cached_property
    def _identity(self) -> dict[str, str]:
        return dict(self.aws("sts").get_caller_identity())

    @property
    def caller(self) -> str:
        return self._identity["Arn"]

    @cached_property
    def witnesses(self) -> Sources:
        """They ask as the caller, whose account need not be the guard's."""
        policy = self._policy
        access = Access(policy.accounts, policy.organization, policy.probe_role)
        prober = Prober(self.aws.session, self._identity["Account"], access)
        return Sources(prober, OtherStates(self.bucket, policy.excludes))

    def view(self, key: str) -> KeyReader:
        view = KeyReader(bucket=self.bucket, key=key, rules=self._policy.rules_for(key))
        return replace(view, intents=partial(self.guard.ledger.intents, key)) if self.guard else view

    def locks(self, key: str) -> Locks:
        return Locks(self.bucket, self.aws("dynamodb"), self.lock_tables, key)

    @contextmanager
    def turn(self, key: str) -> Iterator[KeyWriter]:
        with ending_like_ctrl_c():
            if self.guard:
                with turn(self.guard, key) as leased:
                    yield replace(leased, locks=self.locks(key))
            else:
                yield KeyWriter(bucket=self.bucket, key=key, locks=self.locks(key))

    def _check_table(self, table: str) -> None:
        try:
            self.aws("dynamodb").get_item(TableName=table, Key={"LockID": {"S": f"{self.bucket.name}/"}})
        except ClientError as error:
            if error_code(error) == "ResourceNotFoundException":
                region = self.aws.session.region_name
                raise UserError(f"The lock table {table} doesn't exist in {region}.") from None
            if error_code(error) == "ValidationException":
                raise UserError(f"{table} is not the name of a table whose key is LockID.") from None
            raise
