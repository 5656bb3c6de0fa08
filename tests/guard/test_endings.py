"""An incident is open until it is over, and then its subscribers hear so."""

import json
from pathlib import Path

import pytest

from tests.support.cli import data, explicit, follow, refusal, run
from tests.support.incidents import held, open_ids, orphaned
from tests.support.world import FOREIGN, at, encrypted, generated, state, thing, unprobeable
from tfstate_guard.telemetry import metrics

DAY = 24 * 3600


def assert_open(world, alert):
    assert open_ids(world) == [alert["id"]]
    world.sweep()
    assert (world.endings(), open_ids(world)) == ([], [alert["id"]])


def assert_ended(world, alert, why):
    [ending] = world.endings()
    assert (ending["id"], why in ending["ended"]["why"]) == (alert["id"], True), ending
    assert open_ids(world) == []
    assert data("show", alert["id"])["alert"]["ended"] == ending["ended"]
    return ending


def test_a_later_write_does_not_end_it_but_an_import_does(world):
    key, alert, lost, stays = orphaned(world)
    [duplicate] = world.roles("duplicate")
    key.run(state([stays, at(lost["name"], duplicate)], 7))
    key.look()
    assert_open(world, alert)

    key.run(state([stays, at(lost["name"], duplicate), at("again", lost)], 8))
    assert open_ids(world) == []  # Even before the guard has looked.
    key.look()

    ending = assert_ended(world, alert, "tracked again")
    assert (ending["verdict"], ending["action"], ending["severity"], ending["next"]) == (
        "ok",
        "none",
        "info",
        [],
    )
    assert set(ending) == set(alert)


def test_a_move_whose_target_comes_second_ends_it_at_that_write(world):
    for n in range(3):
        world.tracking(unprobeable(1, f"other{n}"), f"other{n}")
    _, alert, lost, _ = orphaned(world)
    world.later(3 * DAY)
    target = world.key("network")
    target.run(state([lost], 1, FOREIGN))
    target.look()
    assert_ended(world, alert, "tracked by network")


def test_a_backup_does_not_end_it(world):
    _, alert, lost, stays = orphaned(world)
    backup = world.key("backup")
    backup.copy_over(state([lost, stays], 5))
    backup.look()
    assert_open(world, alert)


def test_it_ends_when_aws_shows_the_objects_gone(world):
    _, alert, lost, _ = orphaned(world)
    world.deny("GetRole")
    world.destroy([lost])
    world.sweep()
    assert_open(world, alert)
    world.guard_aws.before.clear()
    world.sweep()
    assert_ended(world, alert, "gone")


@pytest.mark.parametrize(
    "loss", [state([], 5), b"", b"{", None], ids=["emptied", "zero", "corrupt", "deleted"]
)
def test_a_lost_state_stays_open_under_another_empty_one(world, loss):
    world.configure(mode="alert")
    key = world.tracking(unprobeable(2))
    key.delete() if loss is None else key.copy_over(loss)
    [alert] = key.look()
    assert_open(world, alert)
    key.run(state([], 1, FOREIGN))
    assert alert["id"] in open_ids(world)
    follow(alert)
    key.look()
    assert (alert["id"] in [e["id"] for e in world.endings()], open_ids(world)) == (True, [])


def test_an_encrypted_state_is_open_until_it_is_back(world):
    world.configure(mode="alert")
    key = world.key()
    key.run(encrypted(900, 5))
    key.delete()
    [alert] = key.look()
    assert_open(world, alert)
    follow(alert)
    key.look()
    assert_ended(world, alert, "is back")


def test_lost_values_are_open_until_they_are_back(world):
    key = world.tracking([generated(), *unprobeable(1)])
    key.run(state([generated(None), *unprobeable(1)], 6))
    [alert] = key.look()
    key.run(state([generated(None), *unprobeable(2)], 7))
    key.look()
    assert_open(world, alert)
    follow(alert)
    key.look()
    assert_ended(world, alert, "values are back")


