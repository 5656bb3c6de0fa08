"""Reading and writing the state bucket. Nothing here can erase a version."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, urlencode

from botocore.exceptions import ClientError

from tfstate_guard.aws import denial, error_code, refused_for_good, unless_overtaken
from tfstate_guard.backend.spliced import Pieces, spliced
from tfstate_guard.backend.versions import Version, list_versions
from tfstate_guard.state.header import HEADER_BYTES, glimpse
from tfstate_guard.state.model import Absent, Unreadable
from tfstate_guard.state.read import SIZE_LIMIT, TOO_LARGE, read_state
from tfstate_guard.state.snapshot import Mark, Snapshot, VersionMetadata, mark_in

ERASED = Unreadable("it has expired or was erased")
_ENCRYPTION = ("ServerSideEncryption", "SSEKMSKeyId", "BucketKeyEnabled")


class Bucket:
    def __init__(self, s3: Any, name: str) -> None:
        self.s3, self.name = s3, name

    def versioned(self) -> bool:
        return bool(self.s3.get_bucket_versioning(Bucket=self.name).get("Status") == "Enabled")

    def sends_events(self) -> bool:
        return "EventBridgeConfiguration" in self.s3.get_bucket_notification_configuration(Bucket=self.name)

    def versions(self, key: str) -> Iterator[Version]:
        return list_versions(self.s3, self.name, key)

    def head(self, key: str) -> Version | None:
        return next(self.versions(key), None)

    def read(self, key: str, version: Version) -> Snapshot:
        if version.deleted:
            return Snapshot(version, Absent.DELETED)
        if version.size > SIZE_LIMIT:
            return Snapshot(version, TOO_LARGE, self.label(key, version))
        try:
            data, label = self.download(key, version)
        except ClientError as error:
            return Snapshot(version, unreadable(error))
        return Snapshot(version, read_state(data), label)

    def label(self, key: str, version: Version) -> VersionMetadata:
        """Downloads only the first bytes. Blank if the version can't be read."""
        if version.deleted:
            return VersionMetadata()
        try:
            return self.download(key, version, first_bytes=True)[1]
        except ClientError as error:
            unreadable(error)
            return VersionMetadata()

    def download(
        self, key: str, version: Version, *, first_bytes: bool = False
    ) -> tuple[bytes, VersionMetadata]:
        options = {"Range": f"bytes=0-{HEADER_BYTES - 1}"} if first_bytes and version.size else {}
        found = self.s3.get_object(Bucket=self.name, Key=key, VersionId=version.id, **options)
        data = found["Body"].read()
        encryption = {name: found[name] for name in _ENCRYPTION if name in found}
        return data, VersionMetadata(
            glimpse(data), found.get("ContentType"), mark_in(found["Metadata"]), encryption
        )

    def put_over(
        self, key: str, head: Version, data: Pieces, *, like: Version, label: VersionMetadata, mark: Mark
    ) -> None:
        """Writes nothing if the head has changed. The caller looks for its mark to learn which it was."""
        options: dict[str, Any] = {"IfNoneMatch": "*"} if head.deleted else {"IfMatch": head.etag}
        if label.content_type:
            options["ContentType"] = label.content_type
        if tags := self.s3.get_object_tagging(Bucket=self.name, Key=key, VersionId=like.id)["TagSet"]:
            options["Tagging"] = urlencode([(tag["Key"], tag["Value"]) for tag in tags], quote_via=quote)
        with unless_overtaken():
            self.s3.put_object(
                Bucket=self.name,
                Key=key,
                Body=spliced(data),
                Metadata=mark.as_metadata(),
                ChecksumAlgorithm="SHA256",
                **label.encryption,
                **options,
            )

    def delete_over(self, key: str, head: Version) -> None:
        """Adds a delete marker, unless the head has changed."""
        with unless_overtaken():
            self.s3.delete_object(Bucket=self.name, Key=key, IfMatch=head.etag)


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
