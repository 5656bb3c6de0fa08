"""All that the guard may do. CDK's grants are too wide: `grant_read_write` could erase a state's history."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from tfstate_guard.settings import (
    ERRORED_SUFFIX,
    HEADS_INDEX,
    INDEX_PARTITIONS,
    JOURNALS,
    LOCK_SUFFIX,
    OPEN,
    OUTBOX,
    PIPELINE_PARTITIONS,
    keys_path,
    parameter_name,
)
from tfstate_guard_deploy.options import Options, compact_json
from tfstate_guard_deploy.probe_layout import MANAGED_CHARACTERS, added_policies, first_statements, packed
from tfstate_guard_deploy.values import known_only_at_deployment

# No restore works without these, so `doctor` tries them against the bucket's policy.
ON_BUCKET = "s3:GetBucketVersioning s3:ListBucket s3:ListBucketVersions"
ON_STATES = "s3:GetObject s3:GetObjectVersion s3:GetObjectVersionTagging s3:PutObject"
ON_KEYS = "kms:Decrypt kms:GenerateDataKey"
# Nor does a first deployment without these.
TO_DEPLOY = "s3:GetBucketLocation s3:GetBucketNotification s3:GetBucketVersioning s3:PutBucketNotification"
# What each service tells KMS of the data.
S3_CONTEXT = "kms:EncryptionContext:aws:s3:arn"
DYNAMODB_CONTEXT = "kms:EncryptionContext:aws:dynamodb:subscriberId"

_READING_LEDGER = "dynamodb:BatchGetItem dynamodb:DescribeTable dynamodb:GetItem dynamodb:Query"
_MAKING_LEDGER = (
    "dynamodb:CreateTable dynamodb:DescribeTable dynamodb:DescribeTimeToLive dynamodb:ListTagsOfResource "
    "dynamodb:TagResource dynamodb:UntagResource dynamodb:UpdateContinuousBackups dynamodb:UpdateTable "
    "dynamodb:UpdateTimeToLive"
)
# For Lambda, which polls in the function's name.
_POLLING = "sqs:DeleteMessage sqs:GetQueueAttributes sqs:ReceiveMessage"
_ROLES_IN_STATEMENT = 10

Statement = dict[str, Any]


class Site(NamedTuple):
    """Where a guard is deployed. Each part may be a CDK token."""

    partition: str
    region: str
    account: str

    def arn(self, service: str, resource: str) -> str:
        return f"arn:{self.partition}:{service}:{self.region}:{self.account}:{resource}"

    def bucket_arn(self, bucket: str) -> str:
        return f"arn:{self.partition}:s3:::{bucket}"


class Reach(NamedTuple):
    """The lock tables and KMS keys that a role may use."""

    tables: tuple[str, ...]
    keys: tuple[str, ...]


def any_key(site: Site, wildcard: str = "*") -> str:
    """A bucket's key can be in another account."""
    return site._replace(account="*").arn("kms", f"key/{wildcard}")


def reach_of(site: Site, options: Options) -> Reach:
    return Reach(options.lock_tables or ("*",), options.kms_keys or (any_key(site),))


