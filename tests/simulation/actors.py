"""Terraform, an operator, and the guard: the real worker, fed by a queue that can't be trusted."""

import json
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import count

from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord
from botocore.exceptions import ClientError

from tests.simulation.cloud import BUCKET, LEDGER, LOCK_TABLE
from tests.simulation.configuration import Configuration
from tests.simulation.scheduler import Stopped
from tests.support.world import FOREIGN, HOLD_ENTRY, LINEAGE, SECRET, md5, password, state, thing
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.guard.sweep import sweep
from tfstate_guard.guard.worker import Unsent, Worker
from tfstate_guard.ledger.lease import RetryLater
from tfstate_guard.restore import manual
from tfstate_guard.settings import VISIBILITY_SECONDS, Settings
from tfstate_guard_cli.restore.decisions import carry_out_undo, plan_release, plan_undo, risk_lines

KEY, ACCOUNT = "prod.tfstate", "123456789012"
LOCK_FILE, LOCK_ITEM, DIGEST_ITEM = f"{KEY}.tflock", f"{BUCKET}/{KEY}", f"{BUCKET}/{KEY}-md5"
_RETRIES_IN_AN_OUTAGE = 3
INJECTED = ("ClientError", "ReadTimeoutError")
HARMLESS = ("add", "add many", "replace", "destroy", "state rm", "depose", "destroy deposed", "drift")
PARTIAL_LOSSES = ("drop", "race", "refresh", "depended-on", "deposed", "near-wipe")
LOSSES = ("wipe", "stale", "foreign", "delete", "zero bytes", "truncate", *PARTIAL_LOSSES)
# To start over, a person does one of these, and takes a new configuration.
_BY_HAND = {
    "start over by a delete": ["delete"],
    "start over with zero bytes": ["zero bytes"],
    "start over from a corrupt state": ["truncate", "delete"],
    "workspace delete -force": ["delete", "delete the digest"],
    **{what: [what] for what in ("delete", "zero bytes", "truncate")},
}
_PUSHES = ("push an empty state", "push an empty lineage", "push another lineage")
FORGETS = (
    *("state rm", "state rm all", "state rm nearly all", "removed", "removed all", "removed -target"),
    *(what for what in _BY_HAND if what not in LOSSES),
    *_PUSHES,
)
_OPERATIONS = {
    **dict.fromkeys(("refresh", "drift"), "OperationTypeRefresh"),
    **{what: "state-rm" for what in FORGETS if what.startswith("state rm")},
    **dict.fromkeys(_PUSHES, "state-push"),
}
_DEPOSED = "deposed"  # Starts the name of such a role.


def deployment(scheduler, **rules):
    names = {
        "ledger_table": LEDGER,
        "events_queue_url": "q",
        "text_topic_arn": "text",
        "json_topic_arn": "json",
    }
    settings = Settings(bucket=BUCKET, account=ACCOUNT, **names, **rules)
    return GuardedBucket(scheduler.client(), settings.bucket, settings)


def names_in(data):
    """None if it is no state."""
    with suppress(ValueError, TypeError):
        roles = (r for r in json.loads(data)["resources"] if r["type"] == "aws_iam_role")
        return [instance["attributes"]["id"] for role in roles for instance in role["instances"]]
    return None


def entries_in(data):
    """The hold's."""
    if names_in(data) is None:
        return []
    return [resource for resource in json.loads(data)["resources"] if resource["name"] == HOLD_ENTRY]


def _in_steps(names):
    size = len(names) // 5 + 1
    return [names[start : start + size] for start in range(0, len(names), size)]


