"""`restore`, as typed."""

import json
import shlex
import time

import pytest

from tests.support.cli import cli, data, deny, intercept, redeploy, refusal, remove_guard, watching
from tests.support.commands import addresses, restore, tracked
from tests.support.world import FOREIGN, encrypted, md5, password, state, thing, unprobeable
from tfstate_guard.text import iso_time

VMS = unprobeable(3)


def now(world):
    moment = iso_time(time.time())
    world.later(2)
    return moment


@pytest.fixture
def grown(world):
    """A key whose first version lacks what the head has, and has what the head lacks."""
    key = world.tracking([*VMS[:2], password()], locking="both")
    key.run(state(VMS[1:], 9))
    key.look()
    key.first = f"--version={key.written[0]}"
    return key


def test_a_version_goes_back_above_every_serial_and_the_guard_lets_it_stand(world, grown):
    result = restore(grown.address, grown.first)

    restored = state([*VMS[:2], password()], 10)
    assert (grown.head(), grown.digest(), grown.locks(), grown.look()) == (restored, md5(restored), {}, [])
    assert addresses(result["comes_back"]) == ["google_compute_instance.vm0", "random_string.db"]
    assert addresses(result["dropped"]) == ["google_compute_instance.vm2"]
    [incident] = (i for i in world.deployment.ledger.incidents.of(grown.name) if i.rule == "manual")
    assert incident.writer.who == world.aws("sts").get_caller_identity()["Arn"]
    assert restore(grown.address, grown.first)["outcome"] == "unchanged"
    assert cli("undo", grown.address).exit_code == 0
    assert (grown.look(), grown.head()) == ([], state(VMS[1:], 11))


def test_a_dry_run_shows_what_would_be_dropped_and_changes_nothing(world, grown):
    ledger = world.ledger()
    answer = cli("restore", f"{grown.address}?versionId={grown.written[0]}", "--dry-run")
    assert (
        "DROPS 1 object, which Terraform will no longer track:\n    - google_compute_instance.vm2"
        in answer.stderr
    )
    assert "DESTROYED by the next apply" in answer.stderr
    assert (answer.exit_code, grown.guard_writes(), world.ledger()) == (0, [], ledger)


@pytest.mark.parametrize("judged", [True, False])
def test_a_guard_whose_ledger_never_heard_of_it_lets_it_stand(world, monkeypatch, judged):
    key = world.key()
    key.run(state([], 1))
    key.run(state(world.roles("a", "b"), 2))
    if judged:
        key.look()
    deny(monkeypatch, "GetParameter", "AccessDeniedException")

    answer = cli("restore", key.address, "--version", key.written[0])

    assert "Can't look for a guard" in answer.stderr
    assert (key.look(), key.head(), key.locks()) == ([], state([], 3), {})


def test_with_no_guard_it_passes_every_serial_corrects_the_digest_and_can_be_undone(world):
    remove_guard(world)
    key, table = world.key(locking="table"), f"--lock-table={world.lock_table}"
    for serial in (40, 5, 30, 6):
        key.run(state(unprobeable(serial), serial))

    assert restore(key.address, "--version", key.written[1], table)["digest"] is None
    assert (key.head(), key.digest(), key.locks()) == (state(unprobeable(5), 41), md5(key.head()), {})
    assert cli("undo", key.address, table).exit_code == 0
    assert (key.head(), key.digest()) == (state(unprobeable(6), 42), md5(key.head()))


def test_a_person_takes_a_lock_table_that_the_settings_leave_out(world):
    key = world.tracking(VMS, locking="table")
    key.run(state(VMS[1:], 6))
    redeploy(world, lock_tables=("another",))

    with watching(lambda operation, _: operation == "ListTables"):
        answer = cli("restore", key.address, "--version", key.written[0])
    assert (answer.exit_code, key.digest()) == (0, md5(key.head()))

    restore(key.address, "--version", key.written[1])
    assert (key.head(), key.digest()) == (state(VMS[1:], 8), md5(key.head()))


@pytest.mark.parametrize("guarded", [True, False])
def test_undoing_a_restore_over_a_delete_deletes_again(world, guarded):
    key = world.tracking(VMS)
    key.delete()
    if not guarded:
        remove_guard(world)
    restore(key.address, "--last-good")
    assert key.head() == state(VMS, 6)

    assert cli("undo", key.address).exit_code == 0

    assert (key.look() if guarded else [], key.head(), key.locks()) == ([], None, {})
    assert "not a restore" in refusal("undo", key.address)


def test_release_needs_no_guard(world):
    key = world.tracking(unprobeable(50), locking="both")
    key.run(state([], 6))
    key.look()
    remove_guard(world)
    assert data("release", key.address, "--lock-table", world.lock_table)["released"]
    assert key.locks() == {}


