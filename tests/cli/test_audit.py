import re

import boto3
import pytest
from botocore.client import BaseClient

from tests.support.audits import audit, run, statuses
from tests.support.world import FOREIGN, aws_error, encrypted, password, state, thing, unprobeable

OTHER_ACCOUNT = "999999999999"


def imports_in(text):
    """Fails unless all else is comments."""
    block = r'import \{\n  to = (.+)\n  id = "(.+)"\n\}\n'
    assert all(not line or line.startswith("#") for line in re.sub(block, "", text).splitlines())
    return dict(re.findall(block, text))


@pytest.fixture
def calls(monkeypatch):
    """Every call of every client. `calls.denied` is a test for those that AWS refuses."""

    class Calls(list):
        denied = staticmethod(lambda operation, params: False)

    made, call = Calls(), BaseClient._make_api_call

    def watched(client, operation, params):
        made.append(operation)
        if made.denied(operation, params):
            raise aws_error("AccessDenied", operation)
        return call(client, operation, params)

    monkeypatch.setattr(BaseClient, "_make_api_call", watched)
    return made


def test_the_whole_history_is_accounted_for_without_a_guard_or_a_write(world, calls, tmp_path):
    stays, early, brief, gone, back = world.roles("stays", "early", "brief", "gone", "back")
    key = world.key()
    key.run(state([stays, early, gone, back, password(), *unprobeable(1)], 1), state([stays, gone, brief], 2))
    key.copy_over(b"{ cut off")
    key.delete()
    key.run(
        *(state([stays, gone], serial) for serial in range(3, 15)), state([stays, back | {"name": "b"}], 15)
    )
    world.destroy([gone])
    world.aws("ssm").delete_parameter(Name=f"/tfstate-guard/{world.bucket}")

    calls.clear()
    found = audit(key)
    assert all(call.startswith(("Get", "List", "Head")) for call in calls)
    assert (found["versions"], found["tracked"]) == (17, 2)
    assert found["counts"] == {
        "departed": 5, "alive": 2, "gone": 1, "moved": 0, "kept": 0, "state-only": 1, "unknown": 1
    }  # fmt: skip
    assert found["by_type"]["aws_iam_role"] == {"alive": 2, "gone": 1}
    assert list(found["unread_versions"].values()) == [1]

    text = run(key.address).stdout
    assert imports_in(text) == {"aws_iam_role.early": "early", "aws_iam_role.brief": "brief"}
    assert "5 left the state: 2 still existing, 1 gone, 1 state-only, 1 unknown." in text
    assert "1 object: the guard has no probe for the type." in text
    assert "1 version: it is not valid JSON" in text

    assert "Wrote 2 import blocks" in run(key.address, "--out", tmp_path / "imports.tf").stdout
    assert "already exists" in run(key.address, "--out", tmp_path / "imports.tf", status=2).stderr
    assert (tmp_path / "imports.tf").read_text() == text


def test_a_taken_address_and_odd_text_still_give_a_usable_file(world):
    old, new, odd = world.roles("old", "new", "odd")
    odd["instance"]["index_key"] = "a\n${b}\u202e"
    key = world.key("a\u2028b.tfstate")
    key.run(state([old, odd], 1), state([new | {"name": "old"}], 2))
    assert imports_in(run(key.address).stdout) == {
        "aws_iam_role.old_orphan": "old",
        r'aws_iam_role.odd["a\n$${b}\U0000202e"]': "odd",
    }


def test_a_name_that_was_used_again_is_not_the_object(world):
    key = world.key()
    key.run(state(roles := world.roles("app"), 1), state([], 2))
    world.destroy(roles)
    world.later(3600)
    world.roles("app")
    assert statuses(key) == {"app": "gone"}


def test_what_a_destroy_skipped_is_found(world):
    world.aws("logs").create_log_group(logGroupName="app")
    arn = "arn:aws:logs:us-east-1:123456789012:log-group:app"
    group = thing(
        "aws_cloudwatch_log_group", "app", {"id": "app", "name": "app", "arn": arn, "skip_destroy": True}
    )
    key = world.key()
    key.run(state([group], 1), state([], 2))
    assert imports_in(run(key.address).stdout) == {"aws_cloudwatch_log_group.app": "app"}


