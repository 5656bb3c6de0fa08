"""S3: buckets of each kind, their settings and their objects."""

from typing import Any

from tfstate_guard.catalogue.entry import (
    Entries,
    Lookup,
    ResourceType,
    find,
    get,
    holding,
    kept,
    kind,
    parent,
    using,
)

# Any account can take the name of a deleted bucket. Told whose it must be, S3 then refuses the call.
_OWN = {"Bucket": "{bucket|bucket}", "ExpectedBucketOwner": "{@account}"}
_NO_BUCKET = "NoSuchBucket"
_NOT_FOUND = "NotFoundException"
_BUCKET = get("s3:GetBucketLocation", _OWN, not_found=_NO_BUCKET)
_ALGORITHM = "rule.0.apply_server_side_encryption_by_default.0.sse_algorithm"
_NOTIFIED = " || ".join(f"{name}Configurations" for name in ("Topic", "Queue", "LambdaFunction"))


def _setting(name: str, items: str, *missing: str, action: str = "", **options: Any) -> Lookup:
    params = _OWN | options.pop("params", {})
    action = f"s3:Get{action or name}"
    return get(f"s3:Get{name}", params, items, not_found=(_NO_BUCKET, *missing), iam_action=action, **options)


def _named(name: str) -> ResourceType:
    """A bucket can have many of these."""
    name = f"{name}Configuration"
    return kind(_setting(f"Bucket{name}", name, "NoSuchConfiguration", action=name, params={"Id": "{name}"}))


def _in_table_bucket(name: str, *keys: str, **options: Any) -> ResourceType:
    params = {"tableBucketARN": "{table_bucket_arn}"} | {key: f"{{{key}}}" for key in keys}
    lookup = get(f"s3tables:Get{name}", params, not_found=_NOT_FOUND, **options)
    return kind(lookup, arn="table_bucket_arn", import_id=";".join(params.values()))


def _by_arn(call: str, parameter: str, arn: str, items: str = "@", **options: Any) -> ResourceType:
    lookup = get(call, {parameter: f"{{{arn}}}"}, items, not_found=_NOT_FOUND, **options)
    return kind(lookup, arn=arn, import_id=f"{{{arn}}}")


_OBJECT = kind(
    # HeadObject needs the right to read the object. A key sorts before all others that start with it.
    find(
        "s3:ListObjectsV2",
        {"Key": "{key|key}"},
        _OWN | {"Prefix": "{key|key}", "MaxKeys": 1},
        items="Contents",
        not_found=_NO_BUCKET,
        one_page=True,
        iam_action="s3:ListBucket",
    ),
    parent(_BUCKET),
    import_id="{bucket}/{key}",
)

