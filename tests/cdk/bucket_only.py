"""What must hold for a guard that was given only its bucket's name, however it was deployed."""

import msgspec

from tests.cdk.locked_down import THEIRS, WRITER, encryption
from tests.cdk.needs import Need, needs, table_arn, through, through_dynamodb, through_s3
from tests.run.configuration import Configuration
from tests.support.tables import new_table
from tests.support.world import unprobeable
from tfstate_guard import handler
from tfstate_guard.settings import SETTINGS_VARIABLE
from tfstate_guard_cli.sandbox.mapping import Context
from tfstate_guard_cli.sandbox.provision import BUCKET, LOCK_TABLE

CUSTOMERS = THEIRS.replace("1111-1111-1111-1", "1111-4111-8111-1")
TWO = 'resource "terraform_data" "a" { count = 2 }'
BACKENDS = {
    "a lock file": {"use_lockfile": True},
    "an unnamed table": {"use_lockfile": False, "dynamodb_table": LOCK_TABLE},
    "both": {"use_lockfile": True, "dynamodb_table": LOCK_TABLE},
    "no lock": {"use_lockfile": False},
    "a customer's key": {"dynamodb_table": LOCK_TABLE, "encrypt": True, "kms_key_id": CUSTOMERS},
}


def sweep(site):
    site.monkeypatch.setenv(SETTINGS_VARIABLE, msgspec.json.encode(site.world.settings).decode())
    with site.iam.acting_as(site.guard):
        handler.handler({"task": "sweep"}, Context("arn"))
    return site.world.alerts()


def check_a_lost_state_is_restored_to_a_clean_plan(site, backend, tmp_path):
    world, settings = site.world, BACKENDS[backend]
    new_table(world.aws, "app", "id")
    if "kms_key_id" in settings:
        site.iam.table_keys[LOCK_TABLE] = CUSTOMERS
    configuration = Configuration(world, tmp_path, TWO, "terraform", settings)
    configuration.plain("apply", "-auto-approve")
    key = configuration.key
    world.later(2)
    assert (site.look(key), sweep(site)) == ([], [])

    key.delete()
    assert site.look(key) == ["restored"]
    if key.holds():
        site.types(WRITER, "release", key.address)

    assert configuration.plans_no_changes()
    assert encryption(key).get("SSEKMSKeyId") == settings.get("kms_key_id")
    assert (site.look(key), sweep(site), site.iam.denied) == ([], [], [])


def check_the_role_can_use_a_key_for_its_bucket_and_for_no_other(site, bucket_key):
    headers = {"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": THEIRS, "BucketKeyEnabled": bucket_key}
    key = site.world.tracking(unprobeable(2), **headers)
    key.delete()
    assert (site.look(key), site.iam.denied) == (["restored"], [])

    name = None if bucket_key else key.name
    for action in ("kms:Decrypt", "kms:GenerateDataKey"):
        assert site.iam.allows(site.guard, through_s3(action, THEIRS, BUCKET, name))
        refused = [
            *(through_s3(action, THEIRS, other, name) for other in ("other", f"{BUCKET}-2", f"a.{BUCKET}")),
            through("secretsmanager", action, THEIRS, **{"aws:s3:arn": f"arn:aws:s3:::{BUCKET}"}),
            Need(action, THEIRS, (("kms:EncryptionContext:aws:s3:arn", f"arn:aws:s3:::{BUCKET}"),)),
            through("s3", action, THEIRS),
            through_dynamodb(THEIRS, LOCK_TABLE, "222222222222"),
        ]
        assert [need for need in refused if site.iam.allows(site.guard, need)] == []


def check_the_role_reaches_only_this_buckets_items_and_scans_no_lock_table(site):
    def allowed(operation, **item):
        given = {name: {"S": value} for name, value in item.items()}
        asked = {"TableName": "any", "Item": given, "RequestItems": {"any": {"Keys": [given]}}}
        return all(site.iam.allows(site.guard, need) for need in needs("dynamodb", operation, asked))

    for operation in ("BatchGetItem", "PutItem", "DeleteItem"):
        assert allowed(operation, LockID=f"{BUCKET}/a-md5")
        assert not allowed(operation, LockID=f"{BUCKET}-2/a")
        assert not allowed(operation, pk=f"{BUCKET}/a")  # An application's own list of the bucket's objects.
        assert not site.iam.allows(site.guard, Need(f"dynamodb:{operation}", table_arn("any")))
    for operation in ("Scan", "Query", "UpdateItem"):
        assert not allowed(operation, LockID=f"{BUCKET}/a")
