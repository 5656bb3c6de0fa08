"""An apply that keeps a journal."""

import time

from msgspec.structs import replace

from tfstate_guard.guard.events import queue_watch
from tfstate_guard.ledger.journals import Journal, Step

VM = "google_compute_instance"
CREATED = Step("created", f"{VM}.new", VM, "new-1", "new-1")


class Apply:
    def __init__(self, key, *steps, **fields):
        world, now = key.world, int(time.time())
        self.journals = world.deployment.ledger.journals
        fields = {
            "lock_file": key.uses_file,
            "lock_table": world.lock_table if key.uses_table else None,
        } | fields
        version = key.written[-1] if key.written else None
        self.journal = Journal(
            id="run", key=key.name, who="ci", start=now, heartbeat=now, version=version, **fields
        )
        self.beat(locked_by=now)
        self.journals.add_steps(self.journal, 0, list(steps))
        self.journals.watch(self.journal)
        queue_watch(world.aws, world.settings, key.name, "run")

    def beat(self, **news):
        self.journal = replace(self.journal, heartbeat=int(time.time()), **news)
        self.journals.put(self.journal)
