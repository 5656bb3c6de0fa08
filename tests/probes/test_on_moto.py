import time
from datetime import UTC, datetime

import pytest

from tests.probes.recipes import RECIPES
from tests.probes.states import entry, subjects_of
from tfstate_guard.catalogue.known import how_known
from tfstate_guard.rules.departure import Status


@pytest.mark.parametrize("kind", sorted(RECIPES))
def test_an_object_is_seen_alive_and_then_gone(kind, aws, prober, caplog, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _: None)  # moto shows a deletion at once.
    life = RECIPES[kind](aws)
    attributes = next(life)
    targets = subjects_of(entry(kind, **attributes), written=(now := datetime.now(UTC)), dropped=now)

    while_it_lives = Status.UNKNOWN if how_known()[kind] == "parent" else Status.ALIVE
    assert prober.survey(targets, max_calls=None).statuses == [while_it_lives]
    assert "probes failed" not in caplog.text

    next(life, None)
    assert prober.survey(targets, max_calls=None).statuses == [Status.GONE]