def test_an_encrypted_state_goes_back_byte_for_byte(world):
    key = world.key()
    key.run(encrypted(5000, 5))
    key.run(encrypted(240, 6))
    assert "encrypted" in refusal("restore", key.address, "--last-good", "--missing")
    restore(key.address, "--last-good")
    assert key.head() == encrypted(5000, 5)
    assert restore(key.address, "--last-good")["outcome"] == "unchanged"
    assert restore(key.address, "--version", key.written[0])["outcome"] == "unchanged"


class TestLastGood:
    def test_it_passes_over_a_real_destroy_and_a_replace_to_a_loss_that_only_raised_a_warning(self, world):
        lost, destroyed, replaced, kept, new = world.roles(*"abcde")
        key = world.tracking([lost, destroyed, replaced, kept])
        key.run(state([destroyed, replaced, kept], 6))
        assert [alert["action"] for alert in key.look()] == ["none"]
        world.destroy([destroyed, replaced])
        key.run(state([replaced, kept], 7))
        key.run(state([new | {"name": "c"}, kept], 8))

        result = restore(key.address, "--last-good", "--missing")

        assert (result["source"], addresses(result["comes_back"])) == (key.written[0], ["aws_iam_role.a"])
        assert tracked(key) == ["aws_iam_role.a", "aws_iam_role.c", "aws_iam_role.d"]
        assert "already tracks it all" in restore(key.address, "--last-good")["reason"]

    def test_the_snapshots_of_one_run_are_one_loss(self, world):
        roles = world.roles(*"abc")
        key = world.tracking(roles)
        key.run(state(roles[1:], 6), state(roles[2:], 7), state([], 8))
        assert restore(key.address, "--last-good")["source"] == key.written[0]

    def test_an_emptied_state_that_is_then_spoilt_is_one_loss(self, world):
        key = world.tracking(VMS)
        key.copy_over(state([], 1, FOREIGN))
        key.copy_over(b"junk")
        restore(key.address, "--last-good")
        assert key.head() == state(VMS, 6)

    def test_a_real_destroy_stands_though_an_earlier_loss_was_restored(self, world):
        roles = world.roles("a", "b")
        key = world.tracking(roles)
        key.copy_over(b"junk")
        key.look()
        world.destroy(roles)
        key.run(state([], 7))
        assert restore(key.address, "--last-good")["outcome"] == "unchanged"
        assert key.head() == state([], 7)

    def test_a_restore_that_was_undone_healed_nothing(self, world):
        key = world.tracking(unprobeable(50))
        key.run(state([], 6))
        key.look()
        assert restore(key.address, "--last-good")["held"]
        cli("undo", key.address)
        restore(key.address, "--last-good")
        assert key.head() == state(unprobeable(50), 9)

    def test_the_ledger_speaks_where_the_caller_may_not_ask_aws(self, world, monkeypatch):
        roles = world.roles("a", "b")
        key = world.tracking(roles)
        key.run(state(roles[1:], 6))
        key.look()
        for operation in ("GetRole", "ListRoles"):
            deny(monkeypatch, operation)
        assert restore(key.address, "--last-good", "--dry-run")["source"] == key.written[0]

        remove_guard(world)
        result = restore(key.address, "--last-good")
        assert (result["outcome"], "Passed over 1 change" in result["warnings"][0]) == ("unchanged", True)


