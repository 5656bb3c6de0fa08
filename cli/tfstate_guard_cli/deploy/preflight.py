"""What to know about the bucket and the account before a deployment, which takes minutes to fail."""

from collections.abc import Iterator

from tfstate_guard.aws import Clients, ignoring
from tfstate_guard.backend.encryption import default_encryption
from tfstate_guard.errors import UserError
from tfstate_guard.text import VERSIONING_FIX
from tfstate_guard_deploy.options import Options

_BOOTSTRAP_PARAMETER = "/cdk-bootstrap/hnb659fds/version"


def check_bucket(aws: Clients, bucket: str, account: str) -> None:
    with ignoring("AccessDenied"):
        versioning = aws("s3").get_bucket_versioning(Bucket=bucket, ExpectedBucketOwner=account)
        if versioning.get("Status") == "Enabled":
            return
        fix = VERSIONING_FIX.format(bucket=bucket)
        raise UserError(f"Versioning is off, so there would be nothing to restore. Run: {fix}")
    raise UserError(
        f"{bucket} is not in the account {account}, or these credentials lack s3:GetBucketVersioning. "
        "Deploy with credentials of the bucket's own account."
    )


def keys_to_add(aws: Clients, options: Options) -> list[str]:
    """If `kms_keys` narrows the role, it must still have the keys of the bucket, lock tables and secrets.

    Refuses if a named table or secret is missing.
    """
    named = list(filter(None, _named_keys(aws, options)))
    return [arn for key in named if options.kms_keys and (arn := _customers_key(aws, key))]


def _customers_key(aws: Clients, key: str) -> str | None:
    with ignoring("AccessDeniedException"):  # A key's policy can admit the guard and not whoever deploys it.
        found = aws("kms").describe_key(KeyId=key)["KeyMetadata"]
        return found["Arn"] if found["KeyManager"] == "CUSTOMER" else None
    return None if "alias/" in key else key


def _named_keys(aws: Clients, options: Options) -> Iterator[str | None]:
    yield default_encryption(aws("s3"), options.bucket).get("SSEKMSKeyId")
    with ignoring("ResourceNotFoundException"):
        for name in options.lock_tables:
            sought = f"lock table {name}"
            table = aws("dynamodb").describe_table(TableName=name)["Table"]
            yield table.get("SSEDescription", {}).get("KMSMasterKeyArn")
        for name in filter(None, (options.slack_secret, options.teams_secret)):
            sought = f"secret {name}"
            yield aws("secretsmanager").describe_secret(SecretId=name).get("KmsKeyId")
        return
    raise UserError(f"This account has no {sought} in {aws.session.region_name}.")


def bootstrapped(aws: Clients) -> bool:
    with ignoring("ParameterNotFound"):
        return bool(aws("ssm").get_parameter(Name=_BOOTSTRAP_PARAMETER))
    return False
