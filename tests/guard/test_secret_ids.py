"""A secret inside an identifier reaches nothing that the guard sends, stores or prints."""

import base64
import json
import logging
from urllib.parse import quote

import msgspec
import pytest
from botocore.exceptions import ClientError

from tests.support.cli import data, erase_guard, run
from tests.support.index import bystanders, index_items, read_keys
from tests.support.plans import expect, plan_for
from tests.support.world import (
    FOREIGN,
    SECRET,
    Sensitive,
    at,
    generated,
    leaks,
    marks,
    state,
    thing,
    unprobeable,
    vm,
)
from tfstate_guard.ledger.entries import Entry, address_term, identifier_term, terms_of
from tfstate_guard.ledger.objects import Tracking, hashed, row_for
from tfstate_guard.table import Table
from tfstate_guard.telemetry import logger

HOOK, ID, URL = "google_compute_instance.hook", f"hooks/{SECRET}", f"https://ci:{SECRET}@acme.example"
STAYS, TOKEN = unprobeable(1), {"token": Sensitive(SECRET)}
UNMARKED = thing("random_password", "db", {"id": "none", "result": SECRET})
# The object, the others, and the outputs.
PLACES = {
    "another object's password": (vm("hook", ID), [generated()], {}),
    "a password that nothing marks": (vm("hook", ID), [UNMARKED], {}),
    "a sensitive output": (vm("hook", ID), [], TOKEN),
    "its own value, URL-encoded": (
        at("hook", vm("", ID.replace("-", "%2D"), key=SECRET), sensitive_attributes=marks("key")),
        [],
        {},
    ),
    "base64": (vm("hook", base64.b64encode(SECRET.encode()).decode()), [generated()], {}),
    "a URL": (vm("hook", URL), [], {}),
    "a URL in a URL": (vm("hook", f"a?to={quote(URL)}"), [], {}),
}


def stores(world, id=ID):
    """The secret, or a hash by which a guess could be checked."""
    ledger = json.dumps(world.ledger())
    return leaks(ledger) or hashed(identifier_term(id)) in ledger


def rows(world, address=HOOK):
    found = world.deployment.ledger.objects.under(address_term(address))
    return sorted((each.left, each.entry.id or "") for each in found)


def ask_everything(key, alert, tmp_path):
    """Each command fails on the secret."""
    versions = [f"{key.address}?versionId={version}" for version in key.written[-2:]]
    bucket = f"s3://{key.world.bucket}"
    for flags in ([], ["--json"]):
        for words in (("show", key.address, alert["id"]), ("find", bucket, HOOK), ("diff", *versions)):
            assert HOOK in run(*words, *flags).stdout
        run("history", key.address, HOOK, *flags)
        run("restore", versions[0], "--dry-run", *flags)
        run("restore", versions[0], "--missing", "--dry-run", *flags)
        run("audit", key.address, *flags)
    run("report", key.address, "--output", tmp_path / "report.html")
    assert not leaks((tmp_path / "report.html").read_text())


@pytest.fixture
def logs(caplog):
    (own := logging.getLogger(logger.name)).addHandler(caplog.handler)
    yield lambda: [str(vars(record)) for record in caplog.records if record.name == own.name]
    own.removeHandler(caplog.handler)


@pytest.mark.parametrize(("hook", "others", "outputs"), PLACES.values(), ids=PLACES)
def test_no_hiding_place_leaks(world, tmp_path, logs, hook, others, outputs):
    inbox, plain = world.inbox(), vm("plain", "hooks/plain")
    key = world.tracking(STAYS)
    key.run(state([hook, plain, *others, *STAYS], 6, **outputs))
    assert key.look() == []
    assert data("find", f"s3://{world.bucket}", HOOK)["matches"][0]["tracked"]
    key.run(state([*others, *STAYS], 7, **outputs), operation="state-rm")

    [alert] = key.look()

    assert [each["id"] for each in alert["departed"]] == [None, "hooks/plain"]
    for text in (json.dumps(world.drain(inbox)), " ".join(logs())):
        assert (alert["id"] in text, leaks(text)) == (True, False)
    ask_everything(key, alert, tmp_path)
    assert not stores(world, hook["instance"]["attributes"]["id"])


