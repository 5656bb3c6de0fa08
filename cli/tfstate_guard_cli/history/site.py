"""A bucket to read, with its guard's settings and ledger if it has one."""

import logging
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from botocore.config import Config

from tfstate_guard.alerts.alert import Alert
from tfstate_guard.aws import Clients, denial
from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.backend.locks import Locks
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.ledger.keys import KeyReader
from tfstate_guard.probes.access import Access
from tfstate_guard.probes.engine import Prober
from tfstate_guard.settings import Policy
from tfstate_guard_cli.common.address import Address
from tfstate_guard_cli.common.connect import clients_for, look_for_guard
from tfstate_guard_cli.common.near_keys import hint_for_prefix
from tfstate_guard_cli.common.terminal import UserError
from tfstate_guard_cli.history.output import warn

_CONNECTIONS = 64

# A failed probe shows in the results, as an unknown object.
logging.getLogger(Prober.__module__).addHandler(logging.NullHandler())


@dataclass
class Site:
    aws: Clients
    bucket: Bucket
    guard: GuardedBucket | None
    policy: Policy

    @cached_property
    def prober(self) -> Prober:
        """It asks with the caller's credentials, which may be another account's than the guard's."""
        policy, account = self.policy, self.aws("sts").get_caller_identity()["Account"]
        access = Access(policy.accounts, policy.organization, policy.probe_role)
        return Prober(self.aws.session, account, access)

    def view(self, bucket: Bucket, key: str) -> KeyReader:
        rules = self.policy.rules_for(key)
        if self.guard is None:
            return KeyReader(bucket=bucket, key=key, rules=rules)
        return KeyReader(bucket=bucket, key=key, rules=rules, intents=partial(self.guard.ledger.intents, key))

    def locks(self, key: str) -> Locks:
        return Locks(self.bucket, self.aws("dynamodb"), self.policy.lock_tables, key)

    def no_state_under(self, address: Address) -> UserError:
        hint = hint_for_prefix(self.bucket, address.key)
        return UserError(f"No key that starts with {address} is a state.{hint}")

    def recorded(self, key: str) -> dict[str, Alert]:
        """The guard's last word on each version that it alerted on."""
        incidents = self.guard.ledger.incidents(key) if self.guard else []
        in_order = sorted(incidents, key=lambda alert: alert.action != "blocked")
        return {alert.versions.after: alert for alert in in_order if alert.versions.after}


def open_site(bucket: str, config: Path | None = None) -> Site:
    chosen = None
    if config:
        from tfstate_guard_cli.common.config import read_policy

        chosen = read_policy(config, bucket)
    aws = clients_for(bucket)
    guard, denied = look_for_guard(aws, bucket)
    if denied:
        warn(f"Going on as if {bucket} had no guard, since {denial(denied)}.")
    aws("dynamodb")  # A session is not thread-safe, and the probes' threads will share it.
    s3 = aws.session.client(
        "s3", config=aws("s3").meta.config.merge(Config(max_pool_connections=_CONNECTIONS))
    )
    return Site(aws, Bucket(s3, bucket), guard, chosen or (guard.settings if guard else Policy()))
