"""Clients for the guard's own account, and for others through their probe role."""

import functools
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import boto3
from botocore.config import Config

from tfstate_guard.aws import USING_A_SESSION
from tfstate_guard.settings import Policy
from tfstate_guard.state.identity import AccountRegion

PARALLEL_CALLS = 16
_CONFIG = Config(
    connect_timeout=2,
    read_timeout=8,
    retries={"mode": "standard", "total_max_attempts": 3},
    max_pool_connections=PARALLEL_CALLS,
)
_RENEW_BEFORE_EXPIRY = timedelta(minutes=15)
_MOST_CLIENTS = 128


class _Keys(NamedTuple):
    aws_access_key_id: str
    aws_secret_access_key: str
    aws_session_token: str


class Accounts:
    def __init__(self, session: boto3.Session, own: str, policy: Policy) -> None:
        self.own, self.policy = own, policy
        self._session = session
        self._home = session.region_name or "us-east-1"
        self.partition = session.get_partition_for_region(self._home)
        self._assumed: dict[str, tuple[_Keys, datetime]] = {}
        self._client = functools.lru_cache(_MOST_CLIENTS)(self._new_client)

    @functools.cached_property
    def regions(self) -> frozenset[str]:
        """Late, since it loads EC2's model, which an ordinary write never needs."""
        with USING_A_SESSION:
            return frozenset(self._session.get_available_regions("ec2", self.partition)) | {self._home}

    def role_arn(self, account: str) -> str:
        return self.policy.probe_role_arn(self.partition, account)

    def enter(self, account: str) -> None:
        """Have credentials for another account. Raises if its role can't be assumed."""
        if account in self._assumed and self._assumed[account][1] - datetime.now(UTC) > _RENEW_BEFORE_EXPIRY:
            return
        sts, role = self.client("sts", AccountRegion(self.own)), self.role_arn(account)
        given = sts.assume_role(RoleArn=role, RoleSessionName="tfstate-guard")["Credentials"]
        keys = _Keys(given["AccessKeyId"], given["SecretAccessKey"], given["SessionToken"])
        self._assumed[account] = keys, given["Expiration"]

    def client(self, service: str, place: AccountRegion) -> Any:
        keys = None if place.account == self.own else self._assumed[place.account][0]
        # Global Accelerator is global, but has its only endpoint in one region.
        region = "us-west-2" if service == "globalaccelerator" else place.region or self._home
        with USING_A_SESSION:
            return self._client(service, region, keys)

    def _new_client(self, service: str, region: str, keys: _Keys | None) -> Any:
        # One session serves all accounts, since each would load the services' models anew.
        make: Any = self._session.client
        return make(service, region_name=region, config=_CONFIG, **(keys._asdict() if keys else {}))