def test_a_secret_that_only_the_next_version_marks_is_hidden(world, tmp_path):
    key = world.tracking([vm("hook", ID), *STAYS])
    key.run(state(STAYS, 6, **TOKEN), operation="state-rm")
    [alert] = key.look()
    ask_everything(key, alert, tmp_path)
    assert (stores(world), rows(world)) == (False, [(True, "")])
    erase_guard(world)
    assert data("find", f"s3://{world.bucket}", HOOK)["matches"][0]["id"] is None


def test_a_duplicate_and_its_original_are_hidden_by_each_others_secrets(world):
    key = world.tracking([vm("hook", "hooks/the-next-password"), generated(), *STAYS])
    key.run(state([vm("hook", ID), generated("the-next-password"), *STAYS], 5))
    [alert] = key.look()
    assert "hooks/" not in json.dumps([alert, world.ledger()])
    assert alert["departed"][0]["address"] == HOOK


def test_an_id_stays_hidden_when_its_password_is_rotated(world):
    key = world.tracking([vm("hook", ID), generated()])
    for serial, name in enumerate(["hook", "hook", "moved", "hook"], 6):
        key.run(state([vm(name, ID), generated("another-password")], serial))
        assert (key.look(), world.sweep(), stores(world)) == ([], [], False)
    [match] = data("find", f"s3://{world.bucket}", HOOK)["matches"]
    assert (match["tracked"], match["id"]) == (True, None)


@pytest.mark.parametrize("index_answers", [True, False])
def test_and_in_the_alert_on_its_later_loss(world, index_answers):
    key = world.tracking([vm("hook", ID), generated(), *unprobeable(2)])
    key.run(state([vm("hook", ID), generated("another-password"), *unprobeable(2)], 6))
    assert key.look() == []
    key.run(state([generated("another-password"), *STAYS], 7), operation="state-rm")
    if not index_answers:
        world.deny("Query", "InternalError", when=lambda params: "index#key#" in str(params), once=True)

    [alert] = key.look()

    assert [each["id"] for each in alert["departed"]] == [None, "vm-1" if index_answers else None]
    run("history", key.address, HOOK)
    assert (stores(world), rows(world)) == (False, [(True, "")])


def test_its_harmless_successor_is_shown(world):
    key = world.tracking([vm("hook", ID), generated(), *STAYS])
    key.run(state([vm("hook", "hooks/new"), generated("another-password"), *STAYS], 6))
    key.look()
    assert rows(world) == [(False, "hooks/new"), (True, "")]


def test_a_move_of_a_hidden_id_is_found_through_the_index(world):
    bystanders(world)
    source, target = world.tracking([vm("hook", URL)]), world.key("target")
    target.run(state([vm("hook", URL)], 1, FOREIGN))
    target.look()
    source.run(state([], 6))
    world.configure()
    world.calls.clear()
    [alert] = source.look()
    assert (alert["verdict"], read_keys(world)) == ("moved", {source.name, "target"})


def test_an_incident_ends_when_the_hidden_object_is_back_and_not_for_a_duplicate(world):
    [role], [other] = world.roles(SECRET), world.roles(f"{SECRET}-2")
    key = world.tracking([at("app", role), generated()])
    key.run(state([generated()], 6), operation="state-rm")
    [alert] = key.look()
    key.run(state([at("app", other), generated()], 7))
    key.look()
    assert world.endings() == []
    key.run(state([at("app", other), at("back", role), generated()], 8))
    key.look()
    assert [ending["id"] for ending in world.endings()] == [alert["id"]]


@pytest.mark.parametrize("knows", ["the state", "the plan's output", "the plan's mark"])
def test_a_declared_plan_stores_no_secret_and_still_explains(world, knows):
    things = [vm("hook", ID), vm("plain", "hooks/plain"), *STAYS]
    key = world.tracking(things + ([generated()] if knows == "the state" else []))
    plan = plan_for(
        things + ([generated()] if knows == "the state" else []), hook=["forget"], plain=["forget"]
    )
    if knows == "the plan's output":
        plan["planned_values"]["outputs"] = {"token": {"sensitive": True, "value": SECRET}}
    elif knows == "the plan's mark":
        plan["resource_changes"][2]["change"]["before_sensitive"] = {"key": True}

    expect(key.address, plan, "--json")

    [declared] = world.deployment.ledger.declarations.of(key.name, 0)
    assert {each.id for each in declared.objects} == {None, "hooks/plain"}
    key.run(state(STAYS + ([generated()] if knows == "the state" else []), 6))
    assert key.look() == []


