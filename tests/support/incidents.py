"""Ways to open incidents."""

import json

from tests.support.cli import data
from tests.support.world import state


def open_ids(world):
    return [alert["id"] for alert in data("status", f"s3://{world.bucket}")["open"]]


def orphaned(world, name="prod/terraform.tfstate"):
    lost, stays = world.roles(f"lost{len(name)}", f"stays{len(name)}")
    key = world.tracking([lost, stays], name)
    key.run(state([stays], 6))
    [alert] = key.look()
    return key, alert, lost, stays


def held(world, name="prod/terraform.tfstate", locking="file"):
    key = world.tracking(world.roles(name.replace("/", "-")), name, locking)
    key.run(state([], 6))
    [alert] = key.look()
    return key, alert


def undone(world, forget=lambda key: key.run(state([], 6)), locking="file"):
    """The key, and the next snapshot of a run that read the restore before it was undone."""
    roles = world.roles("app", "ci")
    key = world.tracking(roles, locking=locking)
    forget(key)
    assert key.look()[0]["held"]
    snapshot = state(roles, json.loads(key.head())["serial"] + 1)
    data("undo", key.address, "--yes")
    world.later(2)
    return key, roles, snapshot


def delete_all(keys):
    for key in keys:
        key.delete()
    return [alert for key in keys for alert in key.look()]
