import pytest

from tests.fix import servers
from tests.fix.stacks import OnAws, OnKubernetes, OnPostgres
from tests.run.configuration import Configuration


@pytest.fixture(scope="session")
def _databases():
    with servers.postgres() as right, servers.postgres() as other:
        yield right, other


@pytest.fixture(scope="session")
def _clusters():
    with servers.clusters(2) as both:
        yield both


@pytest.fixture
def on_aws(world):
    return OnAws(world)


@pytest.fixture
def on_postgres(_databases):
    return OnPostgres(*_databases)


@pytest.fixture
def on_kubernetes(_clusters):
    return OnKubernetes(*_clusters)


@pytest.fixture
def applied(world, tmp_path):
    """A folder whose configuration has been applied, and whose state the guard has seen."""

    def make(text, lock="file", program="terraform", **environment):
        locks = {"file": {}, "table": {"dynamodb_table": world.lock_table}, "none": {}}
        (folder := tmp_path / "live" / "app").mkdir(parents=True)
        backend = locks[lock] | {"use_lockfile": lock == "file"}
        configuration = Configuration(world, folder, text, program, backend, environment)
        configuration.plain("apply", "-auto-approve")
        world.later(2)
        assert configuration.key.look() == []
        return configuration

    return make
