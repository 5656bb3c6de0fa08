"""Putting an earlier version back, under the locks: record, put, correct the digest, unlock and report.

Whatever stops it, `finish_pending` ends it: finished if the put took effect, else as if it never began.
"""

import hashlib
from collections.abc import Iterator
from functools import partial
from itertools import chain, pairwise, takewhile

from botocore.exceptions import ClientError
from msgspec import Struct
from msgspec.structs import replace

from tfstate_guard.aws import denial, refused_for_good
from tfstate_guard.backend.encryption import by_owners, may_replace
from tfstate_guard.backend.lock_tables import in_words
from tfstate_guard.backend.locks import CurrentLocks
from tfstate_guard.backend.spliced import Pieces, spliced
from tfstate_guard.incident import Incident
from tfstate_guard.incidents.record import report
from tfstate_guard.ledger.keys import KeyReader, KeyWriter, Pending
from tfstate_guard.ledger.lease import RetryLater
from tfstate_guard.restore.hold import give_up
from tfstate_guard.rules.plan import PastRestore
from tfstate_guard.state.header import glimpse
from tfstate_guard.state.hold_entry import HoldEntry
from tfstate_guard.state.model import State
from tfstate_guard.state.rewrite import rewritten
from tfstate_guard.state.snapshot import (
    CLOCK_SLACK_SECONDS,
    HELD,
    NOTHING,
    RELEASED,
    RETRACTED,
    Mark,
    Snapshot,
    Version,
    VersionMetadata,
)

WITH_A_TABLE = "If your backend sets `dynamodb_table`"
_ACTIONS = {"repair": "repaired", "undo": "undone", RETRACTED: "undone", HELD: "held", RELEASED: "released"}


class Prepared(Struct, frozen=True):
    """All that takes time or memory comes before the lock, so that running out of either leaves none."""

    kind: str
    source: Version
    like: Version  # Whose tags it takes,
    metadata: VersionMetadata  # and its content type, with the encryption to ask for, for the lock file too.
    data: Pieces | None = None  # None for a delete.
    serial: int | None = None
    entry: HoldEntry | None = None


def prepare(
    reader: KeyReader,
    kind: str,
    source: Snapshot,
    merged: bytes | None = None,
    head: Snapshot | None = None,
    source_key: str | None = None,
    entry: HoldEntry | None = None,
    keep_digest: bool = False,
) -> Prepared:
    """To put `source` back whole or, if given, `merged`: the head with some of its objects.

    `source_key` is given if the source is no version of this key. The result has no hold entry but `entry`.
    `keep_digest` is for a key whose digest is out of reach. It may still be that of the source's own bytes.
    """
    version, like = source.version, head if source_key and head else source
    own, latest = source.metadata, None
    if merged and head:  # It holds the secrets of both versions, so it never drops the KMS key of either.
        if head.by_terraform and (head.metadata.under_kms or not own.under_kms):
            like, own = head, head.metadata
        latest = None if own.under_kms else head.metadata
    elif kind in ("undo", RETRACTED) and not (source.by_terraform and own.under_kms):
        # A delete or a stray upload shows no key of the owners'. The restore over it does.
        latest = next(reader.bucket.recent(reader.key, version), None)
    else:  # The owners may have moved to KMS since, or to another key.
        latest = next((m for m in reader.bucket.recent(reader.key, version) if by_owners(m, own)), None)
    if latest and latest.encryption and may_replace(latest.encryption, own.encryption):
        own = latest if version.deleted else replace(own, encryption=latest.encryption)
    if isinstance(source.content, State):
        if keep_digest and not (merged or entry or source.hold):
            return Prepared(kind, version, like.version, own, [source.content.data], source.serial)
        # Above every serial seen, or a plan saved against the lost state would still apply.
        reader.record.saw_serial(source.content.serial)
        serial = (reader.record.top_serial or 0) + 1
        had_entry, bucket = source.hold is not None and not merged, reader.bucket.name
        data = rewritten(
            merged or source.content.data, serial, had_entry=had_entry, entry=entry, bucket=bucket
        )
        return Prepared(kind, version, like.version, own, data, serial, entry)
    if merged:  # It has its serial, since it is encrypted or the first.
        return Prepared(kind, version, like.version, own, [merged], glimpse(merged).serial)
    if version.deleted:
        return Prepared(kind, version, version, own)
    return Prepared(
        kind, version, like.version, own, [reader.bucket.download(source_key or reader.key, version)[0]]
    )


def write(writer: KeyWriter, pending: Pending, new: Prepared, incident: Incident | None = None) -> Version:
    """Afterwards `pending.alert` is the incident as it was reported."""
    pending.mark = mark = Mark(pending.mark.incident, new.kind, new.source.id, pending.over.id)
    pending.serial, pending.entry, pending.alert = new.serial, new.entry, incident
    if new.data:
        pending.md5 = hashlib.file_digest(
            spliced(new.data), partial(hashlib.md5, usedforsecurity=False)
        ).hexdigest()
    writer.save()
    if new.data:
        writer.bucket.put_over(writer.key, pending.over, new.data, new.like, new.metadata, mark)
    else:
        writer.bucket.delete_over(writer.key, pending.over)
    if written := finish_pending(writer):
        return written
    raise RetryLater("A newer version arrived.")