def test_another_state_tracks_but_a_backup_does_not_until_the_key_is_deleted(world):
    stays, split, dropped = roles = world.roles("stays", "split", "dropped")
    key = world.key()
    key.run(state(roles, 1), state([stays], 2))
    world.key("backup.tfstate").copy_over(state(roles, 1))
    world.key("split.tfstate").run(state([split], 1, FOREIGN))
    found = {each["id"]: each for each in audit(key)["departed"]}
    assert (found["split"]["status"], found["split"]["tracked_by"]) == ("moved", "split.tfstate")
    assert (found["dropped"]["status"], found["dropped"]["listed_in_copy"]) == ("alive", "backup.tfstate")

    world.key("backup.tfstate").delete()
    world.key("renamed.tfstate").copy_over(state([stays], 2))
    key.delete()
    assert statuses(key) == {"stays": "moved", "split": "moved", dropped["name"]: "alive"}


def test_a_state_that_once_overwrote_this_one_still_tracks_its_own(world):
    ours, theirs = world.roles("ours", "theirs")
    world.key("staging.tfstate").run(state([theirs], 1, FOREIGN))
    key = world.key()
    key.run(state([ours], 1), state([theirs], 1, FOREIGN), state([ours], 2))
    assert statuses(key) == {"theirs": "moved"}


@pytest.mark.parametrize(("account", "status"), [("123456789012", "moved"), (OTHER_ACCOUNT, "alive")])
def test_a_common_name_is_tracked_only_in_the_same_account(world, account, status):
    (role,) = world.roles("app")
    document = '{"Version": "2012-10-17", "Statement": [{"Effect": "Deny", "Action": "*", "Resource": "*"}]}'
    world.aws("iam").put_role_policy(RoleName="app", PolicyName="read", PolicyDocument=document)
    policy = thing("aws_iam_role_policy", "read", {"id": "app:read", "role": "app", "name": "read"})
    sibling = thing("aws_iam_role", "x", {"id": "x", "arn": f"arn:aws:iam::{account}:role/x"})
    key = world.key()
    key.run(state([role, policy], 1), state([role], 2))
    world.key("other.tfstate").run(state([sibling, policy], 1, FOREIGN))
    assert statuses(key) == {"read": status}


def test_another_account_needs_a_profile(world, tmp_path, monkeypatch):
    role_arn = f"arn:aws:iam::{OTHER_ACCOUNT}:role/reader"
    keys = world.aws("sts").assume_role(RoleArn=role_arn, RoleSessionName="test")["Credentials"]
    iam = boto3.client(
        "iam", aws_access_key_id=keys["AccessKeyId"], aws_secret_access_key=keys["SecretAccessKey"]
    )
    arn = iam.create_role(RoleName="far", AssumeRolePolicyDocument="{}")["Role"]["Arn"]
    far, key = thing("aws_iam_role", "far", {"id": "far", "name": "far", "arn": arn}), world.key()
    key.run(state([far, *world.roles("near")], 1), state([], 2))
    assert f"no credentials for account {OTHER_ACCOUNT}" in run(key.address).stdout

    (tmp_path / "config").write_text(
        f"[profile far]\nrole_arn = {role_arn}\ncredential_source = Environment\n"
    )
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    assert statuses(key, "--probe-profile", "far") == {"far": "alive", "near": "alive"}
    assert "--probe-profile fra doesn't work" in run(key.address, "--probe-profile", "fra", status=2).stderr


def test_what_was_denied_or_encrypted_is_counted(world, calls):
    key = world.key()
    key.run(encrypted(900, 1), state([], 2), state(world.roles("app"), 3), state([], 4))
    world.key("denied.tfstate").run(state([], 1, FOREIGN))
    world.key("empty.tfstate").run(state([], 1, FOREIGN))
    world.key("hidden").run(encrypted(900, 1, FOREIGN))
    calls.denied = lambda operation, params: (
        "Role" in operation
        or params.get("VersionId") == key.written[1]
        or params.get("Key") == "denied.tfstate"
    )
    found = audit(key)
    assert found["unread_versions"] == {"GetObject was denied (AccessDenied)": 1, "it is encrypted": 1}
    assert found["unread_states"] == ["denied.tfstate", "hidden"]
    assert [(each["status"], each["why"][:11]) for each in found["departed"]] == [("unknown", "AWS denied ")]


def test_it_refuses_to_guess(world, tmp_path):
    key, notes = world.key(), world.key("notes.txt")
    key.run(state(world.roles("app"), 1), encrypted(900, 2))
    notes.copy_over(b"No state.")
    notes.delete()
    assert "tracks now: it is encrypted" in run(key.address, "--out", tmp_path / "a.tf", status=2).stderr
    assert "No version" in run(notes.address, status=2).stderr
    assert f"Did you mean {key.address}?" in run(key.address[:-1], status=2).stderr
    assert "Can't write" in run(key.address, "--out", tmp_path / "no/a.tf", status=2).stderr
    assert list(tmp_path.iterdir()) == []