def guard_statements(
    site: Site,
    options: Options,
    reach: Reach,
    *,
    ledger: str,
    queue: str,
    text_topic: str,
    json_topic: str,
    topics_key: str,
) -> list[Statement]:
    """Takes the ARNs of the guard's own parts."""
    bucket = site.bucket_arn(options.bucket)
    return [
        _allow(f"s3:GetBucketNotification s3:GetEncryptionConfiguration {ON_BUCKET}", [bucket]),
        _allow(f"{ON_STATES} s3:PutObjectTagging", [f"{bucket}/*"]),
        _allow("s3:DeleteObject", [f"{bucket}/*{LOCK_SUFFIX}"]),
        _allow(f"{_READING_LEDGER} dynamodb:PutItem dynamodb:UpdateItem", [ledger]),
        _allow(
            "dynamodb:DeleteItem",
            [ledger],
            {"ForAllValues:StringEquals": {"dynamodb:LeadingKeys": [OUTBOX, OPEN, JOURNALS]}},
        ),
        # A batch can delete too.
        _allow("dynamodb:BatchWriteItem", [ledger], _in_partitions(f"{INDEX_PARTITIONS}*")),
        _allow("dynamodb:Scan", [ledger, f"{ledger}/index/{HEADS_INDEX}"]),
        _allow(f"{_POLLING} sqs:ChangeMessageVisibility sqs:SendMessage", [queue]),
        _allow("sns:Publish", [text_topic, json_topic]),
        # A summary must know who follows which keys.
        _allow("sns:GetSubscriptionAttributes sns:ListSubscriptionsByTopic", [text_topic]),
        _allow(ON_KEYS, [topics_key]),
        *_lock_table_statements(site, options, reach),
        # With a Bucket Key, S3 names the bucket to KMS, and not the object.
        _using_keys(site, ON_KEYS, reach, "s3", {S3_CONTEXT: [bucket, f"{bucket}/*"]}),
        _using_keys(site, "kms:Decrypt", reach, "dynamodb", {DYNAMODB_CONTEXT: [site.account]}),
    ]


def _lock_table_statements(site: Site, options: Options, reach: Reach) -> list[Statement]:
    def arns(tables: Iterable[str]) -> list[str]:
        return [site.arn("dynamodb", f"table/{table}") for table in tables]

    # ForAllValues holds for a call with no key. The attributes keep it out of tables with another key.
    own_items = _in_partitions(f"{options.bucket}/*") | {
        "Null": {"dynamodb:LeadingKeys": "false"},
        "ForAllValues:StringEquals": {"dynamodb:Attributes": ["LockID", "Info", "Digest"]},
    }
    # LeadingKeys doesn't restrict a scan, so that also reads other buckets' items.
    scanning = [_allow("dynamodb:Scan", arns(options.lock_tables))] if options.lock_tables else []
    return [
        _allow("dynamodb:ListTables", ["*"]),
        _allow("dynamodb:DescribeTable", arns(["*"])),
        _allow("dynamodb:BatchGetItem dynamodb:DeleteItem dynamodb:PutItem", arns(reach.tables), own_items),
        *scanning,
    ]


def stored_keys_statement(site: Site, bucket: str) -> Statement:
    """For the guard, if it has any. While they change, functions with the old digest still start."""
    return _reading_parameter(site, f"{keys_path(bucket)}*")


def pipeline_statements(site: Site, options: Options, *, ledger: str, queue: str) -> list[Statement]:
    """For `run` and `expect`, on top of what Terraform's backend needs."""
    own = f"{PIPELINE_PARTITIONS}*", JOURNALS
    return [
        _reading_parameter(site, parameter_name(options.bucket)),
        _allow("dynamodb:PutItem", [ledger], _in_partitions(*own)),
        _allow("dynamodb:Query", [ledger], _in_partitions(*own, "key#*")),
        # To have a journal watched. Breaking a lock in a table causes no event.
        _allow("sqs:SendMessage", [queue]),
        _allow("s3:PutObject", [f"{site.bucket_arn(options.bucket)}/*{ERRORED_SUFFIX}"]),
    ]


def probe_policies(site: Site, options: Options) -> list[list[Statement]]:
    first = within_policy_size([*first_statements(site.partition), *assume_statements(site, options)])
    return first + added_policies(site.partition)


def assume_statements(site: Site, options: Options) -> list[Statement]:
    def assume(accounts: Iterable[str], condition: Statement | None = None) -> Statement:
        return _allow(
            "sts:AssumeRole", [options.probe_role_arn(site.partition, a) for a in accounts], condition
        )

    starts = range(0, len(options.accounts), _ROLES_IN_STATEMENT)
    statements = [assume(options.accounts[start : start + _ROLES_IN_STATEMENT]) for start in starts]
    if options.organization:
        statements.append(assume(["*"], {"StringEquals": {"aws:ResourceOrgID": options.organization}}))
    return statements


