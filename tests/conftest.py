import gc
import os
import time

import pytest
import time_machine
from hypothesis import settings

from tests.support.cloud import empty_cloud
from tests.support.shortcut import nearby_cloud
from tests.support.speed import avoid_repeated_work
from tests.support.watched import WatchedClients
from tests.support.world import World
from tfstate_guard.aws import Clients
from tfstate_guard.evidence import assess
from tfstate_guard.ledger import objects
from tfstate_guard.probes import engine
from tfstate_guard.telemetry import metrics
from tfstate_guard_cli.sandbox.cloud import isolate_environment
from tfstate_guard_cli.sandbox.provision import provision

isolate_environment()
avoid_repeated_work()
os.environ.update(
    CHECKPOINT_DISABLE="1",
    GOGC="400",  # Terraform and its providers otherwise spend a third of their time collecting garbage.
    CDK_DISABLE_CLI_TELEMETRY="true",
    JSII_SILENCE_WARNING_DEPRECATED_NODE_VERSION="1",
    JSII_SILENCE_WARNING_UNTESTED_NODE_VERSION="1",
)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Idle workers steal from the end of a queue. At its start, the journeys keep to one deployment."""
    items.sort(key=lambda item: not item.get_closest_marker("e2e"))


def pytest_sessionfinish():
    """pytest then collects garbage five times over, which would walk all of moto's models each time."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def endpoint():
    """moto on loopback. Every client of every test goes there."""
    with nearby_cloud() as url:
        os.environ["AWS_ENDPOINT_URL"] = url
        yield url


@pytest.fixture(autouse=True)
def _no_earlier_metrics():
    """Only the handler flushes them. At 100 values, Powertools prints them into some later test's output."""
    metrics.clear_metrics()


@pytest.fixture(autouse=True)
def _no_pause_before_a_retry(monkeypatch):
    monkeypatch.setattr(engine, "RETRY_PAUSES", (0, 0))


@pytest.fixture(scope="session")
def _clients(endpoint):
    return Clients()


@pytest.fixture
def aws(endpoint, _clients):
    """`aws("s3")` is a client for an empty account."""
    empty_cloud(endpoint)
    return _clients


@pytest.fixture(scope="session")
def _watched(endpoint):
    return WatchedClients()


@pytest.fixture
def world(aws, _watched, monkeypatch):
    """moto runs in this process, so it shares the clock."""
    monkeypatch.setattr(assess, "SECOND_LOOK_SECONDS", 0)
    monkeypatch.setattr(objects, "_paced", iter)  # moto throttles no partition. The simulation does.
    _watched.reset()
    with time_machine.travel(time.time()) as clock:
        yield World(aws, _watched, clock, provision(aws))