class TestSingleObjects:
    def test_an_alerts_command_runs_as_printed_and_ends_the_hold(self, world):
        world.configure(partial_loss="hold")
        odd, kept, new = world.roles("odd", "kept", "new")
        odd["instance"]["index_key"] = 'it\'s "$HOME"'
        key = world.tracking([odd, kept], "env:/it's a/key")
        key.run(state([kept, new], 6))
        [alert] = key.look()
        [command] = (c for c in alert["next"] if " restore " in c)

        assert cli(*shlex.split(command)[1:]).exit_code == 0

        assert (len(tracked(key)), key.locks(), key.look()) == (3, {}, [])

    @pytest.mark.parametrize(
        ("words", "expected"),
        [
            (["--only", "x_vm.web[1]"], ["x_vm.web[1]"]),
            (["--only", "x_vm.web"], ["x_vm.web[0]", "x_vm.web[1]"]),
            (["--only", "module.db", "x_vm.web2"], ['module.db["eu"].x_vm.main', "x_vm.web2"]),
            (['--only=module.db["eu"]', "--only=x_vm.web2"], ['module.db["eu"].x_vm.main', "x_vm.web2"]),
        ],
    )
    def test_only_takes_instances_resources_and_modules(self, world, words, expected):
        web = [thing("x_vm", "web", {"id": f"w{n}"}, index_key=n) for n in range(2)]
        others = [thing("x_vm", name, {"id": name}) for name in ("web2", "main", "other")]
        document = json.loads(state(web + others, 5))
        document["resources"][2]["module"], document["resources"][3]["module"] = (
            'module.db["eu"]',
            "module.db2",
        )
        key = world.key()
        key.run(json.dumps(document).encode())
        key.run(state([password()], 6))

        restore(key.address, "--version", key.written[0], *words)

        assert tracked(key) == sorted([*expected, "random_string.db"])

    def test_a_taken_address_gets_an_import_block(self, world):
        old, duplicate = world.roles("old", "duplicate")
        key = world.tracking([old])
        key.run(state([duplicate | {"name": "old"}], 6))
        answer = cli("restore", key.address, "--version", key.written[0], "--only", "aws_iam_role.old")
        assert (answer.exit_code, key.guard_writes()) == (1, [])
        assert 'to = aws_iam_role.old_orphan\n        id = "old"' in answer.stdout

    def test_missing_leaves_out_what_is_gone_or_in_another_state(self, world):
        lost, gone, moved, kept = world.roles("lost", "gone", "moved", "kept")
        key = world.tracking([lost, gone, moved, kept, password(), VMS[0]])
        world.destroy([gone])
        world.key("other").run(state([moved], 1, FOREIGN))
        key.run(state([kept, VMS[1]], 6))

        result = restore(key.address, f"--version={key.written[0]}", "--missing")

        assert [each["reason"] for each in result["left_out"]] == ["AWS shows it gone", "other tracks it"]
        names = [address.split(".")[1] for address in tracked(key)]
        assert names == ["kept", "lost", "vm0", "vm1", "db"]

    def test_they_go_back_over_a_delete_too(self, world):
        key = world.tracking(VMS)
        key.delete()
        restore(key.address, "--last-good", "--only", "google_compute_instance.vm1")
        assert json.loads(key.head()) == json.loads(state([VMS[1]], 6))


class TestPrefix:
    @pytest.fixture
    def keys(self, world):
        keys = {name: world.key(f"prod/{name}") for name in ("changed", "deleted", "same", "later", "notes")}
        keys["outside"] = world.key("production/changed")
        for name in ("changed", "deleted", "same", "outside"):
            keys[name].run(state(VMS, 5))
        keys["notes"].copy_over(b"notes")
        self.words = "restore", f"s3://{world.bucket}/prod/", "--at", now(world)
        for name in ("changed", "later", "outside"):
            keys[name].run(state(VMS[1:], 6))
        keys["deleted"].delete()
        return keys

    def test_every_state_goes_back_to_one_time(self, keys):
        report = data(*self.words)

        assert report["at"] == self.words[-1]
        assert {each["key"][5:]: each["outcome"] for each in report["keys"]} == {
            "changed": "restored",
            "deleted": "restored",
            "later": "unchanged",
            "notes": "skipped",
            "same": "unchanged",
        }
        assert (keys["changed"].head(), keys["deleted"].head()) == (state(VMS, 7), state(VMS, 6))
        assert [name for name, key in keys.items() if key.guard_writes()] == ["changed", "deleted"]
        assert keys["changed"].look() == keys["deleted"].look() == []

    def test_one_taken_lock_stops_it_before_any_write(self, keys):
        keys["deleted"].lock()
        assert "prod/deleted is locked by ci@runner" in refusal(*self.words)
        assert keys["changed"].guard_writes() == []

    def test_a_key_that_fails_is_reported_and_the_rest_go_on(self, keys, monkeypatch):
        deny(monkeypatch, "PutObject", when=lambda params: params["Key"] == "prod/changed")
        answer = cli(*self.words)
        assert "Time understood" in answer.stderr
        assert (answer.exit_code, "1 failed, 1 restored, 1 skipped, 2 unchanged" in answer.stdout) == (
            1,
            True,
        )
        assert keys["changed"].locks() == {}


class TestStoppedPartWay:
    @staticmethod
    def interrupt():
        raise KeyboardInterrupt

    @pytest.mark.parametrize("guarded", [True, False])
    @pytest.mark.parametrize("step", ["PutObject", "PutItem"])
    def test_ctrl_c_leaves_no_lock_and_a_true_digest(self, world, grown, monkeypatch, guarded, step):
        if not guarded:
            remove_guard(world)

        def state_or_digest(params):
            return params.get("Key") == grown.name or "Digest" in params.get("Item", {})

        intercept(monkeypatch, step, self.interrupt, when=state_or_digest, once=True)
        answer = cli("restore", grown.address, grown.first, "--lock-table", world.lock_table)
        assert (answer.exit_code, grown.locks(), grown.digest()) == (130, {}, md5(grown.head()))
        assert len(grown.guard_writes()) == (step == "PutItem")

    def test_a_write_since_the_plan_is_never_overwritten(self, grown, monkeypatch):
        intercept(monkeypatch, "UpdateItem", lambda: grown.run(state(VMS, 10)), once=True)
        answer = cli("restore", grown.address, grown.first)
        assert (answer.exit_code, grown.head(), grown.locks()) == (2, state(VMS, 10), {})

    def test_a_digest_that_may_not_be_written_is_given(self, grown, monkeypatch):
        deny(monkeypatch, "PutItem", when=lambda params: "Digest" in params["Item"])
        answer = cli("restore", grown.address, grown.first)
        assert (answer.exit_code, f"set Digest to {md5(grown.head())}" in answer.stderr) == (2, True)


