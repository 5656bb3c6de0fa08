"""`fix` after each kind of incident, on each kind of lock. The plan ends clean, and nothing is destroyed."""

import json
import os
import time

import pytest

from tests.fix import incidents
from tests.fix.incidents import assert_it_is_over, edited, of_kind
from tests.fix.stacks import SEED
from tests.run.configuration import execute, gate
from tests.support.cli import redeploy

pytestmark = pytest.mark.e2e
SLOW = pytest.mark.release

KINDS = [
    incidents.a_refresh_in_the_wrong_place,
    incidents.a_delete,
    incidents.an_empty_upload,
    incidents.a_corrupt_upload,
    incidents.a_stale_copy,
    incidents.a_foreign_state,
    incidents.one_object_dropped,
    incidents.a_mistaken_state_rm,
    incidents.a_state_rm_that_was_meant,
    incidents.lost_outputs,
]
LOCKS = ["file", "table", "none"]


def rows():
    """Every kind meets every lock, every provider and both programs, though not in every combination."""
    for number, kind in enumerate(KINDS):
        for turn, provider in enumerate(["on_aws", "on_postgres", "on_kubernetes"]):
            lock, program = LOCKS[(number + turn) % 3], ["terraform", "tofu"][(number + turn) % 2]
            marks = [SLOW] * bool(number or turn)
            yield pytest.param(kind, lock, provider, program, marks=marks)


@pytest.mark.parametrize(("kind", "lock", "provider", "program"), list(rows()))
def test_fix_ends_it(request, world, applied, kind, lock, provider, program):
    stack = request.getfixturevalue(provider)
    configuration = applied(stack.text() + SEED, lock, program)
    seed = json.loads(configuration.key.head())["outputs"]["seed"]
    kind(configuration, stack)
    living = stack.living()
    world.later(2)
    alerts = configuration.key.look()
    assert all(alert["next"][0] == "tfstate-guard fix" for alert in alerts if alert["open"])

    configuration.fix("--yes")

    assert_it_is_over(configuration)
    assert (stack.living(), json.loads(configuration.key.head())["outputs"]["seed"]) == (living, seed)


@SLOW
@pytest.mark.parametrize("kind", [incidents.a_delete, incidents.a_corrupt_upload, incidents.a_foreign_state])
@pytest.mark.parametrize("lock", LOCKS)
def test_where_no_guard_has_acted(world, applied, on_postgres, kind, lock):
    configuration = applied(on_postgres.text() + SEED, lock)
    living = on_postgres.living()
    redeploy(world, mode="alert")
    kind(configuration, on_postgres)
    assert [alert["action"] for alert in configuration.key.look()] == ["none"]

    configuration.fix("--yes")

    assert_it_is_over(configuration)
    assert on_postgres.living() == living


@SLOW
def test_duplicates_are_set_aside_and_can_be_destroyed(world, applied, on_aws):
    configuration = applied(on_aws.text(2) + SEED, "table")
    originals, outputs = on_aws.living(), json.loads(configuration.key.head())["outputs"]
    configuration.key.delete()
    world.aws("dynamodb").delete_item(TableName=world.lock_table, Key=configuration.key._item("-md5"))
    configuration.plain("apply", "-auto-approve")
    world.later(2)
    assert configuration.key.look()

    said = json.loads(configuration.fix("--yes", "--json").stdout)

    assert_it_is_over(configuration)
    assert {each["fate"] for each in said["objects"]} == {"put-back"}
    assert json.loads(configuration.key.head())["outputs"] == outputs
    aside = (configuration.folder / said["set_aside_file"]).parent
    (aside / "main.tf").write_text(on_aws.text().partition('resource "')[0])
    execute(
        ["sh", "-c", "terraform init && terraform destroy -auto-approve"], aside, configuration.environment
    )
    assert on_aws.living() == originals


@SLOW
def test_a_deposed_object_comes_back_to_be_destroyed(world, applied, on_postgres):
    configuration = applied(on_postgres.text(), "none")
    configuration.write(on_postgres.text(2))

    def depose(state):
        of_kind(state, on_postgres)[2].update(index_key=0, deposed="00000001")

    configuration.key.run(edited(configuration, depose))
    configuration.key.run(edited(configuration, lambda state: of_kind(state, on_postgres).pop()))
    configuration.key.look()

    assert "postgresql_role.app[0] (deposed 00000001)" in configuration.fix("--yes").stderr

    assert "1 destroyed" in configuration.plain("apply", "-auto-approve").stdout
    assert (len(on_postgres.living()), configuration.plans_no_changes()) == (2, True)


@SLOW
@pytest.mark.parametrize("lock", ["file", "table"])
def test_a_killed_applys_creates(world, applied, on_postgres, lock):
    configuration = applied(on_postgres.text(1), lock)
    configuration.write(on_postgres.text() + gate("postgresql_role.app"))
    with configuration.at_the_gate("apply", "-auto-approve"):
        living = on_postgres.living()
    assert "force-unlock" in configuration.fix("--yes", status=2).stderr
    configuration.force_unlock()
    (alert,) = world.serve(60)
    assert (alert["rule"], alert["next"][0]) == ("unsaved", "tfstate-guard fix")
    configuration.write(on_postgres.text())

    configuration.fix("--yes")

    assert_it_is_over(configuration)
    assert on_postgres.living() == living


@SLOW
@pytest.mark.parametrize("where", ["folder", "bucket"])
def test_a_failed_upload(world, applied, on_postgres, where):
    configuration = applied(on_postgres.text(1), "table")
    earlier = configuration.key.head()
    configuration.write(on_postgres.text() + SEED)
    configuration.plain("apply", "-auto-approve")
    errored, s3 = configuration.key.head(), world.aws("s3")
    # The bucket is as if that upload had never come.
    s3.delete_object(
        **configuration.key.where, VersionId=s3.head_object(**configuration.key.where)["VersionId"]
    )
    configuration.key.save(earlier)
    if where == "folder":
        (configuration.folder / "errored.tfstate").write_bytes(errored)
        os.utime(configuration.folder / "errored.tfstate", (time.time() + 5,) * 2)
    else:
        s3.put_object(
            Bucket=world.bucket, Key=f"{configuration.key.name}.tfstate-guard-errored", Body=errored
        )

    assert "could not upload" in configuration.fix("--yes").stderr

    assert configuration.plans_no_changes()


@SLOW
def test_an_erased_version(world, applied, on_postgres):
    configuration = applied(on_postgres.text())
    living, s3 = on_postgres.living(), world.aws("s3")
    for version in s3.list_object_versions(Bucket=world.bucket, Prefix=configuration.key.name)["Versions"]:
        s3.delete_object(Bucket=world.bucket, Key=version["Key"], VersionId=version["VersionId"])
    assert [alert["rule"] for alert in configuration.key.look()] == ["erased"]

    configuration.fix("--yes")

    assert_it_is_over(configuration)
    assert on_postgres.living() == living
