"""One key that is deleted again was meant to go. Many are a job that keeps deleting them."""

from itertools import islice

from tfstate_guard.incident import Incident
from tfstate_guard.ledger.keys import KeyWriter
from tfstate_guard.state.snapshot import Version
from tfstate_guard.text import counted, iso_time

_MANY, _MOST_ASKED = 3, 12


def with_repeated_job(writer: KeyWriter, incident: Incident, delete: Version) -> Incident:
    """For a delete that stands, because one was undone shortly before."""
    undone = writer.bursts.undone_deletes(delete.time) if writer.bursts else {}
    if len(undone) < _MANY:
        return incident
    # A job deletes in the order of the keys, so the nearest ones before this have had their turn.
    keys = sorted(undone.keys() - {writer.key})
    nearest = [key for key in reversed(keys) if key < writer.key] + [key for key in keys if key > writer.key]
    again = (key for key in nearest[:_MOST_ASKED] if (head := writer.bucket.head(key)) and head.deleted)
    if len(list(islice(again, _MANY - 1))) < _MANY - 1:
        return incident
    return incident.with_note(
        f"The guard restored {counted(len(undone), 'deleted key')} within the hour, and others are "
        "deleted again too. That looks like a job that repeats, such as `aws s3 sync --delete`.",
        severity="critical",
        repeats=iso_time(min(undone.values()) - 1),
    )
