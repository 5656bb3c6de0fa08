"""A key's versions, newest first, at a cost that doesn't grow with the bucket or the key's history."""

from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from tfstate_guard.state.snapshot import Version

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

_FIRST_PAGE, _LARGEST_PAGE = 8, 1000


def listed(item: Any) -> Version:
    """From an entry of any listing."""
    time = int(item["LastModified"].timestamp())
    return Version(item.get("VersionId", ""), time, item.get("ETag"), item.get("Size", 0))


def list_versions(s3: "S3Client", bucket: str, key: str, before: Version | None = None) -> Iterator[Version]:
    size = _FIRST_PAGE
    while True:
        after: Any = {"KeyMarker": key, "VersionIdMarker": before.id} if before else {}
        page = s3.list_object_versions(Bucket=bucket, Prefix=key, MaxKeys=size, **after)
        kinds: list[Any] = [page.get("Versions", []), page.get("DeleteMarkers", [])]
        # The prefix also matches longer keys. They sort later, so the first of them ends this key.
        objects, markers = (deque(item for item in items if item["Key"] == key) for items in kinds)
        last_page = not page["IsTruncated"] or len(objects) + len(markers) < sum(map(len, kinds))
        while item := _pop_newest(objects, markers):
            yield (before := listed(item))
        if objects or markers:
            size = 1  # boto3 splits the two kinds. Only a page of one shows which came first.
        elif last_page:
            return
        else:
            size = min(size * _FIRST_PAGE, _LARGEST_PAGE)


def _pop_newest(objects: deque[Any], markers: deque[Any]) -> Any:
    """None if both are empty, or if their first entries date from the same second."""
    if not (objects and markers):
        return (objects or markers).popleft() if objects or markers else None
    first, second = ((items[0]["IsLatest"], listed(items[0]).time) for items in (objects, markers))
    return None if first == second else (objects if first > second else markers).popleft()