class TestAfterAnUpgrade:
    def as_the_earlier_release_left_it(self, world, key, *entries):
        """Each entry is an address, an id, and the version in which it left, if it has."""
        table, index = (
            Table(world.aws("dynamodb"), world.settings.ledger_table),
            world.deployment.ledger.objects,
        )
        index.erase([row for row in index.rows_of(key.name) if row.tracking.entry.hidden], lambda: True)
        for address, id, left in entries:
            entry = Entry("google_compute_instance", address, id=id)
            tracking = Tracking(key.name, entry, left or key.written[0], 2_000_000_000, left=bool(left))
            index.write([row_for(tracking, terms_of(entry))], lambda: True)
        for item in table.scan():
            item.pop("cleaned", None)
            if "\n" in item.get("head", ""):
                mark, summary = item["head"].split("\n")
                item["head"] = f"{mark}\n{json.dumps(json.loads(summary)[:6])}"
            table.put(item)
        table.put({"pk": "bucket", "sk": "note#next-mend", "value": "9999999999"})
        assert stores(world)

    def test_the_next_sweep_cleans_what_is_tracked(self, world):
        key = world.tracking([vm("hook", ID), generated(), *STAYS])
        self.as_the_earlier_release_left_it(world, key, (HOOK, ID, None))
        assert [match["id"] for match in data("find", f"s3://{world.bucket}", HOOK)["matches"]] == [None]

        assert (world.sweep(), stores(world)) == ([], False)

        assert (rows(world), rows(world, "google_compute_instance.vm0")) == ([(False, "")], [(False, "vm-0")])
        world.calls.clear()
        world.sweep()
        assert key.name not in read_keys(world)

    def left_with_its_password(self, world):
        key = world.tracking([vm("hook", ID), vm("plain", "hooks/plain"), generated(), *STAYS])
        for serial in (6, 7):
            key.run(state(STAYS, serial))
            key.look()
        url = "google_compute_instance.url", URL, "expired"
        self.as_the_earlier_release_left_it(world, key, (HOOK, ID, key.written[1]), url)
        return key

    def test_and_what_has_left_with_its_password(self, world):
        self.left_with_its_password(world)
        world.sweep()
        assert (stores(world), stores(world, URL), rows(world)) == (False, False, [(True, "")])
        assert rows(world, "google_compute_instance.plain") == [(True, "hooks/plain")]

    @pytest.mark.parametrize("failing", range(8))
    def test_a_cleaning_that_is_cut_off_is_finished_later(self, world, failing):
        key, batches = self.left_with_its_password(world), iter(range(99))
        world.deny("BatchWriteItem", "InternalError", when=lambda _: next(batches) == failing, once=True)
        with pytest.raises(ClientError):
            key.look()
        world.sweep()
        assert (stores(world), rows(world)) == (False, [(True, "")])

    def test_it_is_done_only_once(self, world):
        key = self.left_with_its_password(world)
        world.sweep()
        before = index_items(world)
        world.deployment.ledger.notes.set("next-mend", "0")
        world.calls.clear()
        world.sweep()
        assert (key.name in read_keys(world), index_items(world)) == (True, before)
        assert [p for name, p in world.calls if name == "BatchWriteItem"] == []

    def test_a_stored_incident_opens_without_a_urls_password(self, world, tmp_path):
        key = world.tracking([*world.roles("lost-role"), *STAYS])
        key.run(state(STAYS, 6), operation="state-rm")
        [alert] = key.look()
        table = Table(world.aws("dynamodb"), world.settings.ledger_table)
        [item] = [item for item in table.scan() if item["sk"].startswith("incident#")]
        stored = json.loads(item["alert"])
        stored["departed"][0]["id"] = stored["findings"][0]["id"] = URL
        stored["findings"][0]["import_block"] = alert["findings"][0]["import_block"].replace(
            '"lost-role"', f'"{URL}"'
        )
        table.put(item | {"alert": msgspec.json.encode(stored).decode()})

        shown = data("show", key.address, alert["id"])["alert"]

        assert (shown["departed"][0]["id"], shown["findings"][0]["address"]) == (
            None,
            "aws_iam_role.lost-role",
        )
        assert alert["id"] in run("status", f"s3://{world.bucket}").stdout
        run("report", key.address, "--output", tmp_path / "report.html")
        assert not leaks((tmp_path / "report.html").read_text())
