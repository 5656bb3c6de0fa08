"""Lock tables are found, and one that is bad harms only the keys that use it."""

import json

import pytest
from botocore.exceptions import ClientError, ReadTimeoutError

from tests.support.cli import data, erase_guard, follow, redeploy, refusal, run, watching
from tests.support.tables import KMS_DENIED, KMS_DISABLED, POLICY_DENIED, asks, break_table, new_table
from tests.support.world import aws_error, md5, state, unprobeable
from tfstate_guard.guard import listing
from tfstate_guard.guard.sweep import sweep

NOTICE = "unreadable-lock-table"
FAULTS = pytest.mark.parametrize("fault", [KMS_DENIED, KMS_DISABLED, POLICY_DENIED], ids=lambda f: f[1][:14])


def tracking(world, name, locking="table", table=None):
    key = world.key(name, locking, table)
    key.run(state(unprobeable(2, name), 5))
    assert key.look() == []
    return key


def accepted(key):
    return key.digest() == md5(key.head())


def serial(key):
    return json.loads(key.head())["serial"]


def operations(world, table):
    return {operation for operation, params in world.calls if asks(table, params)}


@pytest.mark.parametrize("locking", ["table", "both"])
def test_a_table_that_nobody_named_is_locked_and_gets_the_digest(world, locking):
    key = tracking(world, "a", locking)
    key.delete()
    (alert,) = key.look()
    assert (alert["action"], alert["digest"], accepted(key), serial(key)) == ("restored", None, True, 6)
    assert key.holds() == (["table"] if locking == "table" else ["file", "table"])
    follow(alert)
    assert (key.holds(), accepted(key)) == ([], True)


@pytest.mark.parametrize("locking", ["table", "both"])
def test_a_table_that_is_newer_than_the_last_sweep_is_found_at_a_loss(world, locking):
    assert world.sweep() == []
    world.later(5)
    key = tracking(world, "a", locking, new_table(world.aws, "new"))
    key.delete()
    assert [alert["action"] for alert in key.look()] == ["restored"]
    assert (accepted(key), "table" in key.holds(), "entry" in key.holds()) == (True, True, False)


def test_a_run_under_a_new_tables_lock_is_waited_for(world):
    assert world.sweep() == []
    world.later(5)
    key = world.key("a", "table", new_table(world.aws, "new"))
    key.run(state(world.roles("app"), 5))
    assert key.look() == []
    key.lock()
    key.save(state([], 6))
    assert (key.waits(), key.guard_writes()) == (True, [])
    key.unlock()
    assert [alert["action"] for alert in key.look()] == ["restored"]


def test_an_ordinary_write_searches_for_no_table_even_in_a_new_function(world):
    key = tracking(world, "a")
    world.configure()
    world.later(3600)
    world.calls.clear()
    key.run(state(unprobeable(3, "a"), 6))
    assert key.look() == []
    assert "ListTables" not in dict(world.calls)
    assert operations(world, world.lock_table) == {"BatchGetItem"}


def test_only_tables_with_terraforms_key_are_read_and_none_is_scanned(world):
    others = [new_table(world.aws, "app", "id"), new_table(world.aws, "ranged", "LockID", "at")]
    key = tracking(world, "a")
    key.delete()
    assert [alert["action"] for alert in world.sweep()] == ["restored"]
    assert [operations(world, table) for table in others] == [{"DescribeTable"}] * 2
    assert "Scan" not in operations(world, world.lock_table)


def test_more_tables_than_one_batch_can_ask(world):
    tables = [new_table(world.aws, f"team-{number:02}") for number in range(60)]
    key = tracking(world, "a", table=tables[-1])
    key.delete()
    assert ([alert["action"] for alert in key.look()], accepted(key)) == (["restored"], True)


def test_a_stuck_lock_is_found_by_key_and_a_busy_one_is_left(world):
    killed, busy = tracking(world, "killed"), tracking(world, "busy")
    killed.lock()
    world.later(3700)
    busy.lock()
    assert [(alert["key"], alert["rule"]) for alert in world.sweep()] == [("killed", "stuck-lock")]


def test_idle_keys_take_turns_so_that_a_sweep_leaves_the_tables_capacity_to_terraform(world, monkeypatch):
    monkeypatch.setattr(listing, "_IN_A_TURN", 10)
    for number in range(20):
        world.aws("s3").put_object(Bucket=world.bucket, Key=f"idle/{number:03}", Body=b"")
    world.key("idle/019", "table").lock()
    world.later(7300)
    stuck = []
    for _ in range(2):
        world.calls.clear()
        sweep(world.deployment, lambda: 180)
        batches = (p["RequestItems"] for _, p in world.calls if world.lock_table in p.get("RequestItems", ()))
        assert sum(len(batch[world.lock_table]["Keys"]) for batch in batches) < 20
        stuck += [alert["key"] for alert in world.alerts()]
        world.later(900)
    assert stuck == ["idle/019"]


