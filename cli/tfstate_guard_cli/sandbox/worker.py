"""One of the sandbox's Lambda instances: the real handler, in a process of its own."""

import os
import sys
import threading
import time

import msgspec

from tfstate_guard.aws import Clients
from tfstate_guard.settings import SETTINGS_VARIABLE, SWEEP_MINUTES, Settings
from tfstate_guard_cli.sandbox.mapping import Mapping
from tfstate_guard_deploy.resources import SWEEP_EVENT

READY, SWEEPER = "ready", "sweeper"


def main() -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    from tfstate_guard.handler import handler  # Late, so that importing READY starts no function.

    settings = msgspec.json.decode(os.environ[SETTINGS_VARIABLE], type=Settings)
    mapping = Mapping(Clients()("sqs"), settings.events_queue_url, handler)
    print(READY)
    next_sweep = time.monotonic() + SWEEP_MINUTES * 60
    while True:
        mapping.deliver_batch()
        if SWEEPER in sys.argv and time.monotonic() > next_sweep:
            next_sweep += SWEEP_MINUTES * 60
            mapping.invoke(SWEEP_EVENT)


def _exit_with_parent() -> None:
    """The parent never writes to stdin. However it ends, even by SIGKILL, the pipe closes."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    main()
