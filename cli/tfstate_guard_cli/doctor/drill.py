"""Losing a scratch state on purpose, and timing the restore and the alert."""

import json
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial

from botocore.exceptions import BotoCoreError, ClientError

from tfstate_guard.backend.encryption import put_admitted
from tfstate_guard.errors import UserError
from tfstate_guard.settings import DRILL_PREFIX
from tfstate_guard.state.snapshot import TERRAFORM_CONTENT_TYPE
from tfstate_guard_cli.common.connect import lease
from tfstate_guard_cli.common.invented_state import Instance, invented_state
from tfstate_guard_cli.common.progress import Meter
from tfstate_guard_cli.common.subscriptions import queue_attributes, queue_statement
from tfstate_guard_cli.common.terminal import ending_like_ctrl_c
from tfstate_guard_cli.doctor.facts import BucketFacts
from tfstate_guard_cli.doctor.finding import Finding

# A new queue policy and a new filter take a while to apply, and SNS doesn't send again what they refused.
DELIVERY_SECONDS = 45.0
_POLL_SECONDS = 0.2


@dataclass
class Drill:
    facts: BucketFacts
    timeout: float
    name: str = field(default_factory=lambda: uuid.uuid4().hex)
    key: str | None = None
    restore_seconds: float | None = None
    alert_seconds: float | None = None
    leftovers: list[Finding] = field(default_factory=list)

    @property
    def prefix(self) -> str:
        return f"{DRILL_PREFIX}{self.name}/"

    def run(self, meter: Meter) -> Iterator[Finding]:
        guard, deadline = self.facts.guard, time.monotonic() + self.timeout
        if guard.settings.excludes(self._key(1)):
            raise UserError(f"The setting `exclude` covers {DRILL_PREFIX}.")
        if not guard.bucket.versioned():
            raise UserError("It needs versioning.")
        restores = guard.settings.for_key(self._key(1)).mode == "restore"
        with ending_like_ctrl_c(), ExitStack() as cleanup:
            meter.say("Subscribing a scratch queue")
            url, attempts, published = self._listen(cleanup), 0, True
            while published and self.alert_seconds is None and (not attempts or time.monotonic() < deadline):
                attempts += 1
                meter.say(f"Waiting for the guard (attempt {attempts})")
                published = self._lose_one(self._key(attempts), url, deadline, cleanup)
            meter.say("Cleaning up")
        yield from self._judged(restores=restores, published=published or attempts > 1)

    def _key(self, attempt: int) -> str:
        return f"{self.prefix}{attempt}.tfstate"

    def _listen(self, cleanup: ExitStack) -> str:
        sqs, sns = self.facts.aws("sqs"), self.facts.aws("sns")
        topic, name = self.facts.guard.settings.json_topic_arn, f"tfstate-guard-drill-{self.name}"
        # SNS can deliver to a queue under SQS's own encryption, whatever key the topic has.
        url = str(sqs.create_queue(QueueName=name, Attributes={"SqsManagedSseEnabled": "true"})["QueueUrl"])
        cleanup.callback(self._tidy, f"the queue {name}", sqs.delete_queue, QueueUrl=url)
        arn = queue_attributes(sqs, url)["QueueArn"]
        policy = {"Version": "2012-10-17", "Statement": [queue_statement(arn, topic)]}
        sqs.set_queue_attributes(QueueUrl=url, Attributes={"Policy": json.dumps(policy)})
        only_ours = json.dumps({"key": [{"prefix": self.prefix}]})
        made = sns.subscribe(
            TopicArn=topic,
            Protocol="sqs",
            Endpoint=arn,
            Attributes={"RawMessageDelivery": "true", "FilterPolicy": only_ours},
        )["SubscriptionArn"]
        cleanup.callback(self._tidy, f"the subscription {made}", sns.unsubscribe, SubscriptionArn=made)
        return url

    def _lose_one(self, key: str, url: str, deadline: float, cleanup: ExitStack) -> bool:
        """Returns whether the guard published an alert."""
        guard = self.facts.guard
        with lease(guard, key):  # Cleaning up needs the lease, so write nothing without the right to it.
            self._put(key, [self.name])
            self.key = key
            cleanup.callback(self._tidy, f"s3://{guard.bucket.name}/{key}", self._erase, key=key)
        self._put(key, [])
        lost, restored, published = time.monotonic(), None, None
        while True:
            heard = self._heard(url, key, wait=restored is not None)
            if (
                restored is None
                and (head := guard.bucket.head(key))
                and guard.bucket.metadata(key, head).mark
            ):
                restored = self.restore_seconds = time.monotonic() - lost
            if heard:
                self.alert_seconds = time.monotonic() - lost
                return True
            if (
                published is None
                and any(guard.ledger.incidents.of(key))
                and not any(guard.ledger.outbox.waiting(key))
            ):
                published = time.monotonic()
            if time.monotonic() > (min(deadline, published + DELIVERY_SECONDS) if published else deadline):
                return published is not None
            time.sleep(_POLL_SECONDS)

    def _put(self, key: str, ids: list[str]) -> None:
        """Each has a lineage of its own, so the second replaces the first as a stray upload would."""
        instances = [Instance("terraform_data", "drill", {"id": each}) for each in ids]
        put = partial(
            self.facts.bucket.s3.put_object,
            Bucket=self.facts.bucket.name,
            Key=key,
            Body=invented_state(instances, serial=1, lineage=str(uuid.uuid4())),
            ContentType=TERRAFORM_CONTENT_TYPE,
        )
        others = self.facts.encryptions()
        put_admitted(lambda encryption: put(**encryption), next(others), others)

    def _heard(self, url: str, key: str, *, wait: bool) -> bool:
        answer = self.facts.aws("sqs").receive_message(
            QueueUrl=url, MaxNumberOfMessages=10, WaitTimeSeconds=int(wait)
        )
        return any(json.loads(message["Body"]).get("key") == key for message in answer.get("Messages", []))

    def _erase(self, key: str) -> None:
        bucket = self.facts.bucket
        with lease(self.facts.guard, key) as writer:
            # The ledger says that the delete has been judged, so the guard leaves it alone.
            bucket.s3.delete_object(Bucket=bucket.name, Key=key)
            versions = list(bucket.versions(key))
            record = writer.record
            record.cursor, record.was_state = versions[0], False
            record.top_serial = record.pending = None
            writer.save()
            for version in reversed(versions):
                bucket.s3.delete_object(Bucket=bucket.name, Key=key, VersionId=version.id)

    def _tidy(self, what: str, remove: Callable[..., object], **which: str) -> None:
        try:
            remove(**which)
        except (BotoCoreError, ClientError, UserError) as error:
            detail = f"Could not remove all of {what}: {error}"
            self.leftovers.append(Finding("warning", detail, "It is harmless, and can be removed by hand."))

    def _judged(self, *, restores: bool, published: bool) -> Iterator[Finding]:
        look = "Fix what the other checks found, or read the function's log. A new guard needs five minutes."
        if self.restore_seconds is not None:
            yield Finding("ok", f"A lost state was back after {self.restore_seconds:.1f} s.")
        elif not restores:
            yield Finding("warning", "Nothing was restored, since the guard runs in alert mode.")
        elif self.key and (
            notes := [n for a in self.facts.guard.ledger.incidents.of(self.key) for n in a.notes]
        ):
            yield Finding(
                "problem", f"The guard saw the loss, and didn't restore it. {' '.join(notes)}", look
            )
        else:
            yield Finding("problem", f"A lost state was not back after {self.timeout:g} s.", look)
        if self.alert_seconds is not None:
            yield Finding("ok", f"Its alert came after {self.alert_seconds:.1f} s.")
        elif published:
            fix = "SNS can take 15 minutes to apply a new filter. Try again with --timeout 960."
            yield Finding("problem", "The guard published its alert, but SNS didn't deliver it in time.", fix)
        else:
            yield Finding("problem", f"No alert came in {self.timeout:g} s.", look)