class Terraform:
    """The S3 backend's calls, in its order."""

    def __init__(self, scheduler, locking):
        self.scheduler, self.cloud, self.aws = scheduler, scheduler.cloud, scheduler.client()
        self.uses_file, self.uses_table = locking in ("file", "both"), locking in ("table", "both")
        self.count, self.done, self.configuration = 0, set(), Configuration(self.cloud, KEY)

    def do(self, what, lock=True):
        """Returns whether it got as far as writing."""
        if what in _BY_HAND:
            return all(self._by_hand(step, forgets=what in FORGETS) for step in _BY_HAND[what])
        lock_id = self._unique("lock")
        if lock and not self._lock(lock_id, _OPERATIONS.get(what, "OperationTypeApply")):
            return False
        self.done.add(what)
        wrote = self._run(what)
        if lock:
            self._unlock(self.uses_file, self.uses_table)
        return wrote

    def _by_hand(self, what, forgets):
        if what == "delete the digest":
            return self.aws.delete_item(TableName=LOCK_TABLE, Key={"LockID": {"S": DIGEST_ITEM}}) is not False
        if not (head := self.cloud.head(KEY)):
            return False
        if what == "delete":
            self.aws.delete_object(Bucket=BUCKET, Key=KEY)
        else:
            self.aws.put_object(Bucket=BUCKET, Key=KEY, Body=b"" if what == "zero bytes" else head.data[:200])
        if forgets and what != "truncate":
            self.configuration.forget(self.cloud.roles)
        return True

    def _run(self, what):
        data = b""
        with suppress(ClientError):
            data = self.aws.get_object(Bucket=BUCKET, Key=KEY)["Body"].read()
        if data and names_in(data) is None:
            return False
        # Only a `state` command gets past the hold entry.
        if (entries := entries_in(data)) and not _OPERATIONS.get(what, "").startswith("state-"):
            return False
        save = partial(self.save, read_at=self.configuration.versions())
        before = json.loads(data) if data else {"serial": 0, "lineage": self._unique("lineage")}
        names, serial, lineage = names_in(data) or [], before["serial"], before["lineage"]
        self.scheduler.sleep(self.scheduler.random.uniform(0, 3))
        deposed = [name for name in names if name.startswith(_DEPOSED)]
        destroyed = {"destroy": names, "replace": names[:1], "drift": names[:1], "destroy deposed": deposed}
        if what in destroyed:
            # As in Terraform, one snapshot can stand for several deletions.
            for number, doomed in enumerate(_in_steps(destroyed[what]), 1):
                for name in doomed:
                    self.cloud.delete_role(name)
                names = [n for n in names if n not in doomed] + [
                    self.create() for _ in range(what == "replace")
                ]
                save(names, serial + number, lineage)
                self.scheduler.sleep(self.scheduler.random.choice([0, 20]))
        elif what in ("add", "add many"):
            save(names + [self.create() for _ in range(1 if what == "add" else 9)], serial + 1, lineage)
        elif what == "depose":
            save([*names, self.create(_DEPOSED)], serial + 1, lineage)
        elif what in _PUSHES:
            others = [self.create()] if what == "push another lineage" else []
            pushed = (serial + 1, lineage) if what == "push an empty state" else (1, self._unique("lineage"))
            save(others, *pushed, forgetting=self.cloud.roles - set(others))
        elif what in ("state rm all", "removed all"):
            save([], serial + 1, lineage, forgetting=names, entries=entries)
        elif what == "foreign":
            save([self.create()], 1, FOREIGN)
        elif what == "wipe":
            save([], serial + 1, lineage)
        elif what == "deposed":
            save([name for name in names if name not in deposed], serial + 1, lineage)
        elif len(names) < 2 or (what in FORGETS and names[0] in deposed):
            return False
        elif what == "race":  # It began before the last role was added.
            save([*names[:-1], self.create()], serial, lineage)
        else:
            kept = names[-1:] if what in ("near-wipe", "state rm nearly all") else names[1:]
            needed = names[: what in ("depended-on", "removed -target")]
            meant = set(names) - set(kept) - set(deposed) if what in FORGETS else ()
            save(kept, serial + (what != "stale"), lineage, needed, forgetting=meant, entries=entries)
        return True

    def create(self, kind="role"):
        self.cloud.roles.add(name := self._unique(kind))
        return name

    def save(self, names, serial, lineage=LINEAGE, depending_on=(), *, read_at=0, forgetting=(), entries=()):
        successor = next((name for name in names if not name.startswith(_DEPOSED)), "none")
        roles = [
            thing(
                "aws_iam_role",
                successor if n.startswith(_DEPOSED) else n,
                {"id": n, "name": n, "arn": f"arn:aws:iam::{ACCOUNT}:role/{n}", "x": SECRET},
                dependencies=[f"aws_iam_role.{name}" for name in depending_on],
                **({"deposed": md5(n.encode())[:8]} if n.startswith(_DEPOSED) else {}),
            )
            for n in names
        ]
        data = state([*roles, password()] if roles else [], serial, lineage)
        if entries:
            document = json.loads(data)
            data = json.dumps(document | {"resources": document["resources"] + entries}, indent=2).encode()
        self.aws.put_object(Bucket=BUCKET, Key=KEY, Body=data, ContentType="application/json")
        self.configuration.saved(names, read_at)
        self.configuration.forget(forgetting)
        self.cloud.faults_until = self.cloud.now + self.cloud.probe_faults[1]
        if self.uses_table:
            self.aws.put_item(
                TableName=LOCK_TABLE, Item={"LockID": {"S": DIGEST_ITEM}, "Digest": {"S": md5(data)}}
            )

    def _lock(self, lock_id, operation):
        created = datetime.fromtimestamp(self.cloud.now, UTC).isoformat()
        info, has_file = json.dumps({"ID": lock_id, "Operation": operation, "Created": created}), False
        try:
            if self.uses_file:
                self.aws.put_object(Bucket=BUCKET, Key=LOCK_FILE, Body=info.encode(), IfNoneMatch="*")
                has_file = True
            if self.uses_table:
                item = {"LockID": {"S": LOCK_ITEM}, "Info": {"S": info}}
                self.aws.put_item(
                    TableName=LOCK_TABLE, Item=item, ConditionExpression="attribute_not_exists(LockID)"
                )
        except ClientError:
            self._unlock(has_file, False)
            return False
        return True

    def _unlock(self, file, table):
        if file:
            self.aws.delete_object(Bucket=BUCKET, Key=LOCK_FILE)
        if table:
            self.aws.delete_item(TableName=LOCK_TABLE, Key={"LockID": {"S": LOCK_ITEM}})

    def _unique(self, kind):
        self.count += 1
        return f"{kind}{self.count}"


