"""What to know about the bucket and the account before a deployment, which takes minutes to fail."""

from collections.abc import Iterator

from botocore.exceptions import ClientError

from tfstate_guard.aws import Clients, error_code
from tfstate_guard_cli.common.terminal import UserError
from tfstate_guard_deploy.options import Options

_BOOTSTRAP_PARAMETER = "/cdk-bootstrap/hnb659fds/version"


def check_bucket(aws: Clients, bucket: str, account: str) -> None:
    try:
        versioning = aws("s3").get_bucket_versioning(Bucket=bucket, ExpectedBucketOwner=account)
    except ClientError as error:
        if error_code(error) != "AccessDenied":
            raise
        raise UserError(
            f"{bucket} is not in the account {account}, or these credentials lack s3:GetBucketVersioning. "
            "Deploy with credentials of the bucket's own account."
        ) from None
    if versioning.get("Status") != "Enabled":
        raise UserError(
            "Versioning is off, so there would be nothing to restore. Run: aws s3api put-bucket-versioning "
            f"--bucket {bucket} --versioning-configuration Status=Enabled"
        )


def keys_in_use(aws: Clients, options: Options) -> list[str]:
    """The customer's KMS keys of the bucket, lock tables and secrets. Refuses if one of those is missing."""
    return [arn for key in _named_keys(aws, options) if key and (arn := _customers_key(aws, key, options))]


def _customers_key(aws: Clients, key: str, options: Options) -> str | None:
    try:
        found = aws("kms").describe_key(KeyId=key)["KeyMetadata"]
    except ClientError as error:
        # A key's policy can admit the guard and not the person who deploys it.
        if error_code(error) != "AccessDeniedException":
            raise
        if "alias/" not in key:
            return key
        if options.kms_keys:
            return None
        raise UserError(
            f"These credentials can't look up {key}. Give its key's ARN with --kms-key."
        ) from None
    return found["Arn"] if found["KeyManager"] == "CUSTOMER" else None


def _named_keys(aws: Clients, options: Options) -> Iterator[str | None]:
    try:
        encryption = aws("s3").get_bucket_encryption(Bucket=options.bucket)
        for rule in encryption["ServerSideEncryptionConfiguration"]["Rules"]:
            yield rule.get("ApplyServerSideEncryptionByDefault", {}).get("KMSMasterKeyID")
    except ClientError as error:
        if error_code(error) != "ServerSideEncryptionConfigurationNotFoundError":
            raise
    try:
        for name in options.lock_tables:
            table = aws("dynamodb").describe_table(TableName=name)["Table"]
            yield table.get("SSEDescription", {}).get("KMSMasterKeyArn")
        for name in filter(None, (options.slack_secret, options.teams_secret)):
            yield aws("secretsmanager").describe_secret(SecretId=name).get("KmsKeyId")
    except ClientError as error:
        if error_code(error) != "ResourceNotFoundException":
            raise
        kind = "lock table" if error.operation_name == "DescribeTable" else "secret"
        raise UserError(f"This account has no {kind} {name} in {aws.session.region_name}.") from None


def bootstrapped(aws: Clients) -> bool:
    try:
        aws("ssm").get_parameter(Name=_BOOTSTRAP_PARAMETER)
    except ClientError as error:
        if error_code(error) != "ParameterNotFound":
            raise
        return False
    return True
