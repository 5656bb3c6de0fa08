"""Putting single objects back, where the history is not a simple one."""

import shlex

import pytest

from tests.support.cli import cli, refusal
from tests.support.commands import restore, tracked
from tests.support.world import FOREIGN, SECRET, state, thing, unprobeable

APPLY = "OperationTypeApply"


def test_a_copy_of_another_state_is_not_merged_into(world):
    theirs = state(unprobeable(1, "theirs"), 9, FOREIGN)
    key = world.tracking(unprobeable(2))
    key.copy_over(theirs)
    plan = cli("restore", key.address, "--last-good", "--missing", "--dry-run").stderr
    assert "such as google_compute_instance.theirs0" in plan
    assert "--missing" not in cli("restore", key.address, "--last-good", "--dry-run").stderr

    world.key("other").run(theirs)
    assert "lineage of other" in refusal("restore", key.address, "--last-good", "--missing")
    assert key.guard_writes() == []


@pytest.mark.parametrize(
    ("first", "then", "kept"), [(None, "new", "new"), ("old", "new", "new"), ("old", None, "old")]
)
def test_a_merge_never_drops_a_kms_key(world, first, then, kept):
    keys = {name: world.aws("kms").create_key()["KeyMetadata"]["Arn"] for name in ("old", "new")}

    def under(name):
        return (
            {"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": keys[name], "Tagging": f"key={name}"}
            if name
            else {}
        )

    key = world.tracking(unprobeable(2), **under(first))
    key.run(state(unprobeable(1), 6), **under(then))
    restore(key.address, f"--version={key.written[0]}", "--missing")
    assert key.s3.head_object(**key.where)["SSEKMSKeyId"] == keys[kept]
    assert key.s3.get_object_tagging(**key.where)["TagSet"] == [{"Key": "key", "Value": kept}]


def test_an_alerts_commands_bring_back_what_came_and_went_within_the_run(world):
    a, b, c = world.roles("a", "b", "c")
    key = world.tracking([a, b])
    key.run(state([a, c], 6), state([a], 7))
    [alert] = key.look()
    [warning] = restore(key.address, "--last-good", "--dry-run")["warnings"]
    assert f"--version={key.written[1]} --missing" in warning
    assert len(restore(key.address, "--last-good", "--missing", "--dry-run")["comes_back"]) == 2

    for command in (line for line in alert["next"] if line.startswith("tfstate-guard restore")):
        assert cli(*shlex.split(command)[1:]).exit_code == 0
    assert tracked(key) == [f"aws_iam_role.{name}" for name in "abc"]


def test_the_last_good_version_names_a_loss_just_before_it(world):
    roles = world.roles("a", "b", "c")
    key = world.tracking(roles, locking="table")
    key.run(state(roles[:2], 6), state(roles[:1], 7))
    for _ in range(2):
        [warning] = restore(key.address, "--last-good")["warnings"]
        assert f"--version={key.written[0]} --missing" in warning
    restore(key.address, f"--version={key.written[0]}", "--missing")
    assert (len(tracked(key)), restore(key.address, "--last-good")["warnings"]) == (3, [])


@pytest.mark.parametrize(("index", "typed"), [("b", "[b]"), ("${x}", '["$${x}"]'), ("80", "[80]")])
def test_an_address_is_read_as_terraform_or_the_shell_gives_it(world, index, typed):
    key = world.tracking([thing("google_compute_instance", "vm", {"id": "vm-1"}, index_key=index)])
    key.run(state([], 6))
    restore(key.address, f"--version={key.written[0]}", "--only", f"google_compute_instance.vm{typed}")
    assert tracked(key) == [f'google_compute_instance.vm["{index}"]']


def test_a_credential_that_is_its_own_id_is_never_shown(world):
    credential = thing("aws_appsync_api_key", "app", {"id": f"api:{SECRET}", "key": SECRET})
    key = world.tracking([credential, *unprobeable(1)])
    key.run(state(unprobeable(1), 6))
    assert [departed["id"] for alert in key.look() for departed in alert["departed"]] == [None]
    key.run(state([thing("aws_appsync_api_key", "app", {"id": "api:another"})], 7))
    [left_out] = restore(key.address, f"--version={key.written[0]}", "--missing")["left_out"]
    assert (left_out["id"], left_out["import_block"]) == (None, None)


@pytest.mark.parametrize(
    ("first", "then", "days", "comes_back"),
    [
        (APPLY, APPLY, 6, True),
        (APPLY, APPLY, 8, False),
        ("state-rm", "state-rm", 0, True),
        ("state-rm", APPLY, 0, False),
    ],
)
def test_every_unrepaired_loss_comes_back_or_is_named(world, first, then, days, comes_back):
    base, a, b, c = world.roles("base", "a", "b", "c")
    key = world.tracking([base, a, b])
    key.run(state([base, b], 6), operation=first)
    key.run(state([base, b, c], 7))
    world.later(days * 86400)
    key.run(state([base, c], 8), operation=then)

    result = restore(key.address, "--last-good", "--missing")

    assert key.ids() == ["a"] * comes_back + ["b", "base", "c"]
    assert [key.written[0] in each["reason"] for each in result["left_out"]] == [True] * (not comes_back)


def test_a_loss_that_was_made_good_and_then_destroyed_stays_out(world):
    base, a, b = world.roles("base", "a", "b")
    key = world.tracking([base, a, b])
    for serial, things in enumerate(([b], [a, b], [b], []), 6):
        key.run(state([base, *things], serial))
    world.destroy([a])
    result = restore(key.address, "--last-good", "--missing")
    assert (key.ids(), result["left_out"]) == (["b", "base"], [])


def test_a_former_user_of_the_key_is_not_merged_in(world):
    former, base, b = world.roles("former", "base", "b")
    key = world.tracking([former])
    key.delete()
    key.run(state([base, b], 1, FOREIGN))
    key.run(state([base], 2, FOREIGN))
    [left_out] = restore(key.address, "--last-good", "--missing")["left_out"]
    assert (left_out["id"], key.ids()) == ("former", ["b", "base"])


def test_an_earlier_departure_that_could_not_be_checked_is_mentioned(world):
    base, b = world.roles("base", "b")
    key = world.tracking([base, b, *unprobeable(1)])
    key.run(state([base, b], 6))
    key.run(state([base], 7))
    [warning] = restore(key.address, "--last-good", "--missing")["warnings"]
    assert "Passed over 1 change" in warning
