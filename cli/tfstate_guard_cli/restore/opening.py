"""A bucket that a person writes to, whether or not a guard is deployed on it."""

from collections.abc import Sequence

from botocore.exceptions import ClientError
from msgspec.structs import replace

from tfstate_guard.aws import Clients, denial, error_code
from tfstate_guard.backend.lock_tables import in_words
from tfstate_guard.errors import UserError
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.table import NO_TABLE, Table
from tfstate_guard_cli.common.connect import look_for_guard


def open_for_writing(
    bucket: str, lock_tables: Sequence[str], aws: Clients | None = None
) -> tuple[GuardedBucket, list[str]]:
    """It comes with what a person should know before writing with no guard."""
    guard, denied = look_for_guard(bucket, aws)
    for table in lock_tables:
        _check_table(guard, table)
    guard.policy = replace(
        guard.policy, lock_tables=tuple(dict.fromkeys([*guard.policy.lock_tables, *lock_tables]))
    )
    alone = (
        f"Can't look for a guard: {denial(denied)}. Going on without the guard's table. "
        "If there is a guard, it takes a delete by `undo` for a loss."
        if denied
        else "This account has no guard for the bucket, so nothing is recorded."
    )
    unseen = "If a state's backend uses it, a run that holds its lock goes unseen."
    notes = [f"{reason} {unseen}" for reason in in_words(guard.lock_tables.refusing())]
    if guard.deployed:
        return guard, notes
    if not lock_tables and (failure := guard.lock_tables.listing_failure()):
        alone += f" No lock table can be found, since {failure}. If the backend has one, pass --lock-table."
    return guard, [alone, *notes]


def _check_table(guard: GuardedBucket, table: str) -> None:
    try:
        Table(guard.aws("dynamodb"), table).get({"LockID": f"{guard.bucket.name}/"})
    except ClientError as error:
        if error_code(error) == NO_TABLE:
            raise UserError(
                f"The lock table {table} doesn't exist in {guard.aws.session.region_name}."
            ) from None
        if error_code(error) == "ValidationException":
            raise UserError(f"{table} is not the name of a table whose key is LockID.") from None
        raise
