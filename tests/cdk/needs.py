"""What IAM demands of each call that the handler sends, and whether a policy meets that."""

from fnmatch import fnmatchcase
from typing import NamedTuple

from tests.cdk.synthesized import listed
from tfstate_guard.catalogue.known import CATALOGUE
from tfstate_guard_cli.sandbox.cloud import ACCOUNT, REGION

PROBES = {(lookup.service, lookup.operation): lookup for kind in CATALOGUE.values() for lookup in kind.calls}
_ON_BUCKET = {
    "GetBucketVersioning": "s3:GetBucketVersioning",
    "GetBucketNotificationConfiguration": "s3:GetBucketNotification",
    "GetBucketEncryption": "s3:GetEncryptionConfiguration",
    "GetBucketLifecycleConfiguration": "s3:GetLifecycleConfiguration",
    "GetBucketLocation": "s3:GetBucketLocation",
    "GetBucketPolicy": "s3:GetBucketPolicy",
    "HeadBucket": "s3:ListBucket",
    "PutBucketNotificationConfiguration": "s3:PutBucketNotification",
    "ListObjectsV2": "s3:ListBucket",
    "ListObjectVersions": "s3:ListBucketVersions",
}
_ON_OBJECT = {
    "GetObject": ("s3:GetObject", "s3:GetObjectVersion"),
    "HeadObject": ("s3:GetObject", "s3:GetObjectVersion"),
    "GetObjectTagging": ("s3:GetObjectTagging", "s3:GetObjectVersionTagging"),
    "DeleteObject": ("s3:DeleteObject", "s3:DeleteObjectVersion"),
    "PutObject": ("s3:PutObject", None),
}
_BY_PARAMETER = {
    "IfMatch": "s3:GetObject",
    "Tagging": "s3:PutObjectTagging",
    "ACL": "s3:PutObjectAcl",
    "ObjectLockMode": "s3:PutObjectRetention",
    "ObjectLockLegalHoldStatus": "s3:PutObjectLegalHold",
}


class Need(NamedTuple):
    action: str
    resource: str
    context: tuple[tuple[str, str | tuple[str, ...]], ...] = ()


def through(service, action, key, **told):
    """A use of a key by a service, with the encryption context that it gives."""
    context = tuple((f"kms:EncryptionContext:{name}", value) for name, value in told.items())
    return Need(action, key, (("kms:ViaService", f"{service}.{REGION}.amazonaws.com"), *context))


def through_s3(action, key, bucket, name=None):
    """With a Bucket Key there is no object's name."""
    return through(
        "s3", action, key, **{"aws:s3:arn": f"arn:aws:s3:::{bucket}" + (f"/{name}" if name else "")}
    )


def through_dynamodb(key, table, account=ACCOUNT):
    told = {"aws:dynamodb:tableName": table, "aws:dynamodb:subscriberId": account}
    return through("dynamodb", "kms:Decrypt", key, **told)


def needs(service, operation, given):
    """A call that is not known here raises, so that a new one can't pass unmapped."""
    if service == "s3" and (operation in _ON_BUCKET or operation in _ON_OBJECT):
        return list(_s3(operation, given))
    own = "TableName" in given or operation == "GetSubscriptionAttributes"  # Not only probes send these.
    if probe := None if own else PROBES.get((service, operation)):
        return [Need(probe.action, probe.iam_resource.replace("{@partition}", "aws"))]
    match service, operation:
        case "dynamodb", "BatchGetItem":
            asked = given["RequestItems"].items()
            return [_table(operation, table, key) for table, wanted in asked for key in wanted["Keys"]]
        case "dynamodb", "BatchWriteItem":
            asked = given["RequestItems"].items()
            return [
                _table(operation, table, request.get("Item") or request["Key"])
                for table, writes in asked
                for write in writes
                for request in write.values()
            ]
        case "dynamodb", "TransactWriteItems":  # IAM knows only its parts.
            parts = (part for write in given["TransactItems"] for part in write.items())
            return [need for kind, request in parts for need in needs(service, f"{kind}Item", request)]
        case "dynamodb", "ListTables":
            return [Need("dynamodb:ListTables", "*")]
        case "dynamodb", _:
            index = f"/index/{given['IndexName']}" if "IndexName" in given else ""
            asked = {"pk": pk} if (pk := given.get("ExpressionAttributeValues", {}).get(":pk")) else {}
            return [
                _table(operation, given["TableName"] + index, given.get("Key") or given.get("Item", asked))
            ]
        case "sqs", "SendMessageBatch" | "ChangeMessageVisibility":
            return [Need(f"sqs:{operation.removesuffix('Batch')}", given["QueueUrl"])]
        case "sns", "Publish" | "ListSubscriptionsByTopic":
            return [Need(f"sns:{operation}", given["TopicArn"])]
        case "sns", "GetSubscriptionAttributes":  # IAM knows a subscription only by its topic.
            return [Need(f"sns:{operation}", given["SubscriptionArn"].rpartition(":")[0])]
        case "sts", "AssumeRole":
            return [Need("sts:AssumeRole", given["RoleArn"])]
    raise AssertionError(f"Say here what {service} {operation} needs.")


def table_arn(name):
    return f"arn:aws:dynamodb:{REGION}:{ACCOUNT}:table/{name}"


def _table(operation, name, item):
    context = ()
    if item:
        leading = (item.get("LockID") or item["pk"])["S"]
        context = ("dynamodb:LeadingKeys", (leading,)), ("dynamodb:Attributes", tuple(item))
    return Need(f"dynamodb:{operation}", table_arn(name), context)


def _s3(operation, given):
    bucket = f"arn:aws:s3:::{given['Bucket']}"
    if operation in _ON_BUCKET:
        yield Need(_ON_BUCKET[operation], bucket)
        return
    target = f"{bucket}/{given['Key']}"
    yield Need(_ON_OBJECT[operation]["VersionId" in given], target)
    yield from (Need(action, target) for name, action in _BY_PARAMETER.items() if name in given)
    if key := given.get("SSEKMSKeyId"):
        name = None if given.get("BucketKeyEnabled") else given["Key"]
        yield through_s3("kms:GenerateDataKey", key, given["Bucket"], name)


class Grant(NamedTuple):
    action: str
    resource: str
    conditions: tuple[tuple[str, str, tuple[str, ...]], ...]

    def meets(self, need):
        return (
            self.action == need.action
            and fnmatchcase(need.resource, self.resource)
            and all(_holds(*condition, dict(need.context)) for condition in self.conditions)
        )


def _holds(operator, name, patterns, context):
    """In IAM, ForAllValues holds if the call has no such key. No grant may rest on that."""
    if (operator, patterns) == ("Null", ("false",)):
        return name in context
    assert operator in ("StringLike", "ForAllValues:StringLike", "ForAllValues:StringEquals"), operator
    values = [given] if isinstance(given := context.get(name, ()), str) else given
    return bool(values) and all(any(fnmatchcase(value, pattern) for pattern in patterns) for value in values)


def grants_in(statements):
    found = set()
    for statement in statements:
        assert statement["Effect"] == "Allow"
        tests = statement.get("Condition", {}).items()
        conditions = tuple(
            (op, name, tuple(listed(v))) for op, by_name in tests for name, v in by_name.items()
        )
        for action in listed(statement["Action"]):
            found |= {Grant(action, resource, conditions) for resource in listed(statement["Resource"])}
    return found


def missing(needed, granted):
    return {need for need in needed if not any(grant.meets(need) for grant in granted)}


def spare(needed, granted):
    return {grant for grant in granted if not any(map(grant.meets, needed))}
