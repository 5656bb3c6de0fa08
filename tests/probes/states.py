"""States to probe, from a few attributes."""

import json

from tfstate_guard.probes.targets import locate
from tfstate_guard.state.read import read_state

ACCOUNT = "123456789012"
OTHER = "210987654321"
REGION = "us-east-1"
PROVIDER = 'provider["registry.terraform.io/hashicorp/aws"]'


def entry(kind, *, account=ACCOUNT, region=REGION, provider=PROVIDER, **attributes):
    """One object. `account` and `region` go in its identity, where None leaves them out."""
    identity = {"account_id": account, "region": region}
    return {
        "type": kind,
        "provider": provider,
        "instances": [{"attributes": attributes, "identity": identity}],
    }


def bare(kind, *, provider=PROVIDER, **attributes):
    """One object, as a provider without identities writes it."""
    return {"type": kind, "provider": provider, "instances": [{"attributes": attributes}]}


def state_of(*entries):
    resources = [{"mode": "managed", "name": f"n{n}", **resource} for n, resource in enumerate(entries)]
    return read_state(json.dumps({"version": 4, "serial": 1, "resources": resources}).encode())


def legacy_state_of(**modules):
    """Format 3, from `module=[(type, flat attributes), ...]`."""

    def resource(kind, attributes):
        return {"type": kind, "provider": "", "primary": {"id": attributes["id"], "attributes": attributes}}

    listed = [
        {
            "path": ["root"] if name == "root" else ["root", name],
            "resources": {f"{kind}.n{n}": resource(kind, found) for n, (kind, found) in enumerate(objects)},
        }
        for name, objects in modules.items()
    ]
    return read_state(json.dumps({"version": 3, "serial": 1, "modules": listed}).encode())


def subjects_of(*entries, **options):
    state = state_of(*entries)
    return locate(state, state.objects, **options)
