"""Reading and writing the state bucket. Nothing here can erase a version."""

from collections.abc import Generator, Iterable, Iterator
from functools import partial
from itertools import islice, takewhile
from operator import attrgetter
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode
from weakref import WeakValueDictionary

from botocore.exceptions import ClientError

from tfstate_guard.aws import conditionally, denial, error_code, ignoring, refused_for_good
from tfstate_guard.backend.encryption import (
    Encryption,
    default_encryption,
    encryption_in,
    put_admitted,
    ranked,
)
from tfstate_guard.backend.spliced import Pieces, spliced
from tfstate_guard.backend.versions import list_versions, listed
from tfstate_guard.parallel import in_order
from tfstate_guard.settings import ERRORED_SUFFIX, LOCK_SUFFIX
from tfstate_guard.state.header import HEADER_BYTES, glimpse
from tfstate_guard.state.model import Absent, State, Unreadable
from tfstate_guard.state.read import SIZE_LIMIT, TOO_LARGE, read_state
from tfstate_guard.state.snapshot import (
    NOTHING,
    UNVERSIONED,
    Mark,
    Snapshot,
    Version,
    VersionMetadata,
    mark_in,
)

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

ERASED = Unreadable("it has expired or was erased")
_RECENT, READ_AHEAD = 10, 4
_NO_STATES = LOCK_SUFFIX, ERRORED_SUFFIX