def test_a_password_that_was_made_anew_is_not_back(world):
    key = world.tracking([generated(), *unprobeable(1)])
    key.copy_over(state(unprobeable(1), 6))
    [alert] = key.look()
    key.run(state([generated("another"), *unprobeable(1)], 7))
    key.look()
    assert_open(world, alert)
    follow(alert)
    key.look()
    assert_ended(world, alert, "values are back")


def test_a_dangling_reference_is_open_while_it_dangles(world):
    [role] = world.roles("gone")

    def function(arn):
        return thing("aws_lambda_function", "f", {"id": "f", "role": arn})

    key = world.tracking([role, function(role["instance"]["attributes"]["arn"])])
    world.destroy([role])
    key.run(state([function(role["instance"]["attributes"]["arn"])], 6))
    [alert] = key.look()
    assert_open(world, alert)
    key.run(state([function("arn:aws:iam::123456789012:role/other")], 7))
    key.look()
    assert_ended(world, alert, "Nothing names")


@pytest.mark.parametrize(
    ("how", "why"), [("release", "released"), ("undo", "undid"), ("force", "hold has ended")]
)
def test_a_hold_is_open_until_a_person_ends_it(world, how, why):
    key, alert = held(world)
    assert_open(world, alert)
    line = refusal("resolve", f"s3://{world.bucket}", alert["id"], "--note", "x")
    assert all(f"tfstate-guard {verb} {key.address}" in line for verb in ("release", "undo"))
    key.unlock() if how == "force" else run(how, key.address, "--yes")
    key.look()
    ending = assert_ended(world, alert, why)
    assert ending["ended"]["by"].startswith("tfstate-guard" if how == "force" else "arn:")


def test_what_the_guard_has_put_right_was_never_open(world):
    key = world.tracking(unprobeable(2))
    key.copy_over(b"{")
    [alert] = key.look()
    world.sweep()
    assert (alert["open"], open_ids(world), world.endings()) == (False, [], [])


def test_the_follow_up_passes_the_filter_that_the_alert_passed_and_people_get_none(world):
    sqs = world.aws("sqs")
    url = sqs.create_queue(QueueName="pager")["QueueUrl"]
    run("subscribe", f"s3://{world.bucket}", url, "--severity", "critical", "--prefix", "prod/", "--yes")
    inbox, keys = world.inbox(), [held(world, name)[0] for name in ("prod/a", "dev/a")]
    run("release", f"s3://{world.bucket}", "--yes")
    assert [(m["key"], m["event"]) for m in world.drain(url)] == [
        (keys[0].name, "alert"),
        (keys[0].name, "ended"),
    ]
    assert len(world.drain(inbox)) == 2


def test_a_hold_gets_one_reminder_and_a_warning_none(world):
    inbox, (_, alert), _ = world.inbox(), held(world), orphaned(world, "dev")
    world.later(DAY - 100)
    assert world.sweep() == []
    world.later(200)
    metrics.clear_metrics()

    [reminder] = world.sweep()

    assert metrics.metric_set["OpenIncidents"]["Value"] == [2]
    assert (reminder["id"], reminder["event"], reminder["action"]) == (alert["id"], "reminder", "none")
    assert reminder["next"] == alert["next"]
    mail = world.drain(inbox)[-1]
    assert ("Still held" in mail["Subject"], explicit(alert)[0] in mail["Message"]) == (True, True)
    world.later(2 * DAY)
    assert world.sweep() == []


def test_the_alerts_own_command_resolves_a_warning(world):
    _, alert, *_ = orphaned(world)
    run("status", f"s3://{world.bucket}", "--check", status=1)
    follow(alert, -1)
    assert assert_ended(world, alert, "resolved")["ended"]["note"] == "meant"
    run("status", f"s3://{world.bucket}", "--check")
    assert "closed already" in follow(alert, -1).stdout
    assert world.endings() == []


