"""Invoking the module's setup function."""

import json
import os
from unittest import mock

from tfstate_guard_cli.sandbox.cloud import ACCOUNT, REGION
from tfstate_guard_deploy import resources
from tfstate_guard_terraform import setup_function as function
from tfstate_guard_terraform.setup_function import SETUP_VARIABLE


def set_up(world, tags=(), task=None, **changes):
    setup = {
        "bucket": world.bucket,
        "account": ACCOUNT,
        "region": REGION,
        "deployment": "first",
        "name": world.settings.ledger_table,
        "table": resources.ledger_table(),
        "expiry": resources.LEDGER_EXPIRY,
    }
    with mock.patch.dict(os.environ, {SETUP_VARIABLE: json.dumps(setup | changes)}):
        return function.handler({"task": task} if task else {"tags": dict(tags)}, None)