class Bucket:
    def __init__(self, s3: "S3Client", name: str) -> None:
        self.s3, self.name = s3, name
        self._last_read = WeakValueDictionary[str, State]()  # By key, while someone else holds it.

    def versioned(self, key: str | None = None) -> bool:
        """If it may not ask, the key's versions tell: a put can only ever replace one that has no id."""
        try:
            return bool(self.s3.get_bucket_versioning(Bucket=self.name).get("Status") == "Enabled")
        except ClientError as error:
            ids = {version.id for version in self.versions(key)} if key and refused_for_good(error) else None
            if not ids or UNVERSIONED in ids:
                raise
            return True

    def sends_events(self) -> bool:
        return "EventBridgeConfiguration" in self.s3.get_bucket_notification_configuration(Bucket=self.name)

    def key_pages(
        self, prefix: str = "", after: str = ""
    ) -> Iterator[tuple[list[tuple[str, Version]], bool]]:
        """Each page of `keys`, and whether another follows."""
        start: Any = {"StartAfter": after} if after else {}
        pages = self.s3.get_paginator("list_objects_v2")
        for page in pages.paginate(Bucket=self.name, Prefix=prefix, **start):
            items = (item for item in page.get("Contents", []) if not item["Key"].endswith(ERRORED_SUFFIX))
            yield [(item["Key"], listed(item)) for item in items], page["IsTruncated"]

    def keys(self, prefix: str = "") -> Iterator[tuple[str, Version]]:
        """In order, each with its head. It has lock files, but no deleted key or failed upload."""
        return (each for page, _ in self.key_pages(prefix) for each in page)

    def state_heads(self, prefix: str = "") -> list[tuple[str, Version]]:
        return [(key, head) for key, head in self.keys(prefix) if not key.endswith(_NO_STATES)]

    def past_keys(self, prefix: str) -> list[str]:
        """With those that are deleted now, and without the console's folders."""
        return sorted({key for key, _ in self.all_versions(prefix) if not key.endswith("/")})

    def all_versions(self, prefix: str = "") -> Iterator[tuple[str, Version]]:
        """Of all but lock files and failed uploads. A key's come newest first, its deletes out of place."""
        for page in self.s3.get_paginator("list_object_versions").paginate(Bucket=self.name, Prefix=prefix):
            items: list[Any] = [*page.get("Versions", []), *page.get("DeleteMarkers", [])]
            yield from ((i["Key"], listed(i)) for i in items if not i["Key"].endswith(_NO_STATES))

    def versions(self, key: str, before: Version | None = None) -> Iterator[Version]:
        return list_versions(self.s3, self.name, key, before)

    def head(self, key: str) -> Version | None:
        return next(self.versions(key), None)

    def version_at(self, key: str, time: float) -> Version | None:
        return next((version for version in self.versions(key) if version.time <= time), None)

    def read(self, key: str, version: Version) -> Snapshot:
        if version.deleted:
            return Snapshot(version, Absent.DELETED)
        if version.size > SIZE_LIMIT:
            return Snapshot(version, TOO_LARGE, self.metadata(key, version))
        try:
            data, metadata = self.download(key, version)
        except ClientError as error:
            why = unreadable(error)
            # The listing shows that it is empty, whatever key it is under.
            is_empty = why != ERASED and version.size == 0
            return Snapshot(version, read_state(b"") if is_empty else why)
        if isinstance(content := read_state(data, self._last_read.get(key)), State):
            self._last_read[key] = content
        return Snapshot(version, content, metadata)

    def read_all(self, key: str, versions: Iterable[Version]) -> Generator[Snapshot, None, None]:
        """It reads a few ahead."""
        return in_order(partial(self.read, key), versions, attrgetter("size"), READ_AHEAD)

    def current(self, key: str) -> Snapshot:
        return self.read(key, self.head(key) or NOTHING.version)

    def metadata(self, key: str, version: Version) -> VersionMetadata:
        """Downloads only the first bytes. Blank if the version can't be read."""
        if version.deleted:
            return VersionMetadata()
        try:
            return self.download(key, version, first_bytes=True)[1]
        except ClientError as error:
            unreadable(error)
            return VersionMetadata()

    def is_refused(self, key: str, version: Version) -> bool:
        try:
            return not (version.deleted or self.download(key, version, first_bytes=True))
        except ClientError as error:
            return unreadable(error) != ERASED

    def download(
        self, key: str, version: Version, *, first_bytes: bool = False
    ) -> tuple[bytes, VersionMetadata]:
        options: Any = {"VersionId": version.id} if version.id else {}
        if first_bytes and version.size:
            options["Range"] = f"bytes=0-{HEADER_BYTES - 1}"
        found: Any = self.s3.get_object(Bucket=self.name, Key=key, **options)
        data = found["Body"].read()
        mark = mark_in(found["Metadata"])
        return data, VersionMetadata(glimpse(data), found.get("ContentType"), mark, encryption_in(found))

    def recent(self, key: str, since: Version | None = None) -> Iterator[VersionMetadata]:
        """Of the latest few versions that can be read, newest first."""
        later = takewhile(lambda version: not since or version.id != since.id, self.versions(key))
        found = (self.metadata(key, version) for version in islice(later, _RECENT))
        return (each for each in found if each != VersionMetadata())

    def other_encryptions(self, key: str, like: VersionMetadata) -> Iterator[Encryption]:
        """Makes no call until it is read."""
        default = {}
        with ignoring("AccessDenied"):
            default = default_encryption(self.s3, self.name)
        locks = list(islice(self.recent(key + LOCK_SUFFIX), 1))
        yield from ranked(like, list(self.recent(key)), locks, default)

    def put_over(
        self, key: str, head: Version, data: Pieces, like: Version, metadata: VersionMetadata, mark: Mark
    ) -> None:
        """Writes nothing if the head has changed. The caller looks for its mark to learn which it was."""
        options: dict[str, Any] = {"IfNoneMatch": "*"} if head.deleted else {"IfMatch": head.etag}
        if metadata.content_type:
            options["ContentType"] = metadata.content_type
        where: Any = {"Bucket": self.name, "Key": key, "VersionId": like.id}
        if not like.deleted and (tags := self.s3.get_object_tagging(**where)["TagSet"]):
            options["Tagging"] = urlencode([(tag["Key"], tag["Value"]) for tag in tags], quote_via=quote)

        def put(encryption: Encryption) -> None:
            self.s3.put_object(
                Bucket=self.name,
                Key=key,
                Body=spliced(data),
                Metadata=mark.as_metadata(),
                ChecksumAlgorithm="SHA256",
                **options | encryption,
            )

        put_admitted(put, metadata.encryption, self.other_encryptions(key, metadata))

    def delete_over(self, key: str, head: Version) -> None:
        """Adds a delete marker, unless the head has changed."""
        conditionally(lambda: self.s3.delete_object(Bucket=self.name, Key=key, IfMatch=str(head.etag)))


def unreadable(error: ClientError) -> Unreadable:
    """Raises if a retry could succeed."""
    if error_code(error) in ("NoSuchVersion", "NoSuchKey"):
        return ERASED
    if error_code(error) == "InvalidObjectState":
        return Unreadable("it is archived")
    if error_code(error) == "InvalidRequest":
        return Unreadable("it is encrypted with a customer-provided key")
    if refused_for_good(error):
        return Unreadable(denial(error))
    raise error
