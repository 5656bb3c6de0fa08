"""The role of a guard that was given only its bucket's name, under the evaluator."""

import pytest

from tests.cdk.bucket_only import (
    BACKENDS,
    check_a_lost_state_is_restored_to_a_clean_plan,
    check_the_role_can_use_a_key_for_its_bucket_and_for_no_other,
    check_the_role_reaches_only_this_buckets_items_and_scans_no_lock_table,
    sweep,
)
from tests.cdk.locked_down import OURS, Stack
from tests.cdk.locked_down import evaluate as evaluate
from tests.cdk.locked_down import site as site
from tests.cdk.synthesized import unbundled_app
from tests.support.tables import new_table
from tests.support.world import md5, unprobeable
from tfstate_guard_cdk.__main__ import GuardStack
from tfstate_guard_cli.sandbox.provision import BUCKET
from tfstate_guard_deploy.options import Options


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return Stack(GuardStack(unbundled_app(tmp_path_factory.mktemp("stack")), Options(bucket=BUCKET)))


@pytest.mark.e2e
@pytest.mark.parametrize("backend", BACKENDS)
def test_a_lost_state_is_restored_to_a_clean_plan(site, backend, tmp_path):
    check_a_lost_state_is_restored_to_a_clean_plan(site, backend, tmp_path)


@pytest.mark.parametrize("bucket_key", [False, True])
def test_the_role_can_use_a_key_for_its_bucket_and_for_no_other(site, bucket_key):
    check_the_role_can_use_a_key_for_its_bucket_and_for_no_other(site, bucket_key)


def test_the_role_reaches_only_this_buckets_items_and_scans_no_lock_table(site):
    check_the_role_reaches_only_this_buckets_items_and_scans_no_lock_table(site)


def test_a_table_whose_key_refuses_the_role_stops_nothing_else(site):
    world, site.iam.table_keys["theirs"] = site.world, OURS
    site.iam.key_policies[OURS][0]["Effect"] = "Deny"
    new_table(world.aws, "theirs")
    key = world.tracking(unprobeable(2), locking="table")
    key.delete()
    assert [alert["rule"] for alert in sweep(site)] == ["unreadable-lock-table"]
    assert (site.look(key), key.digest()) == (["restored"], md5(key.head()))
    assert set(site.iam.denied) == {("kms:Decrypt", OURS)}