TYPES: Entries = {
    "aws_s3_account_public_access_block": kind(
        get(
            "s3control:GetPublicAccessBlock",
            {"AccountId": "{@account}"},
            "PublicAccessBlockConfiguration",
            not_found="NoSuchPublicAccessBlockConfiguration",
            iam_action="s3:GetAccountPublicAccessBlock",
        ),
        account="{id|account?}",
    ),
    # The listing can show a deleted bucket for hours. Its CreationDate moves when a policy is edited.
    "aws_s3_bucket": find(
        "s3:ListBuckets",
        "Name",
        {"MaxBuckets": 10000},
        confirm_found=using(_BUCKET, **{"bucket|bucket": "{id|bucket}"}),
        iam_action="s3:ListAllMyBuckets",
    ),
    "aws_s3_bucket_accelerate_configuration": kept(),  # A destroy only resets it, as it does the other kept.
    "aws_s3_bucket_acl": kept(),
    "aws_s3_bucket_analytics_configuration": _named("Analytics"),
    "aws_s3_bucket_cors_configuration": _setting(
        "BucketCors", "CORSRules[0]", "NoSuchCORSConfiguration", action="BucketCORS"
    ),
    "aws_s3_bucket_intelligent_tiering_configuration": _named("IntelligentTiering"),
    "aws_s3_bucket_inventory": _named("Inventory"),
    "aws_s3_bucket_lifecycle_configuration": _setting(
        "BucketLifecycleConfiguration",
        "Rules[0]",
        "NoSuchLifecycleConfiguration",
        action="LifecycleConfiguration",
    ),
    "aws_s3_bucket_logging": _setting("BucketLogging", holding("LoggingEnabled")),
    "aws_s3_bucket_metadata_configuration": kind(
        _setting(
            "BucketMetadataConfiguration",
            "GetBucketMetadataConfigurationResult",
            "MetadataConfigurationNotFound",
            action="BucketMetadataTableConfiguration",
        ),
        import_id="{bucket}",
    ),
    "aws_s3_bucket_metric": _named("Metrics"),
    "aws_s3_bucket_notification": _setting(
        "BucketNotificationConfiguration",
        holding(f"{_NOTIFIED} || EventBridgeConfiguration != `null`"),
        action="BucketNotification",
    ),
    "aws_s3_bucket_object": _OBJECT,
    "aws_s3_bucket_object_lock_configuration": kept(),
    "aws_s3_bucket_ownership_controls": _setting(
        "BucketOwnershipControls", "OwnershipControls", "OwnershipControlsNotFoundError"
    ),
    # The policy itself can hold a header's value that is used as a shared secret.
    "aws_s3_bucket_policy": _setting("BucketPolicyStatus", "PolicyStatus", "NoSuchBucketPolicy"),
    "aws_s3_bucket_public_access_block": _setting(
        "PublicAccessBlock",
        "PublicAccessBlockConfiguration",
        "NoSuchPublicAccessBlockConfiguration",
        action="BucketPublicAccessBlock",
    ),
    "aws_s3_bucket_replication_configuration": _setting(
        "BucketReplication",
        "ReplicationConfiguration",
        "ReplicationConfigurationNotFoundError",
        action="ReplicationConfiguration",
    ),
    "aws_s3_bucket_request_payment_configuration": kept(),
    "aws_s3_bucket_server_side_encryption_configuration": kind(
        _setting(
            "BucketEncryption",
            "ServerSideEncryptionConfiguration.Rules",
            "ServerSideEncryptionConfigurationNotFoundError",
            action="EncryptionConfiguration",
            match={"ApplyServerSideEncryptionByDefault.SSEAlgorithm": f"{{{_ALGORITHM}}}"},
        ),
        parent(_BUCKET),
        kept_if={_ALGORITHM: "AES256"},  # What a destroy resets it to.
    ),
    "aws_s3_bucket_versioning": kept(),
    "aws_s3_bucket_website_configuration": _setting("BucketWebsite", "@", "NoSuchWebsiteConfiguration"),
    # Each has this setting for as long as it lives, and HeadBucket needs the right to read its objects.
    "aws_s3_directory_bucket": kind(
        get(
            "s3:GetBucketEncryption",
            {"Bucket": "{bucket|directory}"},
            not_found=_NO_BUCKET,
            iam_action="s3express:GetEncryptionConfiguration",
        ),
        import_id="{bucket}",
    ),
    "aws_s3_object": _OBJECT,
    "aws_s3tables_namespace": _in_table_bucket("Namespace", "namespace", created="createdAt"),
    "aws_s3tables_table": _in_table_bucket("Table", "namespace", "name", same={"tableARN": "{arn}"}),
    "aws_s3tables_table_bucket": _by_arn("s3tables:GetTableBucket", "tableBucketARN", "arn"),
    "aws_s3tables_table_bucket_policy": _in_table_bucket("TableBucketPolicy"),
    "aws_s3tables_table_policy": _in_table_bucket("TablePolicy", "namespace", "name"),
    "aws_s3vectors_index": _by_arn("s3vectors:GetIndex", "indexArn", "index_arn", "index"),
    "aws_s3vectors_vector_bucket": _by_arn(
        "s3vectors:GetVectorBucket", "vectorBucketArn", "vector_bucket_arn", "vectorBucket"
    ),
    "aws_s3vectors_vector_bucket_policy": _by_arn(
        "s3vectors:GetVectorBucketPolicy", "vectorBucketArn", "vector_bucket_arn"
    ),
}
