"""From an S3 event, as EventBridge delivers it, to the key to look at."""

from typing import Annotated, NamedTuple

import msgspec
from msgspec import Struct

from tfstate_guard.aws import Clients
from tfstate_guard.backend.lock import LOCK_SUFFIX
from tfstate_guard.settings import Settings

_SWEEP = "Sweep"


class MalformedEvent(Exception):
    pass


class _Bucket(Struct):
    name: str


class _Object(Struct, rename="kebab"):
    key: Annotated[str, msgspec.Meta(min_length=1, max_length=1024)]
    version_id: str | None = None


class _Detail(Struct):
    bucket: _Bucket
    object: _Object


class _Event(Struct, rename="kebab"):
    detail_type: str
    detail: _Detail


class KeyEvent(NamedTuple):
    key: str
    version: str | None
    from_sweep: bool


def sweep_event(bucket: str, key: str) -> str:
    return msgspec.json.encode(_Event(_SWEEP, _Detail(_Bucket(bucket), _Object(key)))).decode()


def queue_looks(aws: Clients, settings: Settings, keys: list[str], delay: int = 0) -> None:
    """Up to ten. One that SQS refuses is left to the next sweep."""
    later = {"DelaySeconds": delay} if delay else {}
    bodies = (sweep_event(settings.bucket, key) for key in keys)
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
    if key.endswith(LOCK_SUFFIX):
        # A freed lock ends a wait at once.
        key = key.removesuffix(LOCK_SUFFIX) if event.detail_type == "Object Deleted" else ""
    asked = KeyEvent(key, event.detail.object.version_id, event.detail_type == _SWEEP)
    return asked if key and not settings.excludes(key) else None
