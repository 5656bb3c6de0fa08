"""A bucket and its guard's parts, each looked up once, from the guard's settings."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from tfstate_guard.aws import ignoring
from tfstate_guard.backend.bucket import READ_AHEAD
from tfstate_guard.backend.encryption import Encryption, default_encryption, guesses
from tfstate_guard.backend.locks import DIGEST_SUFFIX
from tfstate_guard.errors import UserError
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.parallel import in_order
from tfstate_guard.probes.targets import locate
from tfstate_guard.settings import DRILL_PREFIX
from tfstate_guard.state.model import State, Unreadable
from tfstate_guard.state.read import SIZE_LIMIT
from tfstate_guard.state.snapshot import Version
from tfstate_guard_cli.common.connect import look_for_guard
from tfstate_guard_cli.common.subscriptions import queue_attributes

MOST_READ = 200
_MOST_LISTED = 100_000


class Sampled(NamedTuple):
    key: str
    accounts: set[str]
    encryption: Encryption
    unreadable: str | None = None


class BucketFacts:
    def __init__(self, bucket: str) -> None:
        guard, self.lookup_error = look_for_guard(bucket)
        self.aws, self.bucket, self.policy = guard.aws, guard.bucket, guard.policy
        self.region: str = self.aws("s3").meta.region_name
        self.arn = f"arn:{self.aws('s3').meta.partition}:s3:::{bucket}"
        self.found, self._site = guard if guard.deployed else None, guard

    @property
    def account(self) -> str:
        """The guard's, or the one that it would be deployed in."""
        return self.found.settings.account if self.found else self._site.account

    @property
    def guard(self) -> GuardedBucket:
        if self.found is None:
            raise UserError("It needs the guard's settings.")
        return self.found

    @property
    def by_terraform(self) -> bool:
        return bool(self.found and self.found.settings.terraform)

    @property
    def redeploy(self) -> str:
        return "apply the guard's Terraform module" if self.by_terraform else "deploy again"

    @cached_property
    def queue(self) -> dict[str, str]:
        return queue_attributes(self.aws("sqs"), self.guard.settings.events_queue_url)

    @cached_property
    def mappings(self) -> list[Any]:
        pages = self.aws("lambda").get_paginator("list_event_source_mappings")
        return list(pages.paginate(EventSourceArn=self.queue["QueueArn"]).search("EventSourceMappings"))

    @cached_property
    def function(self) -> Any:
        if not self.mappings:
            raise UserError("No function reads the guard's queue.")
        return self.aws("lambda").get_function_configuration(FunctionName=self.mappings[0]["FunctionArn"])

    @cached_property
    def objects(self) -> list[tuple[str, Version]]:
        """Those that may be guarded states: the likeliest first, and of those the newest."""
        listed = (
            (key, head)
            for key, head in islice(self.bucket.keys(), _MOST_LISTED)
            if 0 < head.size <= SIZE_LIMIT and not (key.startswith(DRILL_PREFIX) or self.policy.excludes(key))
        )
        return sorted(listed, key=lambda each: (".tfstate" in each[0], each[1].time), reverse=True)

    @cached_property
    def states(self) -> list[Sampled]:
        return list(filter(None, in_order(self._sample, self.objects[:MOST_READ], at_once=READ_AHEAD)))

    @cached_property
    def state_keys(self) -> list[str]:
        by_name = {key for key, _ in self.objects if ".tfstate" in key}
        return sorted(by_name | {state.key for state in self.states})

    @cached_property
    def default_encryption(self) -> Encryption:
        return default_encryption(self.bucket.s3, self.bucket.name)

    def found_tables(self) -> list[str]:
        """Those with the digest of a sampled state."""
        tables, names = self._site.lock_tables, [state.key + DIGEST_SUFFIX for state in self.states]
        return sorted({table for table, _ in tables.read(tables.names(), names).items})

    def encryptions(self) -> Iterator[Encryption]:
        """For a new state. The newest state's comes first, since the bucket's policy let that one in."""
        yield from (state.encryption for state in self.states if state.encryption)
        yield from guesses(self.default_encryption)

    def setting(self, operation: str, unset: str) -> Any:
        """S3 answers with an error where a bucket has no such setting."""
        with ignoring(unset):
            return getattr(self.bucket.s3, operation)(Bucket=self.bucket.name)
        return {}

    def _sample(self, listed: tuple[str, Version]) -> Sampled | None:
        key, snapshot = listed[0], self.bucket.read(*listed)
        content, encryption = snapshot.content, snapshot.metadata.encryption
        if isinstance(content, State):
            accounts = {target.place.account for target in locate(content, content.objects)}
            return Sampled(key, accounts - {""}, encryption)
        if isinstance(content, Unreadable) and ".tfstate" in key:
            return Sampled(key, set(), encryption, content.cause)
        return Sampled(key, set(), encryption) if snapshot.is_state else None