@FAULTS
@pytest.mark.parametrize("named", [False, True])
def test_a_bad_table_gives_one_notice_and_stops_no_restore(world, fault, named):
    bad = new_table(world.aws, "bad")
    redeploy(world, lock_tables=(bad, world.lock_table) if named else ())
    keys = {locking: tracking(world, locking, locking) for locking in ("file", "table", "both", "none")}
    mend = break_table(world, bad, fault)
    for key in keys.values():
        key.delete()

    notice, *alerts = world.sweep()

    assert (notice["rule"], len(notice["notes"]), "The table bad " in notice["notes"][0]) == (NOTICE, 1, True)
    assert {(alert["key"], alert["action"], alert["held"]) for alert in alerts} == {
        (name, "restored", True) for name in keys
    }
    in_doubt = {alert["key"] for alert in alerts if "The table bad " in " ".join(alert["notes"])}
    assert (in_doubt, accepted(keys["table"]), accepted(keys["both"])) == ({"file", "none"}, True, True)
    world.later(900)
    assert world.sweep() == []
    # A person may read that table, which says nothing of the guard.
    assert notice["id"] in [alert["id"] for alert in data("status", f"s3://{world.bucket}")["open"]]
    checks = data("doctor", f"s3://{world.bucket}", status=1)["checks"]
    assert [c["detail"] for c in checks if c["check"] == "lock-tables"] == notice["notes"]

    mend()
    world.later(900)
    assert world.sweep() == []
    assert [ending["id"] for ending in world.endings()] == [notice["id"]]


def test_a_second_bad_table_gets_a_notice_too(world):
    break_table(world, new_table(world.aws, "one"))
    (first,) = world.sweep()
    break_table(world, new_table(world.aws, "two"))
    (second,) = world.sweep()
    assert (first["id"] != second["id"], len(second["notes"]), world.sweep()) == (True, 2, [])


def test_a_table_that_hides_only_its_description_is_ruled_out_by_a_read(world):
    break_table(world, new_table(world.aws, "app", "id"), but=["BatchGetItem"])
    break_table(world, world.lock_table, but=["BatchGetItem", "PutItem", "DeleteItem"])
    key = tracking(world, "a")
    key.delete()
    (alert,) = world.sweep()
    assert (alert["action"], key.holds(), accepted(key)) == ("restored", ["table"], True)


@FAULTS
@pytest.mark.parametrize(("locking", "loss"), [("both", "delete"), ("both", "upload"), ("table", "upload")])
def test_a_key_of_a_bad_table_gets_back_the_very_bytes_that_its_digest_is_for(world, fault, locking, loss):
    key = tracking(world, "a", locking)
    break_table(world, world.lock_table, fault)
    key.delete() if loss == "delete" else key.copy_over(b"{")
    (alert,) = key.look()
    assert (alert["action"], accepted(key), alert["held"]) == ("restored", True, loss == "delete")
    assert key.look() == []


@pytest.mark.parametrize("locking", ["table", "both"])
def test_where_no_bytes_fit_the_alert_says_what_is_missing_and_release_mends_it(world, locking):
    key = world.tracking(world.roles("app"), locking=locking)
    break_table(world, world.lock_table)
    key.run(state([], 6))
    (alert,) = key.look()
    assert (alert["action"], alert["held"], alert["digest"]) == ("restored", True, md5(key.head()))
    assert f"{world.lock_table} can't be read, since its KMS key" in alert["notes"][-1]
    assert f"{alert['digest']} in the item {world.bucket}/{key.name}-md5" in alert["notes"][-1]

    run("release", key.address, "--yes")

    assert (key.holds(), accepted(key), key.ids(), key.look()) == ([], True, ["app"], [])


def test_a_hold_in_a_table_that_turns_bad_is_not_taken_for_ended(world):
    held, released = tracking(world, "held"), tracking(world, "released", "file")
    held.delete()
    released.delete()
    alerts = {alert["key"]: alert for alert in world.sweep()}
    break_table(world, world.lock_table)
    released.unlock()
    assert [alert["rule"] for alert in world.sweep()] == [NOTICE]
    assert [ending["id"] for ending in world.endings()] == [alerts["released"]["id"]]
    assert held.holds() == ["table"]


