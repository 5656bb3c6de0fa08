"""Carrying out one key's plan."""

import os
from functools import partial
from itertools import islice, takewhile

from tfstate_guard.alerts.alert import as_alert
from tfstate_guard.aws import AWS_ERRORS
from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.errors import UserError
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.incident import BY_HAND, Counts, Incident, Versions, alert_id
from tfstate_guard.parallel import in_order
from tfstate_guard.restore import manual
from tfstate_guard.rules.assessment import Writer
from tfstate_guard.state.header import SERIAL_LIMIT
from tfstate_guard.state.snapshot import NOTHING, Version
from tfstate_guard.text import iso_time
from tfstate_guard_cli.common.connect import caller, lease
from tfstate_guard_cli.restore.plan import Plan, SetAside

_VERSIONS_BEFORE_SOURCE = 100


def carry_out(guard: GuardedBucket, plan: Plan, source: Version) -> None:
    incident, aside = alert_id(guard.bucket.name, plan.key, "manual", plan.head.id), plan.set_aside
    if aside:
        _write_file(aside)  # First, so that those objects are never untracked.
    if not plan.writes_state:
        plan.leave("The state keeps the new objects.")
        return
    try:
        _write_state(guard, plan, source, incident)
    except BaseException as error:
        # Whoever destroyed what the file lists would destroy what the state still tracks.
        if aside and not _may_have_landed(guard.bucket, plan, incident):
            aside.to.file.unlink()
            aside.written = False
        elif aside and isinstance(error, manual.CannotRestore):
            raise manual.CannotRestore(
                f"{error}. Destroy nothing that {aside.to.file} lists, since the state may still track it"
            ) from None
        raise


def _write_file(aside: SetAside) -> None:
    path = aside.to.file
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(path, "xb", opener=partial(os.open, mode=0o600)) as file:
            file.write(aside.state)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise UserError(f"{path} can't be written ({error.strerror}), so nothing was changed") from None
    aside.written = True


def _may_have_landed(bucket: Bucket, plan: Plan, incident: str) -> bool:
    try:
        later = takewhile(lambda version: version != plan.head, bucket.versions(plan.key))
        return any((m := bucket.metadata(plan.key, v).mark) and m.incident == incident for v in later)
    except AWS_ERRORS:
        return True


def _write_state(guard: GuardedBucket, plan: Plan, source: Version, incident: str) -> None:
    # Slow, so before the lease starts to run out.
    highest = top_serial(guard.bucket, plan.key, plan.head if plan.source_key else source)
    with lease(guard, plan.key) as writer:
        writer.record.saw_serial(highest)
        written = manual.restore(writer, incident, source, plan.head, plan.merged, source_key=plan.source_key)
    plan.outcome, plan.written, plan.digest, plan.hold = "restored", written.version, written.digest, None
    if written.by_hand:
        plan.aftermath.append(written.by_hand)
    if guard.deployed:
        try:
            record = _incident(guard, plan, incident, source, written.version)
            guard.ledger.incidents.record(record, as_alert(record), tell=False)
        except AWS_ERRORS as error:
            plan.aftermath.append(f"The guard's table has no record of this restore: {error}")


def top_serial(bucket: Bucket, key: str, source: Version) -> int | None:
    """A ledger knows only the versions that its guard has judged."""
    if source == NOTHING.version:
        return None
    later = takewhile(lambda version: version.id != source.id, bucket.versions(key))
    listed = [*later, source, *islice(bucket.versions(key, before=source), _VERSIONS_BEFORE_SOURCE)]

    def serial(version: Version) -> int | None:
        first = bucket.metadata(key, version).header.serial
        # A tool that sorts keys puts the serial last.
        return bucket.read(key, version).serial if first is None else first

    return max((s for s in in_order(serial, listed) if s is not None and s < SERIAL_LIMIT), default=None)


def _incident(guard: GuardedBucket, plan: Plan, incident: str, source: Version, written: Version) -> Incident:
    who = caller(guard.aws)["Arn"]
    return Incident(
        id=incident,
        time=iso_time(written.time),
        bucket=guard.bucket.name,
        key=plan.key,
        verdict="ok",
        rule=BY_HAND,
        reason=f"{who} restored {'objects of ' if plan.merged else ''}version {source.id} by hand.",
        severity="info",
        action="repaired" if plan.merged else "restored",
        counts=Counts(departed=len(plan.dropped), put_back=len(plan.comes_back)),
        versions=Versions(plan.head.id, written.id, written.id),
        writer=Writer(who, "tfstate-guard restore"),
    )