def chat_statements(site: Site, secret: str, reach: Reach) -> list[Statement]:
    arns = _secret_arns(site, secret)
    return [
        _allow("secretsmanager:GetSecretValue", arns),
        _using_keys(site, "kms:Decrypt", reach, "secretsmanager", {"kms:EncryptionContext:SecretARN": arns}),
    ]


def switch_statements(site: Site, bucket: str) -> list[Statement]:
    return [
        _allow(TO_DEPLOY, [site.bucket_arn(bucket)]),
        _allow("events:ListRules", ["*"]),
        _reading_parameter(site, parameter_name(bucket)),
    ]


def setup_statements(site: Site, bucket: str, ledger: str) -> list[Statement]:
    """For the Terraform module's setup function, which can read no state."""
    on_bucket = "s3:GetBucketNotification s3:GetBucketVersioning s3:ListBucket s3:PutBucketNotification"
    return [
        _allow(on_bucket, [site.bucket_arn(bucket)]),
        _allow(_MAKING_LEDGER, [ledger]),
        _allow("dynamodb:PutItem dynamodb:Query dynamodb:UpdateItem", [ledger]),
        _allow("dynamodb:Scan", [f"{ledger}/index/{HEADS_INDEX}"]),
    ]


def cloudwatch_statements(site: Site, topic: str) -> tuple[Statement, Statement]:
    """For the policies of the alarms' topic and of its key."""
    who, own = {"Principal": {"Service": "cloudwatch.amazonaws.com"}}, {"aws:SourceAccount": site.account}
    on_key = _allow("kms:Decrypt kms:GenerateDataKey*", ["*"], {"StringEqualsIfExists": own})
    return who | _allow("sns:Publish", [topic], {"StringEquals": own}), who | on_key


def _in_partitions(*patterns: str) -> Statement:
    return {"ForAllValues:StringLike": {"dynamodb:LeadingKeys": list(patterns)}}


def _reading_parameter(site: Site, name: str) -> Statement:
    return _allow("ssm:GetParameter", [site.arn("ssm", f"parameter{name}")])


def _using_keys(site: Site, actions: str, reach: Reach, via: str, context: dict[str, list[str]]) -> Statement:
    arns = [key if _is_arn(key) else site.arn("kms", f"key/{key}") for key in reach.keys]
    return _allow(actions, arns, {"StringLike": {"kms:ViaService": f"{via}.*", **context}})


def _secret_arns(site: Site, secret: str) -> list[str]:
    """Secrets Manager ends an ARN with six random characters, which CDK's `secret_arn` may leave out."""
    if not _is_arn(secret):
        return [site.arn("secretsmanager", f"secret:{secret}-??????")]
    return [secret, f"{secret}-??????"] if known_only_at_deployment(secret) else [secret]


def _is_arn(value: str) -> bool:
    """A lone token doesn't show what it stands for, so the docs ask that it be an ARN."""
    return bool(re.fullmatch(r"arn:.*|\$\{Token\[[^]]*]}", value))


def within_policy_size(statements: Iterable[Statement]) -> list[list[Statement]]:
    """Spread statements over as few managed policies as hold them, splitting a long one by its actions."""
    return packed(part for statement in statements for part in _split(statement))


def _split(statement: Statement) -> list[Statement]:
    actions = statement["Action"]
    if len(compact_json([statement])) <= MANAGED_CHARACTERS:
        return [statement]
    half = len(actions) // 2
    return _split(statement | {"Action": actions[:half]}) + _split(statement | {"Action": actions[half:]})


def _allow(actions: str, resources: list[str], condition: Statement | None = None) -> Statement:
    statement: Statement = {"Effect": "Allow", "Action": actions.split(), "Resource": resources}
    return statement | ({"Condition": condition} if condition else {})