def test_a_table_that_keeps_failing_holds_up_only_its_own_keys(world):
    user, other = tracking(world, "user"), tracking(world, "other", "file")
    break_table(world, world.lock_table, ("InternalServerError", ""), but=["DescribeTable"])
    user.delete()
    other.delete()
    for _ in range(4):
        with pytest.raises(ClientError):
            other.look()
        world.later(20)
    assert [alert["action"] for alert in other.look()] == ["restored"]
    with pytest.raises(ClientError):
        user.look()
    assert user.guard_writes() == []


def test_a_role_that_may_list_no_tables_keeps_those_that_it_has_found(world):
    key, unlocked = tracking(world, "a"), tracking(world, "b", "none")
    world.deny("ListTables")
    key.delete()
    unlocked.copy_over(b"{")
    notice, *alerts = world.sweep()
    assert notice["notes"] == ["The lock tables can't be listed, since ListTables was denied (AccessDenied)."]
    assert [alert["action"] for alert in alerts] == ["restored"] * 2
    assert (key.holds(), accepted(key), serial(key), serial(unlocked)) == (["table"], True, 6, 5)


def break_listing(world, error):
    """Returns what mends it."""

    def fail(operation, _):
        if operation == "ListTables":
            raise error

    world.guard_aws.before.append(fail)
    return lambda: world.guard_aws.before.remove(fail)


THROTTLE = aws_error("ThrottlingException", "ListTables")


@pytest.mark.parametrize(
    ("locking", "error"),
    [
        ("table", THROTTLE),
        ("both", aws_error("InternalServerError", "ListTables")),
        ("file", ReadTimeoutError(endpoint_url="")),
    ],
)
def test_a_listing_that_fails_for_now_delays_no_key_that_shows_a_lock(world, locking, error):
    key, asked = tracking(world, "a", locking), []
    key.run(state(unprobeable(3, "a"), 6))
    world.before("ListTables", lambda: asked.append(True))
    break_listing(world, error)
    key.delete()
    (alert,) = key.look()
    assert asked
    assert (alert["action"], alert["held"], "entry" in key.holds()) == ("restored", True, False)
    in_doubt = "can't be listed" in " ".join(alert["notes"])
    assert (in_doubt, serial(key)) == ((True, 6) if locking == "file" else (False, 7))
    assert locking == "file" or accepted(key)


def test_a_lock_file_beside_a_table_that_was_never_listed_keeps_its_digest_true(world):
    break_listing(world, THROTTLE)
    key = tracking(world, "a", "both")
    key.delete()
    assert [alert["action"] for alert in key.look()] == ["restored"]
    assert (key.holds(), accepted(key)) == (["file"], True)


@pytest.mark.parametrize("loss", ["delete", "upload"])
@pytest.mark.parametrize("earlier", ["none", "file", "table"])
def test_a_key_that_may_have_moved_to_a_new_table_waits_for_the_listing(world, earlier, loss):
    tracking(world, "a", earlier)
    world.later(120)
    key = world.key("a", "table", new_table(world.aws, "new"))
    mend = break_listing(world, THROTTLE)
    key.run(state(unprobeable(3, "a"), 6))
    assert key.look() == []
    key.delete() if loss == "delete" else key.copy_over(b"{")
    lost = key.head()
    with pytest.raises(ClientError, match="Throttling"):
        key.look()
    assert key.head() == lost
    mend()
    assert [alert["action"] for alert in key.look()] == ["restored"]
    assert (accepted(key), serial(key), "entry" in key.holds()) == (True, 7, False)


def test_a_key_with_no_lock_waits_only_if_it_was_written_since_the_last_listing(world):
    old = tracking(world, "old", "none")
    assert world.sweep() == []
    new = tracking(world, "new", "none")
    break_listing(world, THROTTLE)
    new.delete()
    old.delete()
    with pytest.raises(ClientError, match="Throttling"):
        new.look()
    assert ([alert["action"] for alert in old.look()], old.holds()) == (["restored"], ["entry"])


def test_with_named_tables_no_key_waits_for_the_listing(world):
    redeploy(world, lock_tables=(world.lock_table,))
    key = tracking(world, "a", "none")
    key.run(state(unprobeable(3, "a"), 6))
    break_listing(world, THROTTLE)
    key.copy_over(b"{")
    assert ([alert["action"] for alert in key.look()], serial(key)) == (["restored"], 6)


