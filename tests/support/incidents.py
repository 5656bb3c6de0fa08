"""Ways to open incidents."""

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


def delete_all(keys):
    for key in keys:
        key.delete()
    return [alert for key in keys for alert in key.look()]
