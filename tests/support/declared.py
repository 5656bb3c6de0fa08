"""Declarations, put straight into the guard's table."""

import time

from tests.support.world import LINEAGE
from tfstate_guard.ledger.declarations import DeclaredPlan, PlannedChange
from tfstate_guard.state.read import read_state


def span():
    return {"id": str(time.time()), "who": "ci", "start": int(time.time()), "end": int(time.time()) + 3600}


def expect(world, key, complete=True, **fates):
    by_name = {o.address.split(".")[1]: o for o in read_state(key.head()).objects}
    objects = [
        PlannedChange(fate, by_name[n].address, by_name[n].type, by_name[n].shown_id)
        for n, fate in fates.items()
    ]
    world.deployment.ledger.declarations.add(
        DeclaredPlan(
            key=key.name,
            version=key.written[-1],
            lineage=LINEAGE,
            objects=objects,
            complete=complete,
            **span(),
        )
    )