@pytest.mark.parametrize("moved", [False, True], ids=["always there", "moved from the named one"])
def test_the_setting_keeps_the_guard_out_of_other_tables_and_it_writes_accordingly(world, moved):
    redeploy(world, lock_tables=(world.lock_table,))
    named, other = tracking(world, "named"), new_table(world.aws, "other")
    if moved:
        tracking(world, "a")
    key = world.key("a", "table", other)
    key.run(state(unprobeable(3, "a"), 6))
    assert key.look() == []
    for each in (key, named):
        each.copy_over(b"{")

    (alert,), (fine,) = key.look(), named.look()

    assert (accepted(key), serial(key), operations(world, other)) == (True, 6, {"DescribeTable"})
    assert "The table other can't be read, since it is not in the setting `lock_tables`" in alert["notes"][-1]
    assert (accepted(named), serial(named), fine["digest"]) == (True, 6, None)


def no_listing(operation, _):
    return operation in ("ListTables", "DescribeTable", "Scan")


@pytest.mark.parametrize("lookup", ["by itself", "from the guard"])
def test_the_commands_find_the_table_too(world, lookup):
    key = tracking(world, "a.tfstate")
    key.delete()
    key.look()
    if lookup == "by itself":
        erase_guard(world)

    def denied(operation, params):
        in_ledger = asks(world.settings.ledger_table, params)
        return lookup == "from the guard" and no_listing(operation, params) and not in_ledger

    with watching(denied):
        assert [bool(each["hold"]) for each in data("status", f"s3://{world.bucket}")["states"]] == [True]
        assert data("release", key.address)["released"]
        key.run(state(unprobeable(3), 9))
        assert data("restore", key.address, "--version", key.written[0])["keys"][0]["digest"] is None
    assert (key.holds(), accepted(key), serial(key)) == ([], True, 10)


def test_a_command_with_no_way_to_find_a_table_asks_for_its_name(world):
    key = tracking(world, "a")
    key.run(state(unprobeable(3, "a"), 6))
    erase_guard(world)
    words = "restore", key.address, "--version", key.written[0]
    assert "--lock-table" not in run(*words, "--dry-run").output
    with watching(no_listing):
        assert "pass --lock-table" in run(*words, "--dry-run").output
        run(*words, "--yes", "--lock-table", world.lock_table)
    assert (accepted(key), serial(key)) == (True, 7)


def test_a_table_that_refuses_a_person_stops_only_the_commands_on_its_keys(world):
    held, other = tracking(world, "held"), tracking(world, "other", "file")
    for key in (held, other):
        key.delete()
        key.look()
    with watching(lambda _, params: asks(world.lock_table, params)):
        assert "hold there is left out" in run("status", f"s3://{world.bucket}").stderr
        assert "Can't tell whether" in refusal("release", held.address)
        assert "out of reach" in run("undo", held.address, "--yes", status=2).stderr
        run("release", other.address, "--yes")
    assert (held.holds(), len(held.guard_writes()), other.holds()) == (["table"], 1, [])


@pytest.mark.parametrize("named", [False, True])
def test_terraforms_own_rights_are_enough_to_see_a_lock_and_set_the_digest(world, named):
    key = tracking(world, "a")
    key.run(state(unprobeable(3, "a"), 6))
    erase_guard(world)
    words = "restore", key.address, "--version", key.written[0], *["--lock-table", world.lock_table] * named
    with watching(lambda operation, _: operation in ("BatchGetItem", "Scan")):
        with key.locked():
            assert "is locked by ci@runner" in refusal(*words)
        run(*words, "--yes")
    assert (accepted(key), serial(key)) == (True, 7)


def test_a_person_is_told_of_a_refusing_table_beforehand_and_of_its_digest_afterwards(world):
    tracking(world, "a")
    key = world.key("a", "table", new_table(world.aws, "new"))
    key.run(state(unprobeable(3, "a"), 6), state(unprobeable(4, "a"), 7))
    assert world.sweep() == []
    words = "restore", key.address, "--version", key.written[0]
    with watching(lambda _, params: asks("new", params)):
        assert "The table new can't be read" in run(*words, "--dry-run").output
        assert data(*words)["keys"][0]["digest"] == md5(key.head())


@pytest.mark.parametrize("loss", ["delete", "upload"])
def test_a_table_counts_as_bad_until_a_read_succeeds(world, loss):
    first, second = keys = tracking(world, "a"), tracking(world, "b")
    break_table(world, world.lock_table)
    for key in keys:
        key.delete() if loss == "delete" else key.copy_over(b"{")
    world.later(3)
    first.look()
    world.later(55)
    world.before("ListObjectVersions", lambda: world.later(6))  # It is due for another try in mid-look.
    second.look()
    assert {(tuple(key.holds()), accepted(key)) for key in keys} == {
        (("entry",), False) if loss == "delete" else ((), True)
    }


