"""All that the guard may do. CDK's grants are too wide: `grant_read_write` could erase a state's history."""

import json
import re
from collections.abc import Iterable
from typing import Any, cast

from aws_cdk import Aws, Token
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_

from tfstate_guard.probes.access import Access
from tfstate_guard.probes.policy import iam_statements
from tfstate_guard.settings import HEADS_INDEX
from tfstate_guard_cdk._nag import acknowledge_wildcards
from tfstate_guard_cdk._topics import Topics
from tfstate_guard_deploy.options import Options
from tfstate_guard_deploy.probe_template import WILDCARD_REASON

# IAM allows a managed policy 6,144 characters, blanks not counted.
_POLICY_CHARACTERS = 6000
_ROLES_IN_STATEMENT = 10

Statement = dict[str, Any]


def grant_guard(
    function: lambda_.Function, options: Options, *, ledger_arn: str, queue_arn: str, topics: Topics
) -> None:
    role = cast("iam.Role", function.role)
    for statement in _own_statements(options, ledger_arn=ledger_arn, queue_arn=queue_arn, topics=topics):
        role.add_to_policy(statement)
    keys = [f"arn:{Aws.PARTITION}:s3:::{options.bucket}/{pattern}" for pattern in ("*", "*.tflock")]
    acknowledge_wildcards(role, keys, "Any key of the bucket can be a state, and have a lock file.")

    probing = [*iam_statements(Aws.PARTITION), *_other_accounts(options)]
    for number, statements in enumerate(within_policy_size(probing), 1):
        policy = iam.ManagedPolicy(
            function, f"Probes{number}", statements=[iam.PolicyStatement.from_json(one) for one in statements]
        )
        role.add_managed_policy(policy)
        probed = [resource for statement in statements for resource in statement["Resource"]]
        acknowledge_wildcards(policy, probed, WILDCARD_REASON)


def chat_statements(secret: str, kms_keys: Iterable[str]) -> list[iam.PolicyStatement]:
    reading = [_allow("secretsmanager:GetSecretValue", _secret_arns(secret))]
    if keys := _key_arns(kms_keys):
        reading.append(_allow("kms:Decrypt", keys, {"StringLike": {"kms:ViaService": "secretsmanager.*"}}))
    return reading


def _other_accounts(options: Options) -> list[Statement]:
    access = Access(role_name=options.probe_role)

    def assume(accounts: Iterable[str]) -> Statement:
        roles = [access.role_arn(Aws.PARTITION, account) for account in accounts]
        return {"Effect": "Allow", "Action": ["sts:AssumeRole"], "Resource": roles}

    starts = range(0, len(options.accounts), _ROLES_IN_STATEMENT)
    statements = [assume(options.accounts[start : start + _ROLES_IN_STATEMENT]) for start in starts]
    if options.organization:
        inside = {"StringEquals": {"aws:ResourceOrgID": options.organization}}
        statements.append(assume(["*"]) | {"Condition": inside})
    return statements


def _own_statements(
    options: Options, *, ledger_arn: str, queue_arn: str, topics: Topics
) -> list[iam.PolicyStatement]:
    bucket = f"arn:{Aws.PARTITION}:s3:::{options.bucket}"
    statements = [
        _allow(
            "s3:GetBucketNotification s3:GetBucketVersioning s3:ListBucket s3:ListBucketVersions", [bucket]
        ),
        _allow(
            "s3:GetObject s3:GetObjectVersion s3:GetObjectVersionTagging s3:PutObject s3:PutObjectTagging",
            [f"{bucket}/*"],
        ),
        _allow("s3:DeleteObject", [f"{bucket}/*.tflock"]),
        _allow(
            "dynamodb:DescribeTable dynamodb:GetItem dynamodb:PutItem dynamodb:Query dynamodb:UpdateItem",
            [ledger_arn],
        ),
        _allow("dynamodb:Scan", [f"{ledger_arn}/index/{HEADS_INDEX}"]),
        # The first three are for Lambda, which polls in the function's name.
        _allow(
            "sqs:DeleteMessage sqs:GetQueueAttributes sqs:ReceiveMessage "
            "sqs:ChangeMessageVisibility sqs:SendMessage",
            [queue_arn],
        ),
        _allow("sns:Publish", [topics.text.topic_arn, topics.json.topic_arn]),
        _allow("kms:Decrypt kms:GenerateDataKey", [topics.key.key_arn]),
    ]
    if tables := [_local_arn("dynamodb", f"table/{table}") for table in options.lock_tables]:
        own_items = {"ForAllValues:StringLike": {"dynamodb:LeadingKeys": [f"{options.bucket}/*"]}}
        statements += [
            _allow("dynamodb:BatchGetItem dynamodb:DeleteItem dynamodb:PutItem", tables, own_items),
            # For stuck locks. LeadingKeys doesn't restrict a scan, so this also reads other buckets' items.
            _allow("dynamodb:Scan", tables),
        ]
    if keys := _key_arns(options.kms_keys):
        through_services = {"StringLike": {"kms:ViaService": ["s3.*", "dynamodb.*"]}}
        statements.append(_allow("kms:Decrypt kms:GenerateDataKey", keys, through_services))
    return statements


def _secret_arns(secret: str) -> list[str]:
    """Secrets Manager ends an ARN with six random characters, which CDK's `secret_arn` may leave out."""
    if not _is_arn(secret):
        return [_local_arn("secretsmanager", f"secret:{secret}-??????")]
    return [secret, f"{secret}-??????"] if Token.is_unresolved(secret) else [secret]


def _key_arns(keys: Iterable[str]) -> list[str]:
    return [key if _is_arn(key) else _local_arn("kms", f"key/{key}") for key in keys]


def _is_arn(value: str) -> bool:
    """A lone token doesn't show what it stands for, so the docs ask that it be an ARN."""
    return bool(re.fullmatch(r"arn:.*|\$\{Token\[[^]]*]}", value))


def within_policy_size(statements: Iterable[Statement]) -> list[list[Statement]]:
    """Spread statements over as few managed policies as hold them, splitting a long one by its actions."""
    policies: list[list[Statement]] = [[]]
    for statement in statements:
        for part in _split(statement):
            if _size([*policies[-1], part]) > _POLICY_CHARACTERS:
                policies.append([])
            policies[-1].append(part)
    return policies


def _split(statement: Statement) -> list[Statement]:
    actions = statement["Action"]
    if _size([statement]) <= _POLICY_CHARACTERS:
        return [statement]
    half = len(actions) // 2
    rest = {name: value for name, value in statement.items() if name != "Sid"}
    return _split(rest | {"Action": actions[:half]}) + _split(rest | {"Action": actions[half:]})


def _size(statements: list[Statement]) -> int:
    return len(json.dumps(statements, separators=(",", ":")))


def _allow(actions: str, resources: list[str], conditions: Statement | None = None) -> iam.PolicyStatement:
    return iam.PolicyStatement(actions=actions.split(), resources=resources, conditions=conditions)


def _local_arn(service: str, resource: str) -> str:
    return f"arn:{Aws.PARTITION}:{service}:{Aws.REGION}:{Aws.ACCOUNT_ID}:{resource}"
