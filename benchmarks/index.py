"""The calls that a large bucket costs, counted on the cloud in memory."""

import io
import json
import logging
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any
from unittest.mock import patch

from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord

from benchmarks.bench import arn_of, roles_state, verdict
from tests.simulation.cloud import BUCKET, LEDGER, Client, Cloud
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.guard.sweep import sweep
from tfstate_guard.guard.worker import Worker
from tfstate_guard.ledger.lease import RetryLater
from tfstate_guard.queries.sought import Query
from tfstate_guard.queries.standing import survey
from tfstate_guard.queries.tracking import who_tracks
from tfstate_guard.settings import BATCH_SIZE, Settings
from tfstate_guard.state.snapshot import Version
from tfstate_guard.state.summary import Summary
from tfstate_guard.telemetry import logger
from tfstate_guard_cli.common import ending
from tfstate_guard_cli.common.address import Address
from tfstate_guard_cli.common.progress import Meter
from tfstate_guard_cli.common.terminal import Manner
from tfstate_guard_cli.restore.decide_many import release_all

ACCOUNT, OBJECTS = "123456789012", 10
SETTINGS = Settings(
    bucket=BUCKET,
    account=ACCOUNT,
    ledger_table=LEDGER,
    events_queue_url="q",
    text_topic_arn="text",
    json_topic_arn="json",
)


def key_of(number: int) -> str:
    return f"team{number % 50}/app{number}.tfstate"


def roles_of(number: int, count: int = OBJECTS) -> list[str]:
    return [f"app{number}-role{n}" for n in range(count)]


class Site:
    """A bucket whose states are older than its guard, and which sweeps have indexed."""

    def __init__(self, cloud: Any, states: int) -> None:
        self.cloud, self.calls, self._serials = cloud, list[str](), Counter[str]()
        for number in range(states):
            self.write(key_of(number), roles_of(number))
        cloud.events.clear()
        cloud.now = cloud.deployed = cloud.now + 60
        for _ in range(2):
            with redirect_stdout(io.StringIO()):
                sweep(self.guard(), lambda: 180)
            self.serve()
        self.filling = len(self.calls)

    def guard(self) -> GuardedBucket:
        """A cold one, which remembers nothing."""

        def send(operation: str, params: dict[str, Any]) -> Any:
            self.calls.append(operation)
            return getattr(self.cloud, operation)(**params)

        client: Any = Client(send)
        return GuardedBucket(client, BUCKET, SETTINGS)

    def write(self, key: str, roles: list[str]) -> None:
        self.cloud.roles.update(roles)
        self._serials[key] += 1
        data = roles_state(key, self._serials[key], roles)
        self.cloud.put_object(Key=key, Body=data, ContentType="application/json")

    def add_indexed(self, numbers: range) -> None:
        """Far quicker than the guard: each gets its state and its item in `heads`, but no rows."""
        keys = self.guard().ledger.keys
        for number in sorted(numbers, key=key_of):
            self.write(key := key_of(number), roles_of(number, 1))
            head = self.cloud.head(key)
            with keys.lease(key) as (record, indexed, _):
                record.cursor = Version(head.id, head.time, head.etag, len(head.data))
                indexed.summary = Summary(head.id, "state", None, 1, 1, like_a_state=True, cleaned=True)
        self.cloud.events.clear()
        with redirect_stdout(io.StringIO()):
            if sweep(self.guard(), lambda: 180):
                sys.exit("The guard doesn't take the added states for indexed.")
        self.serve()

    def destroy(self, number: int, left: int) -> Counter[str]:
        """The calls that it costs, by operation."""
        self.cloud.now += 3600
        for role in roles_of(number)[left:]:
            self.cloud.delete_role(role)
        self.apply(key_of(number), roles_of(number, left))
        self.cost(self.serve)
        return Counter(self.calls)

    def apply(self, key: str, roles: list[str]) -> None:
        self.cloud.put_object(Key=f"{key}.tflock", Body=b'{"ID": "1", "Operation": "OperationTypeApply"}')
        self.write(key, roles)
        self.cloud.delete_object(Key=f"{key}.tflock")

    def serve(self, *, delayed: bool = True) -> None:
        """In batches, until the queue is empty. Time passes only while all messages wait."""
        cloud, guard, waiting = self.cloud, self.guard(), list[tuple[str, float]]()
        while True:
            waiting += [*((body, cloud.now) for body in cloud.events), *(cloud.delayed if delayed else ())]
            cloud.events, cloud.delayed = [], []
            if not waiting:
                return
            cloud.now = max(cloud.now, min(at for _, at in waiting))
            due, waiting = (
                [b for b, at in waiting if at <= cloud.now],
                [m for m in waiting if m[1] > cloud.now],
            )
            for start in range(0, len(due), BATCH_SIZE):
                worker = Worker(guard, lambda: 180, batch := due[start : start + BATCH_SIZE])
                for body in batch:
                    fields = {"messageId": "m", "receiptHandle": "r", "body": body}
                    with suppress(RetryLater), redirect_stdout(io.StringIO()):
                        worker.handle(SQSRecord(fields | {"attributes": {"ApproximateReceiveCount": "1"}}))
                        continue
                    waiting.append((body, cloud.now + 30))

    def cost(self, work: Callable[[], object]) -> int:
        self.calls.clear()
        work()
        return len(self.calls)

    def actions(self) -> Counter[str]:
        """Since the last call, each as its verdict and action."""
        alerts = [json.loads(message) for topic, message in self.cloud.published if topic == "json"]
        self.cloud.published.clear()
        return Counter(
            f"{alert['verdict']} {alert['action']}" for alert in alerts if alert["event"] == "alert"
        )

    def find(self) -> int:
        guard, query = self.guard(), Query(arn_of(roles_of(7)[3]))
        return self.cost(
            lambda: next(s for s in who_tracks(guard, "", query, Meter(""))[0] if s.key == key_of(7))
        )


