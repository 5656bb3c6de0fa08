from msgspec.structs import replace

from tests.support.cli import HOSTILE, data, erase_guard, redeploy, refusal, run
from tests.support.world import password, state, unprobeable
from tfstate_guard.incidents import notices
from tfstate_guard.incidents.record import report
from tfstate_guard.problems.faults import MissingLockTable, Unversioned
from tfstate_guard.problems.stuck_lock import StuckLock


def status(world, prefix=""):
    return data("status", f"s3://{world.bucket}/{prefix}")


def open_ids(world):
    return [alert["id"] for alert in status(world)["open"]]


def wiped(world, name="prod/app"):
    key = world.tracking([*world.roles(f"role{len(name)}"), password()], name)
    key.run(state([], 6))
    [alert] = key.look()
    return key, alert


def test_status_lists_states_holds_and_the_locks_of_others(world):
    held, alert = wiped(world)
    world.tracking(unprobeable(3), f"dev/{HOSTILE}", "table").lock("OperationTypePlan")
    world.key("dev/first").lock()
    world.key("dev/plan.zip").copy_over(b"PK")
    busy, first, hold = status(world)["states"]
    assert (busy["objects"], busy["hold"], busy["lock"]["command"]) == (3, None, "plan")
    assert (first["key"], first["content"], first["lock"]["who"]) == ("dev/first", "absent", "ci@runner")
    assert (hold["key"], hold["serial"], hold["hold"]["id"]) == (held.name, 7, held.locks()["file"]["ID"])
    assert status(world, "dev/")["open"] == []
    text = run("status", f"s3://{world.bucket}").stdout
    assert f"dev/{HOSTILE}" in text
    assert text.endswith("3 states, 1 held, 2 locked by others, 1 open incident.\n")
    title, _, reason = text.splitlines()[:3]
    assert (title, reason.strip()) == (
        f"CRITICAL  Lost state restored and held: {held.address}",
        alert["reason"],
    )
    assert f"tfstate-guard show {alert['id']}" in text
    erase_guard(world)
    assert "1 held, 2 locked by others. No guard watches" in run("status", f"s3://{world.bucket}").stdout


def test_a_hold_is_open_until_it_is_released(world):
    key, alert = wiped(world)
    assert open_ids(world) == [alert["id"]]
    assert data("show", alert["id"])["open"] is True
    run("release", key.address, "--yes")
    assert open_ids(world) == []
    assert "The incident is closed" in run("show", alert["id"]).stdout


def test_a_warning_is_open_until_its_objects_are_back_even_if_the_key_is_deleted(world):
    world.configure(mode="alert")
    key = world.tracking(unprobeable(2))
    key.delete()
    [alert] = key.look()
    assert open_ids(world) == [alert["id"]]
    assert status(world)["states"][0]["content"] == "deleted"
    key.run(state(unprobeable(2), 6))
    assert open_ids(world) == []


def test_what_was_put_right_or_was_only_a_notice_is_never_open(world):
    restored, noticed = world.tracking(unprobeable(2), "a"), world.tracking(unprobeable(2, "b"), "b")
    restored.copy_over(b"{")
    noticed.run(state(unprobeable(1, "b"), 6))
    assert len(restored.look() + noticed.look()) == 2
    assert open_ids(world) == []


def test_a_lasting_fault_is_open_while_it_lasts(world):
    key = world.tracking([])
    key.lock()
    lock = world.deployment.locks(key.name).look().foreign
    report(world.deployment.ledger.incidents, StuckLock.of_a_run(world.bucket, key.name, lock))
    notices.notice_bucket(world.deployment.ledger, world.bucket, Unversioned, [])
    assert [alert["rule"] for alert in status(world)["open"]] == ["stuck-lock"]
    key.unlock()
    key.s3.put_bucket_versioning(Bucket=world.bucket, VersioningConfiguration={"Status": "Suspended"})
    [alert] = status(world)["open"]
    assert "Versioning is off" in run("show", alert["id"]).stdout


def test_a_missing_lock_table_is_open_while_it_is_missing(world):
    redeploy(world, lock_tables=(world.lock_table,))
    notices.notice_bucket(world.deployment.ledger, world.bucket, MissingLockTable, [])
    assert open_ids(world) == []
    world.aws("dynamodb").delete_table(TableName=world.lock_table)
    assert [alert["rule"] for alert in status(world)["open"]] == ["no-lock-table"]


def test_damaged_and_unknown_items_in_the_ledger_are_skipped(world):
    _, alert = wiped(world)
    for sort, more in (("incident#1#a", {}), ("incident#2#b", {"alert": {"S": "[]"}}), ("novelty", {})):
        item = {"pk": {"S": "key#other"}, "sk": {"S": sort}} | more
        world.aws("dynamodb").put_item(TableName=world.settings.ledger_table, Item=item)
    world.aws("ssm").put_parameter(Name="/tfstate-guard/notes", Type="String", Value="hello")
    assert open_ids(world) == [alert["id"]]
    assert data("show", alert["id"])["alert"] == alert


def test_show_finds_an_incident_however_it_is_named(world):
    key, alert = wiped(world)
    for words in (
        [alert["id"][:6].upper()],
        [f"s3://{world.bucket}", alert["id"]],
        [key.address, alert["id"][:3]],
    ):
        assert data("show", *words) == {"recorded": True, "open": True, "alert": alert}
    text = run("show", alert["id"]).stdout
    assert "by the rule wipe" in text
    assert "they existed nowhere else (1):" in text
    assert all(command in text for command in alert["next"])


def test_show_lists_the_objects_that_the_alert_left_out(world):
    key = world.tracking(unprobeable(40))
    key.delete()
    [alert] = key.look()
    assert "google_compute_instance.vm39  vm-39" in run("show", alert["id"]).stdout


def test_show_works_out_an_incident_that_backtest_named(world):
    key = world.tracking(world.roles("a"))
    key.run(state([], 6))
    key.run(state(unprobeable(1), 7))
    erase_guard(world)
    [finding] = data("backtest", key.address)["findings"]
    incident = finding["alert"]["id"]
    assert data("show", key.address, incident) == {"recorded": False, "open": False} | finding
    text = run("show", key.address, incident).stdout
    assert "would have restored the state and held it" in text
    assert "worked out now" in text
    assert "put s3://BUCKET/KEY before the id" in refusal("show", incident)


def test_show_refuses_what_names_no_single_incident(world):
    key, alert = wiped(world)
    [twin] = world.deployment.ledger.incidents.of(key.name)
    report(world.deployment.ledger.incidents, replace(twin, id=alert["id"][:8] + "00000000"))
    assert "2 ids start with" in refusal("show", alert["id"][:8])
    assert "There is no incident" in refusal("show", key.address, "0" * 16)
    assert "is not an incident's id" in refusal("show", key.address)
