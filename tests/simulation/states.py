"""The simulation's states. They track roles, each at the address that has its name."""

from contextlib import suppress
from functools import lru_cache

import msgspec

from tests.simulation.cloud import BUCKET
from tests.support.world import HOLD_ENTRY, SECRET, md5

KEY, ACCOUNT = "prod.tfstate", "123456789012"
LOCK_FILE, LOCK_ITEM, DIGEST_ITEM = f"{KEY}.tflock", f"{BUCKET}/{KEY}", f"{BUCKET}/{KEY}-md5"
ROLE, DEPOSED = "aws_iam_role", "deposed"  # The latter starts the name of such a role.
PASSWORD = {"id": SECRET, "result": SECRET}


def attributes(name):
    return {"id": name, "name": name, "arn": f"arn:aws:iam::{ACCOUNT}:role/{name}", "x": SECRET}


def state_of(names, serial, lineage, depending_on=(), entries=(), password=True):
    successor, instances = next((name for name in names if not name.startswith(DEPOSED)), "none"), {}
    for name in names:
        instance = {"attributes": attributes(name), "dependencies": [f"{ROLE}.{n}" for n in depending_on]}
        if name.startswith(DEPOSED):
            instance["deposed"] = md5(name.encode())[:8]
        instances.setdefault((ROLE, successor if "deposed" in instance else name), []).append(instance)
    if password:
        instances["random_string", "db"] = [{"attributes": PASSWORD}]
    resources = [
        {
            "mode": "managed",
            "type": kind,
            "name": name,
            "provider": f'provider["registry.terraform.io/hashicorp/{kind.split("_")[0]}"]',
            "instances": each,
        }
        for (kind, name), each in instances.items()
    ]
    header = {
        "version": 4,
        "terraform_version": "1.15.5",
        "serial": serial,
        "lineage": lineage,
        "outputs": {},
    }
    return msgspec.json.format(msgspec.json.encode(header | {"resources": [*resources, *entries]}))


@lru_cache(maxsize=256)
def _resources(data):
    with suppress(msgspec.DecodeError, TypeError):
        return msgspec.json.decode(data)["resources"]
    return None


def names_in(data):
    """None if it is no state."""
    if (resources := _resources(data)) is None:
        return None
    return [each["attributes"]["id"] for r in resources if r["type"] == ROLE for each in r["instances"]]


def roles_in(version):
    return set(names_in(version.data) or ()) if version else set()


def has_password(version):
    return bool(version) and any(r["type"] == "random_string" for r in _resources(version.data) or ())


def entries_in(data):
    """The hold's."""
    return [resource for resource in _resources(data) or () if resource["name"] == HOLD_ENTRY]


def is_out_of_sequence(before, after):
    if not all(version and _resources(version.data) is not None for version in (before, after)):
        return False
    old, new = (msgspec.json.decode(version.data) for version in (before, after))
    return old["lineage"] != new["lineage"] or new["serial"] <= old["serial"]