@contextmanager
def site_of(states: int) -> Iterator[Site]:
    cloud: Any = Cloud()

    def sleep(seconds: float) -> None:
        cloud.now += seconds

    with patch.object(time, "time", lambda: cloud.now), patch.object(time, "sleep", sleep):
        yield Site(cloud, states)


def row(what: str, measured: object, target: str, met: bool) -> bool:
    print(f"{what}: {measured}. Target: {target}{'' if met else '. MISSED'}", flush=True)
    return met


def among_20000() -> Iterator[bool]:
    with site_of(200) as site:
        small = site.find()
    with site_of(20_000) as site:
        print(f"Filling the index of 20,000 states of {OBJECTS} objects: {site.filling:,} calls")
        large = site.find()
        yield row(
            "`find` among 200 and 20,000 states", f"{small} and {large} calls", "the same", small == large
        )

        site.write(key_of(1), roles_of(1, OBJECTS + 25))
        calls = site.cost(site.serve)
        yield row("A write that adds 25 objects", f"{calls} calls", "12", calls <= 12)

        site.apply(key_of(2), [])
        calls, done = site.cost(lambda: site.serve(delayed=False)), site.actions()
        met = calls <= 150 and done == {"lost restored": 1}
        yield row("One loss of ten objects among 20,000 states", f"{calls} calls, {dict(done)}", "150", met)

        for lagging in (False, True):
            source, target = 3 + 2 * lagging, 4 + 2 * lagging
            site.write(key_of(target), roles_of(target) + roles_of(source))
            for number in range(100, 8100):
                site.cloud.now += 0.1
                site.write(key_of(number), roles_of(number))
            site.cloud.events.clear() if lagging else site.serve()
            site.write(key_of(source), [])
            calls, done = site.cost(site.serve), site.actions()
            what = f"A move with 8,000 writes between, {'none' if lagging else 'all'} of them indexed"
            yield row(what, f"{calls:,} calls, {dict(done)}", "recognised", done == {"moved none": 1})


def among_2000() -> Iterator[bool]:
    with site_of(2000) as site:
        calls = site.cost(lambda: survey(site.guard(), "", Meter(""), print))
        yield row("`status` on 2,000 keys", f"{calls} calls", "200", calls <= 200)

        for number in range(200):
            site.cloud.delete_object(Key=key_of(number))
        calls, done = site.cost(site.serve), site.actions()
        met = calls <= 12_000 and done == {"lost restored": 200}
        yield row("200 of 2,000 keys deleted", f"{calls:,} calls, {dict(done)}", "12,000, all restored", met)

        site.cloud.now += 3600
        for number in range(200, 400):
            site.apply(key_of(number), [])
        site.serve()
        mails, done = sum(topic == "text" for topic, _ in site.cloud.published), site.actions()
        met = mails <= 10 and done == {"lost restored": 200}
        yield row("200 keys emptied", f"{mails} messages to people, {dict(done)}", "10", met)

        def holds() -> int:
            return sum(state.hold is not None for state in survey(site.guard(), "", Meter(""), print)[0])

        before = holds()
        with (
            patch.object(ending, "caller", lambda _: {"Arn": "bench"}),
            redirect_stderr(io.StringIO()),
            redirect_stdout(io.StringIO()),
        ):
            release_all(site.guard(), Address(BUCKET, ""), [], Manner(yes=True, dry_run=False, as_json=False))
        yield row("Holds before and after one `release`", f"{before} and {holds()}", "none left", not holds())


def among_100000() -> Iterator[bool]:
    kinds = {"Four of ten objects": OBJECTS - 4, "All ten objects": 0}
    with site_of(200) as site:
        small = [site.destroy(number, left) for number, left in enumerate(kinds.values(), 100)]
        site.add_indexed(range(200, 100_000))
        large = [site.destroy(number, left) for number, left in enumerate(kinds.values(), 102)]
        said = site.actions()
    for kind, few, many in zip(kinds, small, large, strict=True):
        calls = f"{few.total()} and {many.total()} calls, {dict(said)}"
        met = few == many and set(said) <= {"destroyed none"}
        yield row(f"{kind} destroyed among 200 and 100,000 states", calls, "the same", met)


def main() -> int:
    logger.setLevel(logging.WARNING)
    return verdict(all([*among_2000(), *among_20000(), *among_100000()]), "each of the above")


if __name__ == "__main__":
    sys.exit(main())
