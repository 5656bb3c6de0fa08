"""States that no Terraform wrote, for the demo and the drill to lose."""

import json
from typing import Any, NamedTuple

TERRAFORM_VERSION = "1.15.5"


class Instance(NamedTuple):
    type: str
    name: str
    attributes: dict[str, str]
    deposed: str | None = None


def invented_state(instances: list[Instance], *, serial: int, lineage: str) -> bytes:
    resources: dict[tuple[str, str], dict[str, Any]] = {}
    for kind, name, attributes, deposed in instances:
        prefix = kind.partition("_")[0]
        source = "terraform.io/builtin" if prefix == "terraform" else "registry.terraform.io/hashicorp"
        resource = {
            "mode": "managed",
            "type": kind,
            "name": name,
            "provider": f'provider["{source}/{prefix}"]',
        }
        entry = {**({"deposed": deposed} if deposed else {}), "schema_version": 0, "attributes": attributes}
        resources.setdefault((kind, name), {**resource, "instances": []})["instances"].append(entry)
    header = {"version": 4, "terraform_version": TERRAFORM_VERSION, "serial": serial, "lineage": lineage}
    return (
        json.dumps({**header, "outputs": {}, "resources": [*resources.values()]}, indent=2).encode() + b"\n"
    )
