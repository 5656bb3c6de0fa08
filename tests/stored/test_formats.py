"""What a release stored opens whole in every later one. A new format gets a new folder."""

import json
from pathlib import Path

import msgspec
import pytest

from tests.stored.whole import assert_whole, facts_of, plain, with_facts
from tfstate_guard.settings import Settings
from tfstate_guard.state.snapshot import mark_in

pytestmark = pytest.mark.parametrize(
    "folder", sorted(Path(__file__).parent.glob("format-*")), ids=lambda p: p.name
)
KEY = "prod/terraform.tfstate"


def test_the_ledger(world, folder):
    items, ledger = json.loads((folder / "ledger.json").read_text()), world.deployment.ledger
    for item in items:
        unleased = {name: value for name, value in item.items() if name not in ("holder", "until")}
        world.aws("dynamodb").put_item(TableName=world.settings.ledger_table, Item=unleased)

    def stored(attribute):
        return [json.loads(item[attribute]["S"]) for item in items if attribute in item]

    assert_whole(plain(list(ledger.incidents.of(KEY))), [*map(facts_of, stored("alert"))])
    intents = plain(ledger.declarations.of(KEY, 0) + ledger.declarations.of("dev/a", 0))
    assert_whole(intents, sorted(stored("intent"), key=lambda intent: intent["kind"] == "allow"))
    assert ledger.keys.heads() == {KEY: ("unfinished", None)}
    assert ledger.notes.get("listed-until") == ""
    with ledger.keys.lease(KEY) as (record, _, _):
        assert record.pending.alert
        assert_whole([plain(record)], [*map(with_facts, stored("entry"))])


def test_the_mark(folder):
    metadata = json.loads((folder / "metadata.json").read_text())
    assert_whole(plain(mark_in(metadata)), json.loads(metadata["tfstate-guard"]))


def test_the_settings(folder):
    text = (folder / "settings.json").read_text()
    assert_whole(plain(msgspec.json.decode(text, type=Settings)), json.loads(text))