def test_resolve_takes_a_key_or_a_prefix_and_leaves_holds(world):
    alerts = [orphaned(world, name)[1] for name in ("old/a", "old/ab", "old/abc", "elsewhere")]
    _, hold = held(world, "old/held")
    bucket = f"s3://{world.bucket}"
    assert data("resolve", f"{bucket}/old/a", "--note", "x")["resolved"] == [alerts[0]["id"]]
    assert data("resolve", f"{bucket}/old/", "--note", "x", "--dry-run")["held"] == [hold["id"]]
    run("resolve", f"{bucket}/old/", "--note", "x", status=2)  # Nobody is there to see the plan.
    assert len(open_ids(world)) == 4
    run("resolve", f"{bucket}/old/", "--note", "x", "--yes")
    assert open_ids(world) == [alerts[3]["id"], hold["id"]]
    assert "End a prefix with /" in refusal("resolve", f"{bucket}/old", "--note", "x")
    assert "no incident" in refusal("resolve", bucket, "abcdef", "--note", "x")
    assert "--note" in refusal("resolve", bucket, hold["id"], "--note", " ")


def test_release_leaves_a_later_loss_open_that_was_not_restored(world):
    key, first = held(world)
    for _ in range(2):
        key.delete()
        [standing] = key.look()
    follow(first)
    assert (key.head(), open_ids(world)) == (None, [standing["id"]])


def test_a_hold_that_takes_itself_back_ends_its_incident(world):
    key = world.tracking([*(roles := world.roles("a", "b", "c")), *unprobeable(1)])
    key.run(state([], 6))
    [alert] = key.look()
    world.destroy(roles)
    world.later(70)
    assert [correction["action"] for correction in key.look()] == ["undone"]
    assert_ended(world, alert, "destroyed after all")


def test_a_hold_that_was_broken_is_no_longer_called_one(world):
    world.configure(partial_loss="hold")
    key, alert, *_ = orphaned(world)
    key.unlock()
    world.later(DAY + 5)
    [reminder], [shown] = world.sweep(), data("status", key.address)["open"]
    assert (alert["held"], reminder["held"], shown["held"]) == (True, False, False)
    assert reminder["next"] == shown["next"]
    assert [command.split()[1] for command in explicit(shown)] == ["restore", "diff", "audit", "resolve"]


def test_the_command_in_status_keeps_the_work_done_since(world):
    world.configure(mode="alert")
    a, b, c = world.roles("a", "b", "c")
    key = world.tracking([a, b])
    key.delete()
    key.look()
    key.run(state([a], 1, FOREIGN), state([a, c], 2, FOREIGN))
    key.look()
    follow(data("status", key.address)["open"][0])
    assert (key.ids(), open_ids(world)) == (["a", "b", "c"], [])


@pytest.mark.parametrize("blind", [b'{"version": 5, "serial": 6}', encrypted(900, 1, FOREIGN)])
def test_what_the_guard_could_not_see_into_does_not_end_with_the_next_write(world, blind):
    world.configure(mode="alert")
    key = world.tracking(world.roles("a"))
    key.run(blind)
    [alert] = key.look()
    key.run(state([], 2, FOREIGN))
    key.look()
    assert alert["id"] in open_ids(world)


def test_an_encrypted_state_that_was_restored_and_worked_on(world):
    world.configure(mode="alert")
    key = world.key()
    key.run(encrypted(900, 5))
    key.delete()
    [alert] = key.look()
    follow(alert)
    key.run(encrypted(950, 6))
    key.look()
    assert_ended(world, alert, "is back")


def test_a_restore_of_the_collapsed_version_itself_ends_nothing(world):
    key = world.key()
    key.run(encrypted(9000, 5))
    key.run(encrypted(900, 6))
    [alert] = key.look()
    key.delete()
    assert [each["action"] for each in key.look()] == ["restored"]
    run("release", key.address, "--yes")
    assert len(world.endings()) == 1
    assert_open(world, alert)


