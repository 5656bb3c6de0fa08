"""The handler, with clients that a test can interfere with."""

import pytest

from tests.support.handler import Invoker
from tfstate_guard import handler


@pytest.fixture
def invoke(world, monkeypatch):
    monkeypatch.setattr(handler, "Clients", lambda: world.guard_aws)
    handler._wire.cache_clear()
    yield Invoker(world, monkeypatch)
    handler._wire.cache_clear()
