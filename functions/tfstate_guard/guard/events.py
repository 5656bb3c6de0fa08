"""The queue's messages: S3's events, as EventBridge delivers them, and those that the guard sends itself."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Annotated, NamedTuple

import msgspec
from botocore.exceptions import ClientError
from msgspec import Struct

from tfstate_guard.aws import AWS_ERRORS, Clients
from tfstate_guard.grouping import batched
from tfstate_guard.incident import Request
from tfstate_guard.json_data import BAD_JSON, from_json
from tfstate_guard.problems.erased import ERASURE
from tfstate_guard.settings import BATCH_SIZE, LOCK_SUFFIX, Settings

_SWEEP, _JOURNAL = "Sweep", "Journal"
SUMMARY, LISTING = "Summary", "Listing"  # These are about the whole bucket.
SUMMARY_DELAY_SECONDS = 60
_LONGEST_WORD = 200
# Lambda drops a message that about 16 invocations in a row have led to, and mails the account's owner.
_MOST_HOPS = 6
_hops = ContextVar("hops", default=0)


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
    journal: str | None = None  # To watch, instead of a check of the key.
    deleted: bool = False
    unlocked: bool = False


class Origin(Struct, rename="kebab"):
    """What any message says of itself."""

    detail_type: str = ""
    earlier_hops: int = 0

    @property
    def hops(self) -> int:
        """How many invocations in a row have led to it."""
        return self.earlier_hops + (self.detail_type in (_SWEEP, _JOURNAL, SUMMARY, LISTING))


def origin_of(body: str) -> Origin:
    return from_json(body, Origin) or Origin()


@contextmanager
def in_chain(hops: int) -> Iterator[None]:
    """No message leads back to its own kind. But an invocation serves ten, so batches can join chains."""
    token = _hops.set(hops)
    try:
        yield
    finally:
        _hops.reset(token)


def summary_event(bucket: str) -> str:
    return _body({"detail-type": SUMMARY, "bucket": bucket})


def queue_summary(aws: Clients, settings: Settings) -> None:
    """Later, so that one summary has the whole burst."""
    _send(aws, settings, [(summary_event(settings.bucket), SUMMARY_DELAY_SECONDS)])


def queue_listings(aws: Clients, settings: Settings, delays: Sequence[int]) -> None:
    body = _body({"detail-type": LISTING, "bucket": settings.bucket})
    for batch in batched(delays, BATCH_SIZE):
        _send(aws, settings, [(body, delay) for delay in batch])


def sweep_event(bucket: str, key: str) -> str:
    return _body(msgspec.to_builtins(_Event(_SWEEP, _Detail(_Bucket(bucket), _Object(key)))))


def queue_looks(aws: Clients, settings: Settings, keys: list[str], delay: int = 0) -> None:
    """Up to ten."""
    _send(aws, settings, [(sweep_event(settings.bucket, key), delay) for key in keys])


def queue_watch(aws: Clients, settings: Settings, key: str, journal: str) -> None:
    event = _Event(_JOURNAL, _Detail(_Bucket(settings.bucket), _Object(key, journal)))
    _send(aws, settings, [(_body(msgspec.to_builtins(event)), 0)])


def _body(fields: Mapping[str, object]) -> str:
    """In ASCII, since SQS refuses some characters that a key can have."""
    chain = {"earlier-hops": hops} if (hops := _hops.get()) else {}
    return json.dumps({**fields, **chain}, separators=(",", ":"))


def _send(aws: Clients, settings: Settings, messages: list[tuple[str, int]]) -> None:
    """Each with its delay, and twice if need be. At the end of a chain it leaves them to the next sweep."""
    if _hops.get() >= _MOST_HOPS:
        return
    entries = [
        {"Id": str(number), "MessageBody": body, **({"DelaySeconds": delay} if delay else {})}
        for number, (body, delay) in enumerate(messages)
    ]
    send = partial(aws("sqs").send_message_batch, QueueUrl=settings.events_queue_url)
    with suppress(*AWS_ERRORS):
        failed = {each["Id"] for each in send(Entries=entries).get("Failed", [])}
        entries = [entry for entry in entries if entry["Id"] in failed]
    if entries and (refusals := send(Entries=entries).get("Failed")):
        raise ClientError({"Error": {"Code": refusals[0]["Code"]}}, "SendMessageBatch")


def key_event(body: str, settings: Settings) -> KeyEvent | None:
    """None if the event needs no look. EventBridge doesn't URL-encode keys."""
    try:
        event = msgspec.json.decode(body, type=_Event)
    except BAD_JSON as error:
        raise MalformedEvent(f"it is no S3 event from EventBridge: {error}") from None
    if event.detail.bucket.name != settings.bucket:
        raise MalformedEvent("it is about another bucket")
    key = event.detail.object.key
    if event.detail_type == _JOURNAL:
        return KeyEvent(key, None, False, {}, event.detail.object.version_id)
    deleted = event.detail_type == "Object Deleted"
    if unlocked := deleted and key.endswith(LOCK_SUFFIX):  # A freed lock ends a wait at once.
        key = key.removesuffix(LOCK_SUFFIX)
    detail, requests = event.detail, {}
    if detail.requester and (version := detail.object.version_id):
        erasure = ERASURE if detail.deletion_type == "Permanently Deleted" else ""
        words = (text and text[:_LONGEST_WORD] for text in (detail.source_ip_address, detail.reason))
        requests[erasure + version] = Request(detail.requester[:_LONGEST_WORD], *words)
    from_sweep = event.detail_type == _SWEEP
    asked = KeyEvent(
        key, detail.object.version_id, from_sweep, requests, None, deleted and not unlocked, unlocked
    )
    return asked if key and not settings.excludes(key) else None
