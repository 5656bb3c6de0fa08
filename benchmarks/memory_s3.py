"""A versioned bucket that answers botocore in place of S3. A call costs only what it returns."""

import hashlib
import io
import time
from bisect import bisect_left
from collections.abc import Iterable
from datetime import UTC, datetime
from types import SimpleNamespace
from typing import Any, NamedTuple

import botocore.handlers
from botocore.response import StreamingBody

Fields = dict[str, Any]


class Write(NamedTuple):
    key: str
    id: str
    time: int
    body: bytes | None  # None for a delete marker.

    def fields(self) -> Fields:
        fields = {
            "Key": self.key,
            "VersionId": self.id,
            "LastModified": datetime.fromtimestamp(self.time, UTC),
        }
        if self.body is None:
            return fields
        etag = hashlib.md5(self.body, usedforsecurity=False).hexdigest()
        return fields | {"ETag": f'"{etag}"', "Size": len(self.body)}


class MemoryBucket:
    def __init__(self, writes: Iterable[Write]) -> None:
        """No two writes of one key may share a second."""
        self._versions = sorted(writes, key=lambda write: (write.key, -write.time))
        self._places = {(write.key, write.id): place for place, write in enumerate(self._versions)}
        self._heads = {write.key: write for write in reversed(self._versions)}
        self._current = sorted(write for write in self._heads.values() if write.body is not None)
        self.seconds: list[float] = []  # The CPU time of each answer.

    def replace_s3(self) -> None:
        """For every later session of this process, whichever bucket it names."""
        handlers: list[Any] = botocore.handlers.BUILTIN_HANDLERS
        handlers += [("before-parameter-build.s3", _keep_parameters), ("before-call.s3", self._respond)]

    def _respond(self, model: Any, context: Fields, **_: object) -> tuple[object, Fields]:
        start = time.thread_time()
        answer = self._answer(model.name, context["asked"])
        self.seconds.append(time.thread_time() - start)
        return SimpleNamespace(status_code=404 if "Error" in answer else 200), answer

    def _answer(self, operation: str, asked: Fields) -> Fields:
        match operation:
            case "HeadBucket":
                return {"BucketRegion": "us-east-1"}
            case "GetBucketVersioning":
                return {"Status": "Enabled"}
            case "GetObject":
                return self._object(asked)
            case "ListObjectVersions" if "Delimiter" not in asked:
                return self._list_versions(asked)
            case "ListObjectsV2" if not asked.keys() & {"Delimiter", "StartAfter"}:
                return self._list_objects(asked)
        raise NotImplementedError(f"The stand-in for S3 can't answer {operation} with {sorted(asked)}.")

    def _object(self, asked: Fields) -> Fields:
        key, version = asked["Key"], asked.get("VersionId")
        write = self._versions[self._places[key, version]] if version else self._heads.get(key)
        if write is None or (body := write.body) is None:
            return {"Error": {"Code": "NoSuchKey"}}
        if "Range" in asked:
            first, last = map(int, asked["Range"].removeprefix("bytes=").split("-"))
            body = body[first : last + 1]
        stream = StreamingBody(io.BytesIO(body), len(body))
        return write.fields() | {"Body": stream, "ContentType": "application/json", "Metadata": {}}

    def _list_versions(self, asked: Fields) -> Fields:
        after = self._places[asked["KeyMarker"], asked["VersionIdMarker"]] if "KeyMarker" in asked else -1
        page, more = _page(self._versions, after, asked)
        answer: Fields = {"IsTruncated": more}
        for write in page:
            listed = answer.setdefault("DeleteMarkers" if write.body is None else "Versions", [])
            listed.append(write.fields() | {"IsLatest": self._heads[write.key] is write})
        return answer | ({"NextKeyMarker": page[-1].key, "NextVersionIdMarker": page[-1].id} if more else {})

    def _list_objects(self, asked: Fields) -> Fields:
        page, more = _page(self._current, int(asked.get("ContinuationToken", -1)), asked)
        answer: Fields = {"IsTruncated": more, "Contents": [write.fields() for write in page]}
        return answer | ({"NextContinuationToken": str(bisect_left(self._current, page[-1]))} if more else {})


def _keep_parameters(params: Fields, context: Fields, **_: object) -> None:
    """`before-call` gets them only as an HTTP request."""
    context["asked"] = params


def _page(listed: list[Write], after: int, asked: Fields) -> tuple[list[Write], bool]:
    prefix, size = asked.get("Prefix", ""), min(1000, asked.get("MaxKeys", 1000))
    start = max(after + 1, bisect_left(listed, prefix, key=lambda write: write.key))
    end = bisect_left(listed, True, start, key=lambda write: not write.key.startswith(prefix))
    return listed[start : min(end, start + size)], end > start + size