def operate(scheduler, guarded, configuration, what):
    """Reads what the command would ask, and says yes. Returns whether it was carried out."""
    scheduler.begin(faulty=False)
    with suppress(RetryLater, manual.CannotRestore, Stopped):
        plan = (plan_undo if what == "undo" else plan_release)(guarded, KEY)
        if what == "release" and not plan.seen.hold:
            return False
        configuration.said_yes_to("\n".join(risk_lines(plan.risk)))
        with guarded.lease(KEY) as writer:
            if what == "undo":
                carry_out_undo(writer, plan)
            else:
                manual.release(writer, plan.head)
            return True
    return False


@dataclass(eq=False)
class Message:
    body: str
    due: float
    receives: int = 0


class Queue:
    def __init__(self, scheduler, unreliable):
        self.scheduler, self.cloud, self.unreliable = scheduler, scheduler.cloud, unreliable
        self.messages, self.writers, self.batch_size = [], 0, 1
        self._receipts = count()

    def serve(self, guarded):
        """One Lambda instance, until nobody writes any more and the queue is empty."""
        while self._collect() or self.writers:
            message = min(self.messages, key=lambda each: each.due, default=None)
            if message is None or message.due > self.cloud.now:
                pause = message.due - self.cloud.now if message else 1
                self.scheduler.sleep(min(pause, 0.5 if self.writers else 30) + 0.001)
            else:
                due = sorted((m for m in self.messages if m.due <= self.cloud.now), key=lambda m: m.due)
                self._deliver(guarded, due[: self.batch_size])

    def sweep(self, guarded):
        self.unreliable = False
        self.scheduler.begin(faulty=False, depth=1)
        sweep(guarded, lambda: 180)

    def _collect(self):
        random = self.scheduler.random
        while self.cloud.events:
            body = self.cloud.events.pop()
            for _ in range(random.choices([0, 1, 2], [1, 7, 2])[0] if self.unreliable else 1):
                late = self.unreliable and random.random() < 0.15
                self.messages.append(Message(body, self.cloud.now + random.uniform(0, 90 if late else 1)))
        while self.cloud.delayed:
            self.messages.append(Message(*self.cloud.delayed.pop()))
        return self.messages

    def _deliver(self, guarded, batch):
        """AWS doesn't say which of a batch's chains goes on, so the longest does."""
        depth = 1 + max(getattr(message.body, "depth", 0) for message in batch)
        process, done = self.scheduler.begin(faulty=True, depth=depth), []
        for message in batch:
            message.receives, message.due = message.receives + 1, self.cloud.now + VISIBILITY_SECONDS
            assert message.receives < 100, "an event never stops coming back"
        worker = Worker(guarded, lambda: process.deadline - self.cloud.now, [str(m.body) for m in batch])
        receipts = {message: f"r{next(self._receipts)}" for message in batch}
        with suppress(Stopped):
            done = [message for message in batch if self._is_done(worker, message, receipts[message])]
        for message in batch:
            message.due = self.cloud.hidden_until.pop(receipts[message], message.due)
        self.messages = [message for message in self.messages if message not in done]

    def _is_done(self, worker, message, receipt):
        fields = {"messageId": "m", "receiptHandle": receipt, "body": str(message.body)}
        try:
            worker.handle(SQSRecord(fields | {"attributes": {"ApproximateReceiveCount": message.receives}}))
        except (RetryLater, RuntimeError) as error:
            if not isinstance(error, RetryLater) and str(error) not in INJECTED:
                raise  # No injected fault, so a bug.
            # Two days pass, and the sweep takes over.
            in_outage = isinstance(error, Unsent) and self.cloud.topics_down
            return bool(in_outage) and message.receives > _RETRIES_IN_AN_OUTAGE
        return True
