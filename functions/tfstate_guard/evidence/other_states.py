"""The other states of the bucket, newest first, as far as time allows."""

import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from botocore.exceptions import ClientError
from msgspec import Struct

from tfstate_guard.backend.bucket import Bucket, unreadable
from tfstate_guard.backend.lock import LOCK_SUFFIX
from tfstate_guard.state.header import HEADER_BYTES, glimpse
from tfstate_guard.state.model import Content, Encrypted, State, StateObject
from tfstate_guard.state.read import SIZE_LIMIT, read_state

_AT_ONCE, _BYTES_AT_ONCE = 8, 64 * 1024 * 1024
_SNIFF_OVER_BYTES = 1024 * 1024
_REMEMBERED_OBJECTS = 200_000


class OtherState(Struct, frozen=True):
    key: str
    written: int
    lineage: str | None
    objects: list[StateObject]  # The remote ones.


def describe(key: str, written: int, content: Content) -> OtherState | None:
    if isinstance(content, State):
        return OtherState(key, written, content.lineage, [o for o in content.objects if o.remote])
    return OtherState(key, written, content.lineage, []) if isinstance(content, Encrypted) else None


class OtherStates:
    """Remembers what it has read by ETag, so that a burst of losses reads each state once."""

    def __init__(self, bucket: Bucket, excludes: Callable[[str], bool] = lambda _: False) -> None:
        self._bucket, self._excludes = bucket, excludes
        self._known: OrderedDict[tuple[str, ...], OtherState | None] = OrderedDict()
        self._weight = 0

    def of(self, key: str, seconds: float) -> Iterator[OtherState]:
        """Raises `TimeoutError` after the last one that it had time for."""
        start = time.monotonic()
        listed, whole = self._list(key, start + seconds / 2)
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            for group in _in_groups(listed):
                unread = [item for item in group if _version(item) not in self._known]
                if unread and time.monotonic() > start + seconds:
                    raise TimeoutError
                found = {_version(item): self._known.get(_version(item)) for item in group}
                for item, neighbour in zip(unread, pool.map(self._read, unread), strict=True):
                    found[_version(item)] = neighbour
                    self._remember(item, neighbour)
                yield from filter(None, found.values())
        if not whole:
            raise TimeoutError

    def _list(self, key: str, deadline: float) -> tuple[list[Any], bool]:
        listed, whole = [], True
        for page in self._bucket.s3.get_paginator("list_objects_v2").paginate(Bucket=self._bucket.name):
            listed += [
                item
                for item in page.get("Contents", [])
                if item["Key"] != key
                and 0 < item["Size"] <= SIZE_LIMIT
                and not (item["Key"].endswith(LOCK_SUFFIX) or self._excludes(item["Key"]))
            ]
            if page["IsTruncated"] and time.monotonic() > deadline:
                whole = False
                break
        return sorted(listed, key=lambda item: item["LastModified"], reverse=True), whole

    def _read(self, item: Any) -> OtherState | None:
        def download(**options: str) -> bytes:
            found = self._bucket.s3.get_object(Bucket=self._bucket.name, Key=item["Key"], **options)
            return bytes(found["Body"].read())

        try:
            if item["Size"] > _SNIFF_OVER_BYTES and not any(
                glimpse(download(Range=f"bytes=0-{HEADER_BYTES - 1}"))
            ):
                return None
            content = read_state(download())
        except ClientError as error:
            unreadable(error)
            return None
        return describe(item["Key"], int(item["LastModified"].timestamp()), content)

    def _remember(self, item: Any, neighbour: OtherState | None) -> None:
        self._known[_version(item)] = neighbour
        self._weight += _weight(neighbour)
        while self._weight > _REMEMBERED_OBJECTS:
            self._weight -= _weight(self._known.popitem(last=False)[1])


def _version(item: Any) -> tuple[str, ...]:
    return item["Key"], item["ETag"], item["LastModified"]


def _weight(neighbour: OtherState | None) -> int:
    return 1 + (len(neighbour.objects) if neighbour else 0)


def _in_groups(listed: list[Any]) -> Iterator[list[Any]]:
    """As many as may be in memory together."""
    group: list[Any] = []
    for item in listed:
        if len(group) == 4 * _AT_ONCE or (
            group and item["Size"] + sum(i["Size"] for i in group) > _BYTES_AT_ONCE
        ):
            yield group
            group = []
        group.append(item)
    yield group
