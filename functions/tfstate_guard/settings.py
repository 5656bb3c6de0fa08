"""What a deployment tells the Lambda and the CLI, and the limits that the stack must match."""

import base64
import gzip
import hashlib
import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, Literal

import msgspec

SETTINGS_VARIABLE = "TFSTATE_GUARD_SETTINGS"
SETTINGS_FORMAT = 2  # It goes up when the commands of earlier releases would misread what the guard stores.
METRICS_NAMESPACE = "TfstateGuard"
FAILURES_METRIC = "Failures"
SWEEPS_METRIC, OPEN_METRIC = "Sweeps", "OpenIncidents"
SWEEP_MINUTES, DAY = 15, 24 * 60 * 60
# The ledger's index of the head that each key was last judged at. It projects keys only.
HEADS_INDEX, HEAD_ATTRIBUTE = "heads", "head"
OUTBOX, OPEN = "outbox", "open"  # Partitions of the ledger in which the guard may delete.
INDEX_PARTITIONS = "index#"  # How each of the index's begins.
# The only partitions that a pipeline may write: one that starts so for each key, and the list of journals.
PIPELINE_PARTITIONS, JOURNALS = "pipeline#", "journals"
# The note of when the Terraform module last took up a ledger, which can be an earlier guard's.
DEPLOYED_NOTE = "deployed-at"
DRILL_PREFIX = "tfstate-guard-drill/"
LOCK_SUFFIX = ".tflock"
ERRORED_SUFFIX = ".tfstate-guard-errored"  # Beside a state, what Terraform failed to upload to it.

# Two states of 200 MB, a copy to write, and what is parsed from them. It also buys a whole core.
FUNCTION_MEMORY_MB = 2048
FUNCTION_TIMEOUT_SECONDS = 180
# A lease outlasts the function, and a crashed function's message returns after its lease has ended.
LEASE_SECONDS = FUNCTION_TIMEOUT_SECONDS + 20
VISIBILITY_SECONDS = LEASE_SECONDS + 10
# Every wait for a lock counts as a receive, so the redrive limit is far above the usual.
MAX_RECEIVES = 250
BATCH_SIZE = 10  # The most messages that SQS takes or gives in one call.
DIGEST_CHARACTERS = 16

Mode = Literal["restore", "alert"]
PartialLoss = Literal["alert", "hold", "restore"]


class KeySettings(msgspec.Struct, frozen=True, kw_only=True):
    """The settings that can differ from key to key."""

    mode: str = "restore"
    hold: bool = True
    large_wipe: int = 50
    partial_loss: str = "alert"


class KeyOverrides(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What differs for the keys that match."""

    pattern: str
    mode: str | None = None
    hold: bool | None = None
    large_wipe: int | None = None
    partial_loss: str | None = None


class Policy(KeySettings, frozen=True, kw_only=True):
    """What a user chooses."""

    lock_tables: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    accounts: tuple[str, ...] = ()
    # With this set, any account may be tried: the guard's IAM policy confines it to the organisation.
    organization: str | None = None
    probe_role: str = "tfstate-guard-probe"
    keys: tuple[KeyOverrides, ...] = ()

    def excludes(self, key: str) -> bool:
        """Whether it is no key of a guarded state: a lock file, a failed upload, or one in `exclude`."""
        return key.endswith((LOCK_SUFFIX, ERRORED_SUFFIX)) or any(fnmatchcase(key, p) for p in self.exclude)

    def probe_role_arn(self, partition: str, account: str) -> str:
        return f"arn:{partition}:iam::{account}:role/{self.probe_role}"

    def for_key(self, key: str) -> KeySettings:
        """Every pattern that matches applies, and a later one overrides an earlier."""
        likely = (each for each in self.keys if _longest_literal(each.pattern) in key)
        layers = [self, *(each for each in likely if fnmatchcase(key, each.pattern))]
        chosen = ((name, getattr(layer, name)) for layer in layers for name in KeySettings.__struct_fields__)
        return KeySettings(**{name: value for name, value in chosen if value is not None})


@cache
def _longest_literal(pattern: str) -> str:
    """Every matching key has it. To look for it is far cheaper than to compile a thousand patterns."""
    return max(re.split(r"[*?]", pattern.partition("[")[0]), key=len)


class StoredKeys(msgspec.Struct, frozen=True, array_like=True):
    """`keys` that don't fit beside the other settings: JSON, gzipped, in base64, cut into SSM parameters.

    Their names hold the digest, so nobody reads half a change, and a change starts new functions.
    """

    digest: str
    parts: int

    def names(self, bucket: str) -> list[str]:
        return [f"{keys_path(bucket)}{self.digest}/{number}" for number in range(self.parts)]


class Settings(Policy, frozen=True, kw_only=True):
    """Stored as JSON in the function's environment, and in an SSM parameter for the CLI."""

    format: int = SETTINGS_FORMAT
    bucket: str
    account: str
    ledger_table: str
    events_queue_url: str
    text_topic_arn: str
    json_topic_arn: str
    alarms_topic_arn: str | None = None
    stored_keys: StoredKeys | None = None
    terraform: bool = False  # The Terraform module deployed it.

    def with_stored_keys(self, get_parameter: Callable[..., Any]) -> "Settings":
        if self.stored_keys is None:
            return self
        names = self.stored_keys.names(self.bucket)
        text = "".join(get_parameter(Name=name)["Parameter"]["Value"] for name in names)
        if keys_digest(text) != self.stored_keys.digest:
            raise AlteredKeys(f"The parameters under {keys_path(self.bucket)} were changed by hand.")
        keys = msgspec.json.decode(gzip.decompress(base64.b64decode(text)), type=tuple[KeyOverrides, ...])
        return msgspec.structs.replace(self, keys=keys)


class AlteredKeys(Exception):
    pass


def parameter_name(bucket: str) -> str:
    """Where a bucket's guard keeps its settings. The fixed name also allows only one guard per bucket."""
    return f"/tfstate-guard/{bucket}"


def keys_path(bucket: str) -> str:
    return f"{parameter_name(bucket)}/keys/"


def keys_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:DIGEST_CHARACTERS]
