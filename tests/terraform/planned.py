"""The module's first plan, which takes seconds, made once for each set of settings."""

import functools
import json
import re
import tempfile
from pathlib import Path

from tests.terraform.configuration import PROVIDER, Configuration, write_texts
from tests.terraform.facts import DEPLOYED_AT, TOPICS_KEY

# Only an apply gives these. Left unknown, they would hide the policy, alarm and environment that hold them.
_FROM_AN_APPLY = {"topics_key_arn": TOPICS_KEY, "deployed_at": DEPLOYED_AT, "deployment": "first"}
_IN_AN_EMPTY_ACCOUNT = {"other_guards": []}  # Whatever an earlier test has left in moto.
DEFAULT_TAGS = {"cost": "shared"}


def planned(**modules):
    """Each module's changes, by its name. One with `guard_accounts` is the probe role."""
    changes = json.loads(_plan(json.dumps(modules)))
    return {
        name: {address: each for address, each in changes.items() if re.match(rf"module\.{name}\b", address)}
        for name in modules
    }


@functools.cache
def _plan(modules):
    with tempfile.TemporaryDirectory() as folder:
        root = Configuration(Path(folder))
        module = write_texts(root.folder / "guard")
        (module / "known_override.tf.json").write_text(
            json.dumps({"locals": _FROM_AN_APPLY | _IN_AN_EMPTY_ACCOUNT})
        )
        calls = {
            name: {"source": "./guard" + "/modules/probe-role" * ("guard_accounts" in given)} | given
            for name, given in json.loads(modules).items()
        }
        root.write(module=calls, provider={"aws": PROVIDER | {"default_tags": {"tags": DEFAULT_TAGS}}})
        root.run("init")
        changes = root.plan()
        assert set(root.warnings) <= {"Check block assertion known after apply"}
        return json.dumps(changes)
