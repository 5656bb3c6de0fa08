"""What the index holds, and which states the guard read."""

from tests.support.world import state, unprobeable


def bystanders(world, count=5, look=True):
    for n in range(count):
        key = world.key(f"other{n}", "none")
        key.save(state(unprobeable(2, f"other{n}"), 1, f"lineage-{n}"))
        if look:
            key.look()


def read_keys(world):
    return {p["Key"] for name, p in world.calls if name == "GetObject" and not p["Key"].endswith(".tflock")}


def index_items(world):
    return [item for item in world.ledger() if item["pk"]["S"].startswith("index#")]