def finish_pending(writer: KeyWriter) -> Version | None:
    """Returns the version that it wrote, if it took effect."""
    record = writer.record
    if (pending := record.pending) is None:
        return None
    versions = pairwise(chain(writer.versions(), [NOTHING.version]))
    if (found := _find_written(writer, pending, versions)) is None:
        give_up(writer, pending)
        return None
    written, before = found
    # S3's condition can't tell the judged version from an equal one, so others can have come in between.
    earlier = chain([before], (version for _, version in versions))
    between = takewhile(lambda v: v.id != pending.over.id and v.time >= pending.over.time, earlier)
    has_skipped = any(v.etag not in (None, pending.over.etag, written.etag) for v in between)
    by_hand, kind = _correct_digest(writer, pending, written), pending.mark.kind
    if pending.undoes_a_hold and pending.was_held and writer.bucket.head(writer.key) != written:
        pending.keep_lock = True
    if not pending.keep_lock and (pending.locking or pending.in_case or pending.was_held):
        writer.locks.free(pending.lock, pending.locking.tables)
    if pending.alert and writer.incidents:
        pending.alert = incident = _as_done(pending.alert, pending, written, by_hand)
        report(writer.incidents, incident)
        if incident.wrote:
            record.add_restore(PastRestore(written.time, incident.rule, pending.deleted))
        if incident.wrote and pending.deleted and writer.bursts:
            writer.bursts.note_undone_delete(writer.key, pending.over.time)
    record.saw_serial(pending.serial)
    if kind == "undo" or pending.undoes_a_hold:
        record.last_undo = written.id
    # A release settles no version that is still unjudged.
    if kind != RELEASED or record.cursor == pending.over:
        record.cursor, record.was_state, record.gone = written, not written.deleted, {}
        if has_skipped:
            record.cursor, record.own_write = pending.over, written.id
    record.pending, had = None, writer.indexed.summary
    if (
        had
        and kind in ("restore", RELEASED)
        and had.version == pending.mark.source
        and record.cursor == written
    ):
        # It has the objects of the version that the index has, so that is right as it is.
        serial = pending.serial or had.serial
        writer.indexed.summary = replace(had, version=written.id, serial=serial, hold=pending.entry)
    writer.save()
    return written


def _as_done(incident: Incident, pending: Pending, written: Version, by_hand: str | None) -> Incident:
    if by_hand and by_hand not in incident.notes:
        incident = incident.with_note(by_hand, digest=pending.md5)
    kind, held = pending.mark.kind, bool(pending.entry or (pending.keep_lock and pending.locking))
    versions = replace(incident.versions, restored=None if kind in (HELD, RELEASED) else written.id)
    return replace(incident, action=_ACTIONS.get(kind, "restored"), held=held, versions=versions)


def how_to_set_digest(writer: KeyWriter, md5: str | None) -> str:
    return (
        f'{WITH_A_TABLE}, Terraform may now say that "state data in S3 does not have the expected content". '
        f"If it does, open that table, and set Digest to {md5} in the item {writer.locks.path}-md5."
    )


def digest_left_to_a_person(writer: KeyWriter, pending: Pending) -> str | None:
    if pending.md5 is None:
        return None
    by_hand = how_to_set_digest(writer, pending.md5)
    if pending.unread:
        return f"{' '.join(in_words(pending.unread))} {by_hand}"
    return None if pending.locking else by_hand  # Its table may be in another account or region.


def _find_written(
    writer: KeyWriter, pending: Pending, versions: Iterator[tuple[Version, Version]]
) -> tuple[Version, Version] | None:
    """With the version before it."""
    if pending.mark.kind == "hold":
        return None
    for version, predecessor in versions:
        if version.id == pending.over.id or version.time < pending.over.time - CLOCK_SLACK_SECONDS:
            break
        is_its_delete = version.deleted and predecessor.id == pending.over.id  # A marker can carry no mark.
        if writer.metadata(version).mark == pending.mark if pending.md5 else is_its_delete:
            return version, predecessor
    return None


def _correct_digest(writer: KeyWriter, pending: Pending, written: Version) -> str | None:
    """Returns what a person must still do, if anything."""
    try:
        # Terraform writes the state and then the digest, so read them in the other order.
        seen = writer.locks.look() if pending.locking.tables else CurrentLocks()
        pending.unread |= {
            table: why for table, why in seen.unread.items() if table in pending.locking.tables
        }
        for table in writer.locks.known(pending.locking.tables):
            if writer.bucket.head(writer.key) == written:
                writer.locks.set_digest(table, pending.md5, replacing=seen.digests.get(table))
    except ClientError as error:
        if not (pending.alert and refused_for_good(error)):
            raise
        by_hand = how_to_set_digest(writer, pending.md5)
        return f"The state is back, but {denial(error)}. {by_hand}"
    return digest_left_to_a_person(writer, pending)
