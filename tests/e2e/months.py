"""Months in the life of a guarded bucket.

`python -m tests.e2e.months docs/report.png` draws the README's picture from it.
"""

import os
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import time_machine

from tests.e2e.browser import chromium
from tests.support.cli import run
from tests.support.watched import WatchedClients
from tests.support.world import World, encrypted, password, state, thing, unprobeable
from tfstate_guard.aws import Clients
from tfstate_guard.evidence import assess
from tfstate_guard_cli.sandbox import provision
from tfstate_guard_cli.sandbox.cloud import isolate_environment, local_cloud

DAY = 24 * 60 * 60
_SIZES = {"prod/database": 30, "prod/dns": 110, "staging/network": 40, "preview/pr-412": 8}


@contextmanager
def months_of_history(aws):
    """It ends with one hold, two open incidents and some that are over."""
    with time_machine.travel(time.time() - 130 * DAY) as clock, pytest.MonkeyPatch.context() as patch:
        patch.setattr(assess, "SECOND_LOOK_SECONDS", 0)
        # Other end-to-end tests have a sandbox in the same account.
        for name, value in {
            "BUCKET": "acme-infra",
            "LOCK_TABLE": "acme-infra-locks",
            "_PREFIX": "months",
        }.items():
            patch.setattr(provision, name, value)
        world = World(aws, WatchedClients(), clock, provision.provision(aws))
        _live(world)
        yield world


def _live(world):
    keys = {name: world.key(f"{name}.tfstate") for name in (*_SIZES, "prod/iam", "prod/api", "prod/vault")}
    roles, [old_role] = world.roles("deploy", "ci-runner", "read-only", "billing"), world.roles("api-legacy")
    function = thing(
        "aws_lambda_function", "api", {"id": "api", "role": old_role["instance"]["attributes"]["arn"]}
    )

    def write(name, data):
        keys[name].run(data)
        return keys[name].look()

    def grow(month):
        for name, size in _SIZES.items():
            if month < 2 or name != "preview/pr-412":
                write(name, state(unprobeable(size * (4 + month) // 7, name.split("/")[1]), 10 * month, name))
            world.later(3 * DAY)
        write("prod/iam", state([*roles[: month + 1], password()], 10 * month, "iam"))
        write("prod/api", state([old_role, function, *unprobeable(2 * month + 3, "api")], 10 * month, "api"))
        write("prod/vault", encrypted(900 + month, 10 * month, "vault"))
        world.later(18 * DAY)

    def lose(name):
        keys[name].delete()
        world.later(2)
        return keys[name].look()

    grow(0)
    grow(1)
    lose("prod/iam")
    run("release", keys["prod/iam"].address, "--yes")
    lose("preview/pr-412")
    run("undo", keys["preview/pr-412"].address, "--yes")
    grow(2)
    [alert] = write("staging/network", state([], 21, "staging/network"))
    world.later(5 * 60 * 60)
    run("restore", keys["staging/network"].address, f"--version={alert['versions']['before']}", "--yes")
    keys["staging/network"].look()
    grow(3)
    world.destroy([old_role])
    write("prod/api", state([function, *unprobeable(9, "api")], 31, "api"))
    world.later(6 * DAY)
    keys["prod/iam"].run(state([], 31, "iam"))
    world.later(1)
    keys["prod/iam"].look()
    world.later(DAY // 4)
    world.sweep()


def _draw(picture):
    isolate_environment()
    with local_cloud() as endpoint, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        os.environ["AWS_ENDPOINT_URL"] = endpoint
        page = Path(folder) / "report.html"
        with months_of_history(Clients()) as world:
            run("report", f"s3://{world.bucket}", "--output", page)
        with chromium(Path(folder) / "profile") as tab:
            tab.open(page.as_uri())
            tab.call("Emulation.setScrollbarsHidden", hidden=True)
            tab.value("document.querySelector('.entry').open = true")
            [bottom] = tab.each("#states", "e.getBoundingClientRect().bottom")
            picture.write_bytes(tab.screenshot(round(bottom) + 16))


if __name__ == "__main__":
    _draw(Path(sys.argv[1]))
