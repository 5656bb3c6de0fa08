"""A journal's steps hold no secret that the state or the plan has elsewhere."""

import json
from urllib.parse import quote_plus

import pytest

from tests.run.messages import ADDRESS, message
from tests.support.world import SECRET, Sensitive, generated, state
from tfstate_guard.state.read import read_state
from tfstate_guard_cli.common.plans.plan_file import parse_plan
from tfstate_guard_cli.run.creates import Creates

SOURCE = {"address": "data.a.b", "mode": "data", "type": "a", "values": {"b": [SECRET]}}
IN_A_DATA_SOURCE = {"root_module": {"resources": [SOURCE | {"sensitive_values": {"b": [True]}}]}}


@pytest.mark.parametrize(
    ("id", "tracked", "more", "shown"),
    [
        (f"a/{SECRET}", state([generated()], 1), {}, False),
        (f"a/{SECRET}", state([], 1, token=Sensitive(SECRET)), {}, False),
        (f"a/{SECRET}", state([], 1), {"prior_state": {"values": IN_A_DATA_SOURCE}}, False),
        (f"a/{quote_plus('its own/key')}", state([], 1), {}, False),
        ("https://user:pw@host", state([], 1), {}, False),
        ("users/admin", state([generated()], 1, user=Sensitive("admin")), {}, True),
    ],
    ids=["password", "output", "data source", "encoded", "URL", "common"],
)
def test_an_id_is_journalled_unless_it_holds_one(id, tracked, more, shown):
    change = {"actions": ["create"], "after": {"key": "its own/key"}, "after_sensitive": {"key": True}}
    changes = [{"address": ADDRESS, "type": "acme_hook", "change": change}]
    plan = parse_plan(json.dumps({"format_version": "1.2", "resource_changes": changes, **more}).encode())
    creates = Creates(plan, read_state(tracked).secrets)

    _, created = (
        step for line in ("start create", f"complete create {id}") for step in creates.steps(message(line))
    )

    assert (created.id, created.import_id) == ((id, id) if shown else (None, None))
