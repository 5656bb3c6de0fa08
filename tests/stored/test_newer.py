"""What a later release stores: new fields and values are kept, and a new format is never misread."""

import json
import time

import pytest

from tests.guard.test_partial_loss import expect
from tests.support.cli import data, refusal, run
from tests.support.world import state, unprobeable
from tfstate_guard.incidents.notices import notice_bucket
from tfstate_guard.settings import parameter_name
from tfstate_guard.stored import NewerFormat


def item(world, sort_key):
    [found] = (each for each in world.ledger() if each["sk"]["S"].startswith(sort_key))
    return found


def stored(world, sort_key, attribute):
    return json.loads(item(world, sort_key)[attribute]["S"])


def store(world, sort_key, attribute, value, **attributes):
    changed = item(world, sort_key) | {attribute: {"S": json.dumps(value)}} | attributes
    world.aws("dynamodb").put_item(TableName=world.settings.ledger_table, Item=changed)


@pytest.fixture
def held(world):
    key = world.tracking(unprobeable(50))
    key.run(state([], 6))
    [key.alert] = key.look()
    return key


def test_every_command_reads_an_incident_with_new_fields_and_values(world, held, tmp_path):
    news = {"action": "quarantined", "verdict": "raced", "rule": "race", "severity": "notice", "owner": "a"}
    alert = held.alert | news
    alert["departed"][0] |= {"status": "throttled", "region": "eu-west-1"}
    store(world, "incident#", "alert", alert)

    assert "raced, quarantined" in run("history", held.address).stdout
    assert "raced, quarantined" in run("status", held.address).stdout
    shown = run("show", held.address, alert["id"]).stdout
    assert ("quarantined" in shown, "left the state as it is" in shown) == (True, False)
    assert data("report", held.address, "--output", tmp_path / "report.html")["incidents"] == 1
    assert data("restore", held.address, "--last-good", "--dry-run")["keys"]


def test_a_new_rule_gets_no_advice_that_could_drop_what_arrived(world, held):
    alert = held.alert | {"rule": "race", "action": "none"}
    alert["counts"]["arrived"] = 1
    store(world, "incident#", "alert", alert)
    [restore] = (c for c in data("show", held.address, alert["id"])["alert"]["next"] if " restore " in c)
    assert "--only" in restore


def test_a_new_notice_about_the_bucket_stays_in_view(world):
    notice_bucket(world.deployment.ledger, world.bucket, "no-events", [])
    store(world, "incident#", "alert", stored(world, "incident#", "alert") | {"rule": "no-backups"})
    assert [alert["rule"] for alert in data("status", f"s3://{world.bucket}")["open"]] == ["no-backups"]


def test_an_incident_in_a_new_format_is_left_out_with_a_warning(world, held, caplog):
    store(world, "incident#", "alert", held.alert | {"schema": 2})
    assert not any(row["verdict"]["recorded"] for row in data("history", held.address)["versions"])
    assert "A newer tfstate-guard" in caplog.text


def test_a_keys_record_keeps_what_it_does_not_know(world, held):
    record = stored(world, "entry", "entry")
    record["restores"][0]["by"] = record["locking"]["redis"] = record["cursor"]["sha"] = record["index"] = (
        "new"
    )
    store(world, "entry", "entry", record, extra={"N": "7"})

    run("release", held.address, "--yes")
    assert stored(world, "entry", "entry") == record
    held.delete()
    assert [alert["action"] for alert in held.look()] == ["restored"]

    now = stored(world, "entry", "entry")
    assert (now["index"], now["locking"], now["restores"][:1]) == (
        "new",
        record["locking"],
        record["restores"],
    )
    assert (len(now["restores"]), "sha" in now["cursor"], item(world, "entry")["extra"]) == (
        2,
        False,
        {"N": "7"},
    )


def test_a_pending_alert_is_sent_whole_by_whoever_finishes_it(world):
    key = world.tracking(unprobeable(2))
    key.delete()
    world.deny("PutItem", "InternalError", once=True)
    with pytest.raises(Exception, match="InternalError"):
        key.look()
    record = stored(world, "entry", "entry")
    record["pending"]["alert"]["owner"] = "team-a"
    store(world, "entry", "entry", record)
    assert [(alert["action"], alert["owner"]) for alert in key.look()] == [("restored", "team-a")]


def test_a_record_in_a_new_format_is_refused_and_left_as_it_is(world, held):
    store(world, "entry", "entry", stored(world, "entry", "entry") | {"format": 2})
    before = item(world, "entry"), held.locks()

    assert "newer tfstate-guard" in run("release", held.address, "--yes", status=2).stderr
    with pytest.raises(NewerFormat):
        held.look()

    assert (item(world, "entry"), held.locks()) == before


@pytest.mark.parametrize(
    ("news", "action"),
    [
        ({"ticket": "OPS-1"}, "restored"),
        ({"format": 2}, "none"),
        ({"kind": "journal"}, "none"),
        ({"kind": "journal", "start": int(time.time()) + 9999}, "restored"),
    ],
)
def test_a_declaration_that_cannot_be_read_keeps_the_guard_from_writing(world, news, action):
    key = world.tracking(unprobeable(2))
    expect(world, key)
    store(world, "intent#", "intent", stored(world, "intent#", "intent") | news)
    key.delete()
    assert [(alert["severity"], alert["action"]) for alert in key.look()] == [("critical", action)]


def test_a_planned_action_that_is_new_is_neither_declared_nor_repaired(world):
    key = world.tracking(things := unprobeable(2))
    expect(world, key, vm0="hand-over")
    key.run(state(things[1:], 6))
    assert [(alert["rule"], alert["action"]) for alert in key.look()] == [("doubt", "none")]


def test_settings_with_new_fields_and_values_open_and_a_new_format_is_refused(world, held):
    def deploy(**news):
        ssm, name = world.aws("ssm"), parameter_name(world.bucket)
        settings = json.loads(ssm.get_parameter(Name=name)["Parameter"]["Value"])
        ssm.put_parameter(Name=name, Value=json.dumps(settings | news), Overwrite=True)

    deploy(
        mode="ask", partial_loss="quarantine", keys=[{"pattern": "*", "mode": "later", "team": "a"}], new=1
    )
    assert data("status", held.address)["states"][0]["mode"] == "later"
    deploy(format=2)
    assert "newer tfstate-guard" in refusal("status", held.address)


def test_undo_refuses_a_mark_in_a_new_format(held):
    mark = json.loads(held.s3.head_object(**held.where)["Metadata"]["tfstate-guard"]) | {"format": 2}
    held.copy_over(held.head(), Metadata={"tfstate-guard": json.dumps(mark)})
    assert "newer tfstate-guard" in refusal("undo", held.address)
