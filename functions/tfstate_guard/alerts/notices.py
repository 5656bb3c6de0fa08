"""Alerts about a condition that lasts, not about one write."""

from msgspec import Struct

from tfstate_guard.text import VERSIONING_FIX

EVENTS_FIX = (
    "Add the line `eventbridge = true` to the bucket's aws_s3_bucket_notification, and apply. If Terraform "
    "has none, turn on Amazon EventBridge in the bucket's properties: a new one would replace all its others."
)
UNREADABLE_TABLE, OBSTRUCTED_DELETE = "unreadable-lock-table", "obstructed-delete"
ADMIT_TO_TABLE = (
    "Admit the guard's role in the policies of the table and of its KMS key, and in any permissions "
    "boundary. If you set `kms_keys`, add that key."
)


class Notice(Struct, frozen=True):
    headline: str
    reason: str
    about_bucket: bool = True
    fix: tuple[str, str] | None = None  # What for, and the command.


NOTICES = {
    "unversioned": Notice(
        "Versioning is off",
        "Versioning is off, so the guard can neither compare nor restore any state.",
        fix=("Turn versioning on", VERSIONING_FIX),
    ),
    "no-events": Notice(
        "Events are off",
        "The bucket sends no events to EventBridge. Until it does, the guard lists it every minute, or less "
        "often if it is very large, so a restore comes later. " + EVENTS_FIX,
    ),
    "no-lock-table": Notice(
        "Lock table is missing",
        "A table in the setting `lock_tables` doesn't exist. The guard goes on without it. "
        "Correct its name, or take it out of the settings.",
    ),
    UNREADABLE_TABLE: Notice(
        "Lock table can't be read",
        "The guard can't read a DynamoDB table that may hold Terraform's locks. It still restores states, "
        "but where a backend uses that table, it can neither take the lock nor correct the digest. "
        f"{ADMIT_TO_TABLE} If no backend of this bucket uses the table, resolve this incident.",
    ),
    "obstructed": Notice(
        "The guard is obstructed",
        "The guard can't do a part of its work, so a loss there can go unseen. It goes on with the rest, and "
        "tries again in each sweep. Its log names any keys that this affects.",
    ),
    OBSTRUCTED_DELETE: Notice(
        "Deleted state NOT restored",
        "This state was deleted, and a denial keeps the guard from judging or restoring it. It tries again "
        "in each sweep. Don't apply until it has, or until you have restored the state yourself.",
        about_bucket=False,
    ),
    "stuck-lock": Notice(
        "Stuck lock",
        "The lock {lock} has been taken for over an hour, with no new snapshot. If that run was killed, "
        "it may have created objects that no state tracks, or left an errored.tfstate where it ran. Look "
        "there before you free the lock with `terraform force-unlock`.",
        about_bucket=False,
    ),
}
