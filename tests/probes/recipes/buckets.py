import json

from tests.probes.recipes.book import fresh, recipe
from tests.probes.states import ACCOUNT

BLOCKED = {"PublicAccessBlockConfiguration": {"BlockPublicAcls": True}}
POLICY = json.dumps(
    {"Statement": [{"Effect": "Deny", "Principal": "*", "Action": "s3:PutBucketAcl", "Resource": "*"}]}
)


def encrypted(algorithm):
    return {"Rules": [{"ApplyServerSideEncryptionByDefault": {"SSEAlgorithm": algorithm}}]}


@recipe("aws_s3_bucket")
def bucket(aws):
    aws("s3").create_bucket(Bucket=(name := fresh()))
    yield {"id": name}
    aws("s3").delete_bucket(Bucket=name)


def setting(kind, put, delete, attributes=None, **params):
    """`delete` is a call, or what to put instead."""

    @recipe(f"aws_s3_bucket_{kind}")
    def made(aws):
        s3, name = aws("s3"), next(bucket(aws))["id"]
        s3.put_bucket_versioning(Bucket=name, VersioningConfiguration={"Status": "Enabled"})
        getattr(s3, put)(Bucket=name, **params)
        yield {"id": name, "bucket": name, **(attributes or {})}
        if isinstance(delete, str):
            getattr(s3, delete)(Bucket=name)
        else:
            getattr(s3, put)(Bucket=name, **delete)


setting(
    "cors_configuration",
    "put_bucket_cors",
    "delete_bucket_cors",
    CORSConfiguration={"CORSRules": [{"AllowedMethods": ["GET"], "AllowedOrigins": ["*"]}]},
)
setting(
    "lifecycle_configuration",
    "put_bucket_lifecycle_configuration",
    "delete_bucket_lifecycle",
    LifecycleConfiguration={"Rules": [{"Status": "Enabled", "Prefix": "", "Expiration": {"Days": 1}}]},
)
setting(
    "notification",
    "put_bucket_notification_configuration",
    {"NotificationConfiguration": {}},
    NotificationConfiguration={"EventBridgeConfiguration": {}},
)
setting(
    "ownership_controls",
    "put_bucket_ownership_controls",
    "delete_bucket_ownership_controls",
    OwnershipControls={"Rules": [{"ObjectOwnership": "ObjectWriter"}]},
)
setting("policy", "put_bucket_policy", "delete_bucket_policy", Policy=POLICY)
setting("public_access_block", "put_public_access_block", "delete_public_access_block", **BLOCKED)
setting(
    "replication_configuration",
    "put_bucket_replication",
    "delete_bucket_replication",
    ReplicationConfiguration={
        "Role": "r",
        "Rules": [{"Status": "Enabled", "Destination": {"Bucket": "arn:aws:s3:::b"}}],
    },
)
setting(
    "server_side_encryption_configuration",
    "put_bucket_encryption",
    {"ServerSideEncryptionConfiguration": encrypted("AES256")},  # As AWS's delete leaves it.
    {"rule": [{"apply_server_side_encryption_by_default": [{"sse_algorithm": "aws:kms"}]}]},
    ServerSideEncryptionConfiguration=encrypted("aws:kms"),
)
setting(
    "website_configuration",
    "put_bucket_website",
    "delete_bucket_website",
    WebsiteConfiguration={"IndexDocument": {"Suffix": "index.html"}},
)


@recipe("aws_s3_bucket_logging")
def logging(aws):
    s3, name = aws("s3"), next(bucket(aws))["id"]
    s3.put_bucket_acl(Bucket=name, ACL="log-delivery-write")
    enabled = {"LoggingEnabled": {"TargetBucket": name, "TargetPrefix": "logs/"}}
    s3.put_bucket_logging(Bucket=name, BucketLoggingStatus=enabled)
    yield {"id": name, "bucket": name}
    s3.put_bucket_logging(Bucket=name, BucketLoggingStatus={})


@recipe("aws_s3_bucket_inventory")
def inventory(aws):
    s3, name = aws("s3"), next(bucket(aws))["id"]
    configuration = {
        "Id": "i",
        "IsEnabled": True,
        "IncludedObjectVersions": "All",
        "Schedule": {"Frequency": "Daily"},
        "Destination": {"S3BucketDestination": {"Bucket": f"arn:aws:s3:::{name}", "Format": "CSV"}},
    }
    s3.put_bucket_inventory_configuration(Bucket=name, Id="i", InventoryConfiguration=configuration)
    yield {"id": f"{name}:i", "bucket": name, "name": "i"}
    s3.delete_bucket(Bucket=name)


@recipe("aws_s3_object", "aws_s3_bucket_object")
def bucket_object(aws):
    name = next(bucket(aws))["id"]
    for key in ("a/b c+", "a/b c+.old"):
        aws("s3").put_object(Bucket=name, Key=key)
    yield {"id": "k", "bucket": name, "key": "/a//b c+"}
    aws("s3").delete_object(Bucket=name, Key="a/b c+")


@recipe("aws_s3tables_table_bucket")
def table_bucket(aws):
    yield {"arn": (made := aws("s3tables").create_table_bucket(name=fresh())["arn"])}
    aws("s3tables").delete_table_bucket(tableBucketARN=made)


@recipe("aws_s3tables_namespace")
def namespace(aws):
    aws("s3tables").create_namespace(tableBucketARN=(arn := next(table_bucket(aws))["arn"]), namespace=["n"])
    yield {"table_bucket_arn": arn, "namespace": "n"}
    aws("s3tables").delete_namespace(tableBucketARN=arn, namespace="n")


@recipe("aws_s3tables_table")
def table(aws):
    within = next(namespace(aws))
    params = {"tableBucketARN": within["table_bucket_arn"], "namespace": "n", "name": "t"}
    yield within | {"name": "t", "arn": aws("s3tables").create_table(**params, format="ICEBERG")["tableARN"]}
    aws("s3tables").delete_table(**params)


@recipe("aws_s3vectors_vector_bucket")
def vector_bucket(aws):
    aws("s3vectors").create_vector_bucket(vectorBucketName=(name := fresh()))
    yield {"vector_bucket_arn": f"arn:aws:s3vectors:us-east-1:{ACCOUNT}:bucket/{name}"}
    aws("s3vectors").delete_vector_bucket(vectorBucketName=name)


@recipe("aws_s3vectors_vector_bucket_policy")
def vector_policy(aws):
    within = next(vector_bucket(aws))
    aws("s3vectors").put_vector_bucket_policy(vectorBucketArn=within["vector_bucket_arn"], policy=POLICY)
    yield within
    aws("s3vectors").delete_vector_bucket_policy(vectorBucketArn=within["vector_bucket_arn"])


@recipe("aws_s3vectors_index")
def index(aws):
    arn = next(vector_bucket(aws))["vector_bucket_arn"]
    aws("s3vectors").create_index(
        vectorBucketArn=arn, indexName="one", dataType="float32", dimension=1, distanceMetric="cosine"
    )
    yield {"index_arn": f"{arn}/index/one"}
    aws("s3vectors").delete_index(indexArn=f"{arn}/index/one")
