"""Which encryption headers a put carries. The state's owners must be able to read it, and a bucket's
policy may admit only some."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

from botocore.exceptions import ClientError

from tfstate_guard.aws import by_kms, conditionally, ignoring, refused_for_good
from tfstate_guard.state.snapshot import TERRAFORM_CONTENT_TYPE, VersionMetadata

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

Encryption = dict[str, Any]  # As arguments for a put.
_ARGUMENTS = ("ServerSideEncryption", "SSEKMSKeyId", "BucketKeyEnabled")


def encryption_in(answer: Mapping[str, Any]) -> Encryption:
    return {name: answer[name] for name in _ARGUMENTS if name in answer}


def default_encryption(s3: "S3Client", bucket: str) -> Encryption:
    with ignoring("ServerSideEncryptionConfigurationNotFoundError"):
        rule = s3.get_bucket_encryption(Bucket=bucket)["ServerSideEncryptionConfiguration"]["Rules"][0]
        default: Any = rule.get("ApplyServerSideEncryptionByDefault", {})
        values = default.get("SSEAlgorithm"), default.get("KMSMasterKeyID"), rule.get("BucketKeyEnabled")
        return {name: value for name, value in zip(_ARGUMENTS, values, strict=True) if value}
    return {}


def guesses(default: Encryption) -> list[Encryption]:
    """The bucket's default, spelt out. Then S3's own key in KMS, which the whole account may use."""
    return [default or {"ServerSideEncryption": "AES256"}, {"ServerSideEncryption": "aws:kms"}]


def may_replace(new: Encryption, old: Encryption) -> bool:
    """Whether that would keep the state in KMS, if it is there."""
    return VersionMetadata(encryption=new).under_kms or not VersionMetadata(encryption=old).under_kms


def by_owners(found: VersionMetadata, like: VersionMetadata) -> bool:
    """An upload by hand, or another project's state, says nothing of the keys that these owners may use."""
    by_program = found.content_type == TERRAFORM_CONTENT_TYPE or found.mark is not None
    return by_program and found.header.lineage == like.header.lineage


def ranked(
    like: VersionMetadata, versions: list[VersionMetadata], locks: list[VersionMetadata], default: Encryption
) -> Iterator[Encryption]:
    """What to try once a policy has refused `like`'s, the likeliest to be readable first.

    `versions` and `locks` are the key's latest, newest first. A stranger's key comes last, so it is used only
    where the policy admits no other.
    """
    strangers = [found.encryption for found in versions if not by_owners(found, like)]
    yield from [found.encryption for found in versions if by_owners(found, like)][:1]
    yield from (found.encryption for found in locks[:1] if found.encryption not in strangers)
    # Only the owners' own example takes a state out of KMS.
    yield from (each for each in (*guesses(default), *strangers) if may_replace(each, like.encryption))


def put_admitted(
    put: Callable[[Encryption], object], wanted: Encryption, others: Iterable[Encryption]
) -> None:
    """A policy can be newer than every version. If it refuses `wanted`, `others` are tried in turn."""
    refusals: list[ClientError] = []
    tried = []
    for encryption in chain([wanted], others):
        if encryption in tried:
            continue
        tried.append(encryption)
        try:
            conditionally(partial(put, encryption))
        except ClientError as error:
            # If KMS refuses the right key, the cure is a permission, and not another key.
            if not refused_for_good(error) or (by_kms(error) and not refusals):
                raise
            refusals.append(error)
        else:
            return
    raise next(filter(by_kms, refusals), refusals[0])
