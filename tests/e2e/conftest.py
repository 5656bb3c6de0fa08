"""One deployed guard serves all journeys. Each journey has a key of its own, so the cloud is emptied once."""

import json

import pytest

from tests.e2e.cloudformation import complete_cloudformation
from tests.e2e.guard import SECOND_ACCOUNT, Guard
from tests.e2e.installed import install, wheel
from tests.e2e.programs import TOOLS, cdk
from tests.e2e.terraform import Project
from tests.support.cloud import empty_cloud
from tfstate_guard.aws import Clients
from tfstate_guard.settings import parameter_name
from tfstate_guard_cli.deploy.preflight import bootstrapped
from tfstate_guard_cli.sandbox.cloud import ACCOUNT, REGION


@pytest.fixture(scope="package")
def aws(endpoint):
    empty_cloud(endpoint)
    return Clients()


@pytest.fixture(scope="package")
def new_bucket(aws, tmp_path_factory):
    """`new_bucket(name)` is a bucket, in a moto that can take a deployment without Docker."""
    assert (TOOLS / ".installed").exists(), "Run `make tools` first."
    with pytest.MonkeyPatch.context() as monkeypatch:
        complete_cloudformation(monkeypatch)
        yield lambda bucket: Guard(aws, tmp_path_factory.mktemp(bucket), bucket)


@pytest.fixture(scope="package")
def new_guard(aws, new_bucket, tmp_path_factory):
    """`new_guard(bucket)` is a bucket, ready for `deploy`, in a bootstrapped account."""
    if not bootstrapped(aws):
        folder = tmp_path_factory.mktemp("bootstrap")
        cdk("bootstrap", f"aws://{ACCOUNT}/{REGION}", cwd=folder, home=folder)
    return new_bucket


@pytest.fixture(scope="package")
def _running_guard(new_bucket, tmp_path_factory):
    guard = new_bucket("acme-state")
    guard.deploy_with(install(tmp_path_factory.mktemp("wheel"), wheel, "cdk"), "--account", SECOND_ACCOUNT)
    with guard.running():
        yield guard


@pytest.fixture
def guard(aws, _running_guard):
    """With no work, alerts or mail left from an earlier test."""
    _running_guard.finish_pending()
    _running_guard.mail()
    # Nor do its alerts count towards a burst.
    stored = aws("ssm").get_parameter(Name=parameter_name(_running_guard.bucket))["Parameter"]["Value"]
    for severity in ("info", "warning", "critical"):
        aws("dynamodb").delete_item(
            TableName=json.loads(stored)["ledger_table"],
            Key={"pk": {"S": "bucket"}, "sk": {"S": f"turns#{severity}"}},
        )
    return _running_guard


@pytest.fixture
def new_project(guard, tmp_path):
    """`new_project(program, lock)` is an initialised project whose state is in the guarded bucket."""
    locks = {"file": {"use_lockfile": "true"}, "table": {"dynamodb_table": guard.lock_table}}
    return lambda program="terraform", lock="file": Project(tmp_path, program, guard.bucket, **locks[lock])
