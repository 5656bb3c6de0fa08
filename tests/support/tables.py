"""Further DynamoDB tables beside a world's own, and ways to break one."""

from tests.support.world import aws_error
from tfstate_guard_deploy import resources

KMS_DENIED = "AccessDeniedException", "KMS key access denied error: not allowed"
KMS_DISABLED = "ValidationException", "KMS key disabled error: the key is disabled"
POLICY_DENIED = "AccessDeniedException", "User is not authorized to perform this"


def new_table(aws, name, *keys, **options):
    aws("dynamodb").create_table(TableName=name, **resources.table(*keys or ["LockID"]), **options)
    return name


def asks(table, params):
    return params.get("TableName") == table or table in params.get("RequestItems", ())


def break_table(world, table, fault=KMS_DENIED, but=()):
    """For the guard alone. Returns what mends it."""

    def refuse(operation, params):
        if asks(table, params) and operation not in but:
            raise aws_error(fault[0], operation, fault[1])

    world.guard_aws.before.append(refuse)
    return lambda: world.guard_aws.before.remove(refuse)
