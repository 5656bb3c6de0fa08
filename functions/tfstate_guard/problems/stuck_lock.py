"""A lock has been taken for an hour with no new snapshot, or the guard can't free its own."""

from tfstate_guard.aws import denial
from tfstate_guard.backend.lock import Lock
from tfstate_guard.backend.locks import StillLocked
from tfstate_guard.incident import Incident, alert_id
from tfstate_guard.problems.faults import Notice
from tfstate_guard.problems.now import Now
from tfstate_guard.rules.assessment import Writer


class StuckLock(Notice):
    rules, headline, own_advice = ("stuck-lock",), "Stuck lock", False

    @classmethod
    def of_a_run(cls, bucket: str, key: str, lock: Lock) -> Incident:
        brief = lock.brief()
        reason = (
            f"The lock {brief.id} has been taken for over an hour, with no new snapshot. If that run was "
            "killed, it may have created objects that no state tracks, or left an errored.tfstate where it "
            f"ran. Look there before you free the lock with `{lock.force_unlock}`."
        )
        writer = Writer(brief.who, brief.operation)
        return cls.raised(_id(bucket, key, lock), bucket, key, reason=reason, writer=writer)

    @classmethod
    def of_the_guard(cls, bucket: str, key: str, stuck: StillLocked) -> Incident:
        reason = (
            f"The guard can't free its own lock {stuck.lock.brief().id}, since {denial(stuck)}. Terraform "
            "can't run until it is freed. The guard keeps trying, and any alert for a restore under this "
            "lock follows then."
        )
        return cls.raised(_id(bucket, key, stuck.lock), bucket, key, reason=reason, held=True)

    def standing(self) -> str:
        return "No other run can start until that lock is freed."

    def why_over(self, now: Now) -> str | None:
        incident, locks = self.incident, (now.locks.foreign, now.locks.hold)
        taken = any(lock and _id(incident.bucket, incident.key, lock) == incident.id for lock in locks)
        return None if taken or now.may_be_locked_unseen() else "The lock was freed."


def _id(bucket: str, key: str, lock: Lock) -> str:
    return alert_id(bucket, "stuck-lock", f"{key} {lock.brief().id}")
