import json
import shlex
import uuid

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.cli import explicit
from tests.support.declared import expect
from tests.support.world import SECRET, password, state, thing, unprobeable

SNS_LIMIT = 256 * 1024


def test_people_read_what_happened_what_the_guard_did_and_what_to_run(world):
    inbox = world.inbox()
    alive, gone, also = world.roles("alive", "gone", "also")
    deposed = thing("aws_iam_role", "alive", also["instance"]["attributes"], deposed="5c1e77a0")
    key = world.tracking([password(), gone, alive, deposed])
    world.destroy([gone])
    key.run(state([], 6))

    [alert], [mail] = key.look(), world.drain(inbox)

    assert mail["Subject"] == f"[tfstate-guard] Lost state repaired and held: {world.bucket}/{key.name}"
    assert sorted(key.ids()) == sorted([SECRET, "alive", "also"])  # What is gone stays out.
    assert {name: value["Value"] for name, value in mail["MessageAttributes"].items()} == {
        "severity": "critical",
        "verdict": "lost",
        "action": "repaired",
        "event": "alert",
        "key": key.name,
    }
    for words in (
        "though AWS still had them (2):",
        "and they existed nowhere else (1):",
        "and gone from AWS (1):\n  aws_iam_role.gone  gone\n",
        "aws_iam_role.alive (deposed 5c1e77a0)  also",
        "ci@runner had run `apply` or `destroy`",
        *alert["next"],
    ):
        assert words in mail["Message"]
    assert [(d["address"], d["deposed"], d["id"], d["status"]) for d in alert["departed"]] == [
        ("aws_iam_role.alive", None, "alive", "alive"),
        ("aws_iam_role.alive", "5c1e77a0", "also", "alive"),
        ("random_string.db", None, None, "state-only"),
        ("aws_iam_role.gone", None, "gone", "gone"),
    ]
    assert SECRET not in json.dumps([mail, world.ledger(), key.locks()])
    assert sum(alert["id"] in item["sk"]["S"] for item in world.ledger() if "alert" in item) == 1


def test_a_duplicate_is_a_finding(world):
    old, new = world.roles("app", "app2")
    key = world.tracking([old])
    key.run(state([new | {"name": "app"}], 6))
    [alert] = key.look()
    block = 'import {\n  to = aws_iam_role.app_orphan\n  id = "app"\n}'
    finding = {"kind": "duplicate", "address": "aws_iam_role.app", "id": "app", "import_block": block}
    assert alert["findings"] == [finding | {"account": world.settings.account, "duplicate_id": "app2"}]


def test_the_fix_comes_before_the_lists(world):
    inbox, roles = world.inbox(), world.roles(*(f"r{n}" for n in range(8)))
    key = world.tracking(roles)
    key.run(state(roles[:1], 6))
    [alert], [mail] = key.look(), world.drain(inbox)
    parts = alert["reason"], explicit(alert)[0], "still had them (7):", explicit(alert)[1], "import {"
    places = [mail["Message"].index(part) for part in parts]
    assert places == sorted(places)
    assert explicit(alert)[0].startswith("tfstate-guard restore ")


@pytest.mark.parametrize(
    "name", ["env:/a b/$(id) 'x'.tfstate", "é" * 400, "line\u2028break", "-" + "'" * 900]
)
def test_any_key_stays_text_and_any_loss_fits_sns(world, name):
    inbox = world.inbox()
    key = world.tracking(unprobeable(3000, "n" * 60) + world.roles("alive"), name)
    key.delete()

    [alert], [mail] = key.look(), world.drain(inbox)

    assert (alert["key"], alert["counts"]["departed"]) == (name, 3001)
    assert alert["departed"][0]["status"] == "alive"
    assert len(mail["Subject"]) < 100
    assert mail["Subject"].isascii()
    assert mail["Subject"].isprintable()
    assert "\u2028" not in mail["Message"]
    assert shlex.split(alert["next"][-1]) == ["tfstate-guard", "undo", key.address]
    for operation, params in world.calls:
        if operation == "Publish":
            assert len(params["Message"].encode()) + len(json.dumps(params["MessageAttributes"])) < SNS_LIMIT


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(["\x7f", "\x01", "\U000e0001", "'", "\\", "é"]),
    st.sampled_from([1, 100, 3000]),
    st.sampled_from([1, 30, 300]),
)
def test_names_that_grow_when_escaped_still_fit_sns(world, letter, length, count):
    name, odd = f"{uuid.uuid4().hex}{letter * (900 // len(letter.encode()))}", letter * length
    lost = [thing(f"t{n}", "a", {"id": f"{odd}{n}"}, index_key=odd) for n in range(count)]
    lost += [thing(f"{n}{odd}", "a", {"id": odd}) for n in range(count)]
    world.configure(exclude=("*",), mode="alert")  # No earlier example's state counts as their home.
    key = world.tracking([*lost, password()], name.replace("\x01", "\x7f"))
    expect(world, key)  # So that each gets an import block.
    key.run(state([password()], 6))

    [alert] = key.look()

    assert alert["counts"]["departed"] == 2 * count
    sent = [params for operation, params in world.calls if operation == "Publish"]
    assert max(len(p["Message"].encode()) + len(json.dumps(p["MessageAttributes"])) for p in sent) < SNS_LIMIT
