"""Each kind of incident, done to a stack that has been applied."""

import json
import os
import time

from tests.fix.stacks import SEED
from tests.support.cli import data

REFRESH = "apply", "-refresh-only", "-auto-approve"


def edited(configuration, change):
    state = json.loads(configuration.key.head())
    change(state)
    state["serial"] += 1
    return json.dumps(state, indent=2).encode()


def of_kind(state, stack):
    return next(each for each in state["resources"] if each["type"] == stack.kind)["instances"]


def a_refresh_in_the_wrong_place(configuration, stack):
    configuration.plain(*REFRESH, stack.wrong)


def a_delete(configuration, stack):
    configuration.key.delete()


def an_empty_upload(configuration, stack):
    configuration.key.run(edited(configuration, lambda state: state.update(resources=[], outputs={})))


def a_corrupt_upload(configuration, stack):
    configuration.key.copy_over(configuration.key.head()[:300])


def a_stale_copy(configuration, stack):
    earlier = configuration.key.head()
    configuration.write(stack.text(4) + SEED)
    configuration.plain("apply", "-auto-approve")
    configuration.world.later(2)
    configuration.key.copy_over(earlier)


def a_foreign_state(configuration, stack):
    def foreign(state):
        (seed,) = (each for each in state["resources"] if each["type"] == "terraform_data")
        seed["instances"][0]["attributes"]["id"] = "7d1f0c52-93be-4a6e-8b20-5c4e1f9a3d67"
        state.update(lineage="another", resources=[seed | {"name": "theirs"}], outputs={})

    configuration.key.run(edited(configuration, foreign))


def one_object_dropped(configuration, stack):
    configuration.key.run(edited(configuration, lambda state: of_kind(state, stack).pop()))


def a_mistaken_state_rm(configuration, stack):
    configuration.plain("state", "rm", f"{stack.kind}.app[1]")


def a_state_rm_that_was_meant(configuration, stack):
    configuration.write(stack.text(2) + SEED)
    configuration.plain("state", "rm", f"{stack.kind}.app[2]")


def lost_outputs(configuration, stack):
    configuration.key.run(edited(configuration, lambda state: state.update(outputs={})))


def assert_it_is_over(configuration):
    world = configuration.world
    assert configuration.plans_no_changes()
    world.later(2)
    assert configuration.key.look() == []
    assert (configuration.key.holds(), data("status", f"s3://{world.bucket}")["open"]) == ([], [])


def leave_errored(configuration):
    """As if the latest upload had never come."""
    key, s3 = configuration.key, configuration.world.aws("s3")
    (file := configuration.folder / "errored.tfstate").write_bytes(key.head())
    s3.delete_object(**key.where, VersionId=s3.head_object(**key.where)["VersionId"])
    os.utime(file, (time.time() + 5,) * 2)