def test_importing_the_orphan_leaves_the_dropped_password_open(world):
    a, b = world.roles("a", "b")
    key = world.tracking([a, b, generated()])
    key.copy_over(state([a], 6))
    [alert] = key.look()
    key.run(state([a, b], 7))
    key.look()
    assert_open(world, alert)


def test_an_orphan_that_the_run_itself_made_can_be_shown_gone(world):
    a, b, c = world.roles("a", "b", "c")
    key = world.tracking([a, c])
    world.destroy([c])
    key.run(state([a, b], 6), state([a], 7))
    [alert] = key.look()
    world.destroy([b])
    world.sweep()
    assert_ended(world, alert, "gone")


def test_a_namesake_a_month_later_ends_nothing(world):
    namespace = thing("kubernetes_namespace", "app", {"id": "app"})
    key = world.tracking([namespace, *unprobeable(1)])
    key.run(state(unprobeable(1), 6), operation="state-rm")
    [alert] = key.look()
    world.later(30 * DAY)
    world.key("staging").run(state([namespace], 1, FOREIGN))
    assert_open(world, alert)


def test_nor_does_a_backup_once_the_version_before_has_expired(world):
    key, alert, lost, stays = orphaned(world)
    world.key("backup").copy_over(state([lost, stays], 5))
    key.s3.delete_object(**key.where, VersionId=key.written[0])
    world.sweep()
    assert_open(world, alert)


def test_a_rename_whose_target_comes_second_ends_once_that_is_in_use(world):
    world.configure(mode="alert")
    key, new = world.tracking(roles := world.roles("a")), world.key("new")
    key.delete()
    [alert] = key.look()
    new.copy_over(state(roles, 5))
    new.look()
    assert_open(world, alert)
    new.run(state(roles + unprobeable(1), 6))
    new.look()
    world.sweep()
    assert_ended(world, alert, "tracked by new")


def as_the_first_release_left_it(world):
    """With the attributes and the fields that its own samples have, and no other item."""
    samples = json.loads((Path(__file__).parents[1] / "stored/format-1/ledger.json").read_text())
    [sample] = [item for item in samples if "alert" in item]
    dynamodb, table = world.aws("dynamodb"), {"TableName": world.settings.ledger_table}
    for item in world.ledger():
        if item["sk"]["S"].startswith("incident#"):
            alert = json.loads(item["alert"]["S"])
            text = json.dumps({name: alert[name] for name in json.loads(sample["alert"]["S"])})
            dynamodb.put_item(**table, Item={name: item[name] for name in sample} | {"alert": {"S": text}})
        elif item["sk"]["S"] != "entry":
            dynamodb.delete_item(**table, Key={"pk": item["pk"], "sk": item["sk"]})


def test_incidents_of_the_first_release_get_a_status_and_nobody_is_told(world):
    fixed, _, lost, stays = orphaned(world, "fixed")
    fixed.run(state([lost, stays], 7))
    fixed.look()
    released, _ = held(world, "released")
    run("release", released.address, "--yes")
    run("allow", released.address, "--yes")
    released.run(state([], 9))
    released.look()
    (key, standing, lost, stays), (_, hold) = orphaned(world), held(world, "held")
    world.endings()
    as_the_first_release_left_it(world)
    world.later(3 * DAY)
    assert open_ids(world) == [hold["id"], standing["id"]]

    for _ in range(2):
        assert (world.sweep(), world.endings()) == ([], [])
        world.later(2 * DAY)

    assert (
        sorted(item["status"]["S"] for item in world.ledger() if "alert" in item)
        == ["ended"] * 2 + ["open"] * 2
    )
    key.run(state([lost, stays], 7))
    world.sweep()
    world.sweep()
    assert [ending["id"] for ending in world.endings()] == [standing["id"]]
