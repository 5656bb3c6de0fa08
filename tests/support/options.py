"""Options that fill a deployment."""

import hashlib

import msgspec

from tfstate_guard.settings import Settings
from tfstate_guard_deploy.options import read_options
from tfstate_guard_deploy.stored_settings import parameters

KEY_ID = "1234abcd-12ab-34cd-56ef-1234567890ab"
EVERYTHING = {
    "bucket": "acme.state",
    "lock_tables": "locks,old-locks",
    "kms_keys": KEY_ID,
    "emails": "ops@example.com",
    "exclude": ['tmp/"é"\\*'],
    "hold": "false",
    "mode": "alert",
    "large_wipe": "20",
    "architecture": "x86_64",
    "partial_loss": "hold",
    "accounts": [f"{n:012}" for n in range(1, 141)],
    "organization": "o-a1b2c3d4e5",
    "probe_role": "probe",
    "slack_secret": "chat/slack",
    "teams_secret": "arn:aws:secretsmanager:us-east-1:123456789012:secret:teams-AbC123",
    "keys": [{"pattern": "prod/*", "mode": "restore"}],
}


def many_keys(count=1000, last="alert"):
    """With names that hardly compress. The last table is for trial/*."""
    names = (hashlib.sha256(str(number).encode()).hexdigest()[:24] for number in range(count - 1))
    tables = [
        {"pattern": f"teams/{name}/é&*", "hold": False, "large_wipe": n + 1, "partial_loss": "hold"}
        for n, name in enumerate(names)
    ]
    return [*tables, {"pattern": "trial/*", "mode": last}]


def deploy_with_keys(world, keys):
    """Stores what a deployment would, and gives the function the same."""
    before = msgspec.structs.asdict(world.settings)
    options = read_options({"bucket": world.bucket, "lock_tables": before["lock_tables"], "keys": keys})
    parts = {
        name: value for name, value in before.items() if name.endswith(("_arn", "_url", "_table", "account"))
    }
    stored = parameters(options, **parts)
    for name, value in stored.items():
        world.aws("ssm").put_parameter(Name=name, Type="String", Value=value, Overwrite=True)
    world.configure(**msgspec.structs.asdict(msgspec.json.decode(value, type=Settings)))
    return list(stored)[:-1]
