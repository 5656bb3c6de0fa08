"""From an S3 event, as EventBridge delivers it, to the key to look at."""

from typing import Annotated, NamedTuple

import msgspec
from msgspec import Struct

from tfstate_guard.alerts.alert import Request
from tfstate_guard.aws import Clients
from tfstate_guard.backend.lock import LOCK_SUFFIX
from tfstate_guard.incidents.erased import ERASURE
from tfstate_guard.settings import Settings

_SWEEP, _SUMMARY, _JOURNAL = "Sweep", "Summary", "Journal"
_SUMMARY_DELAY_SECONDS, _LONGEST_WORD = 60, 200


class MalformedEvent(Exception):
    pass


class _Bucket(Struct):
    name: str


class _Object(Struct, rename="kebab"):
    key: Annotated[str, msgspec.Meta(min_length=1, max_length=1024)]
    version_id: str | None = None


class _Detail(Struct, rename="kebab", omit_defaults=True):
    bucket: _Bucket
    object: _Object
    requester: str | None = None
    source_ip_address: str | None = None
    reason: str | None = None
    deletion_type: str | None = None


class _Event(Struct, rename="kebab"):
    detail_type: str
    detail: _Detail


class KeyEvent(NamedTuple):
    key: str
    version: str | None
    from_sweep: bool
    requests: dict[str, Request]  # Who made the version, if the event says.
    journal: str | None = None  # To watch, instead of a look at the key.


def summary_event(bucket: str) -> str:
    return msgspec.json.encode({"detail-type": _SUMMARY, "bucket": bucket}).decode()


def queue_summary(aws: Clients, settings: Settings) -> None:
    """Later, so that one summary has the whole burst."""
    _send(aws, settings, [summary_event(settings.bucket)], _SUMMARY_DELAY_SECONDS)


def sweep_event(bucket: str, key: str) -> str:
    return msgspec.json.encode(_Event(_SWEEP, _Detail(_Bucket(bucket), _Object(key)))).decode()


def queue_looks(aws: Clients, settings: Settings, keys: list[str], delay: int = 0) -> None:
    """Up to ten. One that SQS refuses is left to the next sweep."""
    _send(aws, settings, [sweep_event(settings.bucket, key) for key in keys], delay)


def queue_watch(aws: Clients, settings: Settings, key: str, journal: str) -> None:
    event = _Event(_JOURNAL, _Detail(_Bucket(settings.bucket), _Object(key, journal)))
    _send(aws, settings, [msgspec.json.encode(event).decode()])


def _send(aws: Clients, settings: Settings, bodies: list[str], delay: int = 0) -> None:
    later = {"DelaySeconds": delay} if delay else {}
    entries = [{"Id": str(number), "MessageBody": body, **later} for number, body in enumerate(bodies)]
    aws("sqs").send_message_batch(QueueUrl=settings.events_queue_url, Entries=entries)


def key_event(body: str, settings: Settings) -> KeyEvent | None:
    """None if the event needs no look. EventBridge doesn't URL-encode keys."""
    try:
        event = msgspec.json.decode(body, type=_Event)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise MalformedEvent(f"it is no S3 event from EventBridge: {error}") from None
    if event.detail.bucket.name != settings.bucket:
        raise MalformedEvent("it is about another bucket")
    key = event.detail.object.key
    if event.detail_type == _JOURNAL:
        return KeyEvent(key, None, False, {}, event.detail.object.version_id)
    if key.endswith(LOCK_SUFFIX):
        # A freed lock ends a wait at once.
        key = key.removesuffix(LOCK_SUFFIX) if event.detail_type == "Object Deleted" else ""
    detail, requests = event.detail, {}
    if detail.requester and (version := detail.object.version_id):
        erasure = ERASURE if detail.deletion_type == "Permanently Deleted" else ""
        words = (text and text[:_LONGEST_WORD] for text in (detail.source_ip_address, detail.reason))
        requests[erasure + version] = Request(detail.requester[:_LONGEST_WORD], *words)
    asked = KeyEvent(key, detail.object.version_id, event.detail_type == _SWEEP, requests)
    return asked if key and not settings.excludes(key) else None
