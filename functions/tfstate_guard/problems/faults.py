"""Conditions of the whole bucket that keep the guard from its work. Each lasts until a person acts."""

import shlex
import time
from typing import Any

from tfstate_guard.aws import DENIED, ignoring
from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.backend.lock_tables import LockTables, in_words
from tfstate_guard.incident import Incident
from tfstate_guard.ledger import Ledger
from tfstate_guard.problems.now import Now
from tfstate_guard.problems.problem import Problem, Step, Steps, step
from tfstate_guard.text import VERSIONING_FIX, iso_time

PUT_RIGHT = "It was put right."
EVENTS_FIX = (
    "Add the line `eventbridge = true` to the bucket's aws_s3_bucket_notification, and apply. If Terraform "
    "has none, turn on Amazon EventBridge in the bucket's properties: a new one would replace all its others."
)
ADMIT_TO_TABLE = (
    "Admit the guard's role in the policies of the table and of its KMS key, and in any permissions "
    "boundary. If you set `kms_keys`, add that key."
)


class Notice(Problem):
    """About a condition that lasts, and not about one write."""

    own_advice, reason, dated = True, "", "The guard noticed that at"

    @classmethod
    def raised(cls, id: str, bucket: str, key: str, **fields: Any) -> Incident:
        fields = {"verdict": "unverified", "reason": cls.reason, "severity": "warning"} | fields
        return Incident(
            id=id, time=iso_time(time.time()), bucket=bucket, key=key, rule=cls.rules[0], **fields
        )

    def standing(self) -> str:
        return "This lasts until someone puts it right."

    def commands(self) -> Steps:
        if self.incident.about_bucket:
            yield step(
                "Check the guard, and see how to fix what is wrong",
                ["doctor", f"s3://{self.incident.bucket}"],
            )


class Fault(Notice):
    """Each sweep checks for every subclass."""

    @staticmethod
    def check(bucket: Bucket, tables: LockTables) -> list[str] | None:
        """The notes for its alert, or None if all is well."""
        raise NotImplementedError

    @classmethod
    def last_found(cls, ledger: Ledger) -> list[str] | None:
        """What the guard's last check gave. The count of changes is odd while the fault lasts."""
        lasts = ledger.notes.number(cls.rules[0]) % 2
        return ledger.notes.get(f"{cls.rules[0]}-notes").splitlines() if lasts else None

    def why_over(self, now: Now) -> str | None:
        with ignoring(*DENIED):  # It stays in view if it can't be checked.
            return PUT_RIGHT if self.check(now.bucket, now.lock_tables) is None else None
        return None


class Unversioned(Fault):
    rules, headline = ("unversioned",), "Versioning is off"
    reason = "Versioning is off, so the guard can neither compare nor restore any state."

    @staticmethod
    def check(bucket: Bucket, tables: LockTables) -> list[str] | None:
        return None if bucket.versioned() else []

    def commands(self) -> Steps:
        yield Step("Turn versioning on", VERSIONING_FIX.format(bucket=shlex.quote(self.incident.bucket)))
        yield from super().commands()


class NoEvents(Fault):
    rules, headline = ("no-events",), "Events are off"
    reason = (
        "The bucket sends no events to EventBridge. Until it does, the guard lists it every minute, or less "
        f"often if it is very large, so a restore comes later. {EVENTS_FIX}"
    )

    @staticmethod
    def check(bucket: Bucket, tables: LockTables) -> list[str] | None:
        return None if bucket.sends_events() else []


class MissingLockTable(Fault):
    rules, headline = ("no-lock-table",), "Lock table is missing"
    reason = (
        "A table in the setting `lock_tables` doesn't exist. The guard goes on without it. "
        "Correct its name, or take it out of the settings."
    )

    @staticmethod
    def check(bucket: Bucket, tables: LockTables) -> list[str] | None:
        return [f"Missing: {name}." for name in tables.missing()] or None


class UnreadableLockTable(Fault):
    rules, headline = ("unreadable-lock-table",), "Lock table can't be read"
    reason = (
        "The guard can't read a DynamoDB table that may hold Terraform's locks. It still restores states, "
        "but where a backend uses that table, it can neither take the lock nor correct the digest. "
        f"{ADMIT_TO_TABLE} If no backend of this bucket uses the table, resolve this incident."
    )

    @staticmethod
    def check(bucket: Bucket, tables: LockTables) -> list[str] | None:
        return in_words(tables.refusing()) or None

    def why_over(self, now: Now) -> str | None:
        """What a person's credentials can read says nothing of that."""
        return PUT_RIGHT if self.last_found(now.ledger) is None else None