def test_a_table_that_turns_bad_just_before_a_hold_is_taken_leaves_no_restore_unheld(world):
    key = tracking(world, "a")
    key.delete()
    world.before("GetBucketVersioning", lambda: break_table(world, world.lock_table))
    assert (key.waits(), key.head()) == (True, None)
    assert ([alert["held"] for alert in key.look()], key.holds()) == ([True], ["entry"])


@FAULTS
def test_a_lock_that_a_table_keeps_the_guard_from_freeing_is_reported_and_then_freed(world, fault):
    key, mend = tracking(world, "a"), []
    key.copy_over(b"{")
    world.before("PutObject", lambda: mend.append(break_table(world, world.lock_table, fault)))
    with pytest.raises(ClientError):
        key.look()
    world.deliver()
    assert [alert["rule"] for alert in world.alerts()] == ["stuck-lock"]
    mend[0]()
    world.later(61)
    assert ([alert["action"] for alert in key.look()], key.locks(), accepted(key)) == (["restored"], {}, True)


def test_a_run_that_was_seen_is_waited_for_although_its_table_turns_bad(world):
    key = world.tracking(world.roles("app"), locking="table")
    key.lock()
    key.save(state([], 6))
    assert key.waits()
    break_table(world, world.lock_table)
    assert (key.waits(), key.guard_writes()) == (True, [])
    key.unlock()
    world.later(601)
    assert [alert["action"] for alert in key.look()] == ["restored"]


def test_a_dead_runs_lock_in_a_table_that_the_backend_has_left_stops_nothing(world):
    tracking(world, "a").lock()
    world.later(30 * 86400)
    key = world.key("a", "file")
    key.run(state(unprobeable(3, "a"), 6))
    world.later(7200)
    assert world.sweep() == []
    key.delete()
    (alert,) = key.look()
    assert (alert["action"], key.holds(), key.locks()["table"]["Who"]) == ("restored", ["file"], "ci@runner")
    run("undo", key.address, "--yes")
    assert key.head() is None


@pytest.mark.parametrize("locking", ["table", "both"])
def test_but_a_long_runs_lock_is_waited_for(world, locking):
    key = world.tracking(world.roles("app"), locking=locking)
    key.lock()
    world.later(7200)
    key.save(state([], 6))
    assert (key.waits(), key.guard_writes()) == (True, [])


@pytest.mark.parametrize("first", ["the guard", "a person"])
def test_a_digest_that_only_the_guard_has_kept_up_makes_no_hold(world, first):
    tracking(world, "a")
    key = world.key("a", "none")
    key.run(state(unprobeable(3, "a"), 6))
    assert key.look() == []
    if first == "the guard":
        key.delete()
        follow(*key.look())
    else:
        key.run(state(unprobeable(4, "a"), 7))
        run("restore", key.address, "--version", key.written[0], "--yes")
    assert key.look() == []
    world.later(7200)
    key.delete()
    assert ([alert["held"] for alert in key.look()], key.holds()) == ([True], ["entry"])


@pytest.mark.parametrize("refused", [None, "PutItem", "DeleteItem"])
def test_a_key_that_was_deleted_before_any_check_is_restored_under_every_tables_lock(world, refused):
    key, locked = world.key("a", "none"), []
    key.run(state(unprobeable(2), 5))
    key.delete()
    if refused:
        world.deny(refused, "AccessDeniedException", when=lambda p: p["TableName"] == world.lock_table)
    world.before("PutObject", lambda: locked.extend(key.locks()))

    assert [alert["action"] for alert in key.look()] == ["restored"]

    assert (locked, key.holds(), key.digest()) == (["table"] * (not refused), ["entry"], None)


def test_a_lock_that_a_table_kept_by_turning_bad_is_not_taken_for_the_backends(world):
    key, is_bad = world.key("a", "none"), []
    key.run(state(unprobeable(2), 5))
    key.delete()
    world.before("PutObject", lambda: is_bad.append(True))
    for call in ("BatchGetItem", "DeleteItem"):
        world.deny(call, "AccessDeniedException", when=lambda p: is_bad and asks(world.lock_table, p))
    assert [alert["action"] for alert in key.look()] == ["restored"]
    is_bad.clear()
    world.later(120)
    key.look()

    data("release", key.address, "--yes")
    assert key.holds() == []
    key.copy_over(b"")

    assert ([alert["action"] for alert in key.look()], key.holds()) == (["restored"], ["entry"])