def test_bad_input_gets_one_line_and_changes_nothing(world, grown, monkeypatch):
    for spoilt in (b"", b"junk"):
        grown.copy_over(spoilt)
    grown.delete()
    world.aws("s3").create_bucket(Bucket="unversioned")
    state_, first, bucket = grown.address, grown.first, f"s3://{world.bucket}"
    for words, cause in [
        ([state_], "Say which version"),
        ([state_, first, "--last-good"], "Say which version"),
        ([state_, "--version="], "Say which version"),
        ([state_, first, "--only=a.b", "--missing"], "not both"),
        ([state_, "--at", "2026-03-01", "14:00"], "in quotes"),
        ([state_, "--at", "01/02/2026"], "ambiguous"),
        ([state_, "--at", "2020-01-01 10:00 UTC"], "no version as old as 2020-01-01 10:00:00 UTC"),
        ([state_, "--version=nope"], "no version nope"),
        ([state_, "--version", grown.written[2]], "zero bytes"),
        ([state_, "--version", grown.written[3]], "not valid JSON"),
        ([state_, "--at", "now"], "delete marker"),
        ([state_, first, "--only", "random_string.bd"], "Did you mean 'random_string.db'"),
        ([state_, first, "--only", "random_string"], "no managed object"),
        ([state_, first, "--lock-table", "misspelt"], "lock table misspelt doesn't exist"),
        ([state_, first, "--lock-table", world.settings.ledger_table], "LockID"),
        (["prod.tfstate", first], "s3://BUCKET/KEY"),
        ([f"{bucket}/prod", first], "end it with /"),
        ([bucket, "--last-good"], "is a prefix"),
        ([f"{bucket}/none/", "--at", "now"], "Nothing is or was"),
        (["s3://missing/key", first], "doesn't exist"),
        (["s3://unversioned/key", first], "Versioning is off"),
    ]:
        assert cause in refusal("restore", *words), words
    deny(monkeypatch, "ListObjectVersions", "ExpiredToken", once=True)
    assert "ExpiredToken" in refusal("restore", state_, first)
    assert (grown.guard_writes(), grown.locks()) == ([], {})


@pytest.mark.parametrize(("typing", "code"), [("n\n", 1), ("\n", 1), ("", 2)])
def test_nothing_is_restored_without_a_yes(grown, typing, code):
    answer = cli("restore", grown.address, grown.first, typing=typing)
    assert (answer.exit_code, "--yes" in answer.stderr, grown.guard_writes()) == (code, not typing, [])
    assert cli("restore", grown.address, grown.first, "--yes", typing=typing).exit_code == 0


def test_undo_takes_no_for_an_answer_and_needs_one(grown):
    restore(grown.address, grown.first)
    assert cli("undo", grown.address, typing="no\n").exit_code == 1
    with grown.locked():
        assert "locked by" in refusal("undo", grown.address, "--dry-run")
    assert cli("undo", grown.address, typing="").exit_code == 2
    assert cli("undo", grown.address).exit_code == 0
    assert grown.head() == state(VMS[1:], 11)


def test_json_that_only_looks_like_a_state_is_not_rolled_back(world):
    key = world.key("p/config.json")
    key.copy_over(b'{"version": 2, "flag": "old"}')
    then = now(world)
    key.copy_over(b'{"version": 2, "flag": "new"}')
    assert restore(f"s3://{world.bucket}/p/", "--at", then)["outcome"] == "skipped"
    assert "no state" in refusal("restore", key.address, "--at", then)
    assert key.guard_writes() == []


def test_an_endpoint_or_a_key_that_cannot_be_sent_gets_one_line(grown, monkeypatch):
    assert "not valid UTF-8" in refusal("restore", f"{grown.address}\udcff", "--last-good")
    for extreme in ("99991231T2359-12", "00010101T0000+12"):
        assert "Can't read" in refusal("restore", grown.address, "--at", extreme)
    monkeypatch.setenv("AWS_ENDPOINT_URL", "127.0.0.1:1")
    assert "starting with https://" in refusal("restore", grown.address, "--last-good")
