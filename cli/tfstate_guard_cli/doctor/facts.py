"""A bucket and its guard's parts, each looked up once, from the guard's settings."""

from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, NamedTuple

from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.backend.lock import LOCK_SUFFIX
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.probes.targets import locate
from tfstate_guard.settings import DRILL_PREFIX, Policy
from tfstate_guard.state.model import State, Unreadable
from tfstate_guard.state.read import SIZE_LIMIT
from tfstate_guard_cli.common.aws_errors import ignoring
from tfstate_guard_cli.common.connect import clients_for, look_for_guard
from tfstate_guard_cli.common.queues import queue_attributes
from tfstate_guard_cli.doctor.finding import CannotCheck

MOST_READ = 200
_MOST_LISTED, _AT_ONCE = 100_000, 4

Encryption = dict[str, str | bool]  # As arguments for a put.


class Sampled(NamedTuple):
    key: str
    accounts: set[str]
    encryption: Encryption
    unreadable: str | None = None


class BucketFacts:
    def __init__(self, bucket: str) -> None:
        self.aws = clients_for(bucket)
        self.bucket = Bucket(self.aws("s3"), bucket)
        self.region: str = self.aws("s3").meta.region_name
        self.arn = f"arn:{self.aws('s3').meta.partition}:s3:::{bucket}"
        self.found, self.lookup_error = look_for_guard(self.aws, bucket)
        self.policy = self.found.settings if self.found else Policy()

    @property
    def guard(self) -> GuardedBucket:
        if self.found is None:
            raise CannotCheck("It needs the guard's settings.")
        return self.found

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
            raise CannotCheck("No function reads the guard's queue.")
        return self.aws("lambda").get_function_configuration(FunctionName=self.mappings[0]["FunctionArn"])

    @cached_property
    def objects(self) -> list[Any]:
        """Those that may be guarded states: the likeliest first, and of those the newest."""
        paginator = self.bucket.s3.get_paginator("list_objects_v2")
        pages = paginator.paginate(Bucket=self.bucket.name, PaginationConfig={"MaxItems": _MOST_LISTED})
        listed = [
            item
            for page in pages
            for item in page.get("Contents", [])
            if 0 < item["Size"] <= SIZE_LIMIT
            and not (item["Key"].endswith(LOCK_SUFFIX) or item["Key"].startswith(DRILL_PREFIX))
            and not self.policy.excludes(item["Key"])
        ]
        return sorted(
            listed, key=lambda item: (".tfstate" in item["Key"], item["LastModified"]), reverse=True
        )

    @cached_property
    def states(self) -> list[Sampled]:
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            return list(filter(None, pool.map(self._sample, (o["Key"] for o in self.objects[:MOST_READ]))))

    @cached_property
    def state_keys(self) -> list[str]:
        by_name = {item["Key"] for item in self.objects if ".tfstate" in item["Key"]}
        return sorted(by_name | {state.key for state in self.states})

    @cached_property
    def default_encryption(self) -> Encryption:
        found = self.setting("get_bucket_encryption", "ServerSideEncryptionConfigurationNotFoundError")
        rules = found.get("ServerSideEncryptionConfiguration", {}).get("Rules") or [{}]
        default = rules[0].get("ApplyServerSideEncryptionByDefault", {})
        names = {"SSEAlgorithm": "ServerSideEncryption", "KMSMasterKeyID": "SSEKMSKeyId"}
        return {names[name]: value for name, value in default.items() if name in names and value}

    @property
    def encryption(self) -> Encryption:
        """That of the newest state, since the bucket's policy let that one in."""
        return next((s.encryption for s in self.states if s.encryption), None) or self.default_encryption

    def setting(self, operation: str, unset: str) -> Any:
        """S3 answers with an error where a bucket has no such setting."""
        with ignoring(unset):
            return getattr(self.bucket.s3, operation)(Bucket=self.bucket.name)
        return {}

    def _sample(self, key: str) -> Sampled | None:
        head = self.bucket.head(key)
        if head is None:
            return None
        snapshot = self.bucket.read(key, head)
        content, encryption = snapshot.content, snapshot.label.encryption
        if isinstance(content, State):
            accounts = {subject.place.account for subject in locate(content, content.objects)}
            return Sampled(key, accounts - {""}, encryption)
        if isinstance(content, Unreadable) and ".tfstate" in key:
            return Sampled(key, set(), encryption, content.cause)
        return Sampled(key, set(), encryption) if snapshot.is_state else None
