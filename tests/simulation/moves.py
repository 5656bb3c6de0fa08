"""A team that moves roles among several states, by every way that Terraform offers."""

import json
from datetime import UTC, datetime

from botocore.exceptions import ClientError

from tests.simulation.cloud import BUCKET
from tests.simulation.states import names_in, state_of

MOVES = (
    "import, then remove",
    "import, then remove all",
    "remove, then import",
    "state rm, then import",
    "remove, then import all",
    "delete, then import all",
    "rename",
)


class Team:
    """Its keys are its own, so it never waits for another team's lock."""

    def __init__(self, scheduler, name):
        self.scheduler, self.cloud, self.aws = scheduler, scheduler.cloud, scheduler.client()
        self.name, self.keys, self.made = name, [], 0
        self.emptied_first = []

    def start(self):
        for _ in range(4):
            self.keys.append(key := self._unique("state") + ".tfstate")
            self._apply(key, lambda _: [self._create() for _ in range(3)])
        self.target = self.keys.pop()

    def do(self, move):
        # Each role moves once: see "Other limits" in docs/testing.md.
        source, target = self.keys.pop(), self.target
        if move == "rename":
            target = self._unique("state") + ".tfstate"
            self.aws.put_object(Bucket=BUCKET, Key=target, Body=self.cloud.head(source).data)
            self._pause()
            self.aws.delete_object(Bucket=BUCKET, Key=source)
            return
        moved = self._names(source)[: None if move.endswith("all") else 1]
        halves = [
            (target, lambda names: [*names, *moved, self._create()], "OperationTypeApply"),
            (source, lambda names: names[len(moved) :], "state-rm" if "rm" in move else "OperationTypeApply"),
        ]
        if move.endswith("import all"):
            self.emptied_first.append(source)
        if move.startswith("delete"):
            self.aws.delete_object(Bucket=BUCKET, Key=halves.pop()[0])
            self._pause()
        for half in halves if move.startswith("import") else halves[::-1]:
            self._apply(*half)
            self._pause()

    def _pause(self):
        self.scheduler.sleep(self.scheduler.random.choice([0, 2, 60]))

    def _names(self, key):
        return names_in(head.data) if (head := self.cloud.head(key)) else []

    def _apply(self, key, change, operation="OperationTypeApply"):
        created = datetime.fromtimestamp(self.cloud.now, UTC).isoformat()
        lock = json.dumps({"ID": self._unique("lock"), "Operation": operation, "Created": created}).encode()
        for _ in range(100):  # The guard takes it for a moment, if it doubts a write.
            try:
                self.aws.put_object(Bucket=BUCKET, Key=f"{key}.tflock", Body=lock, IfNoneMatch="*")
                break
            except ClientError:
                self.scheduler.sleep(60)
        else:
            raise AssertionError("held a state that lost nothing")
        head = self.cloud.head(key)
        before = json.loads(head.data) if head else {"serial": 0, "lineage": self._unique("lineage")}
        data = state_of(change(self._names(key)), before["serial"] + 1, before["lineage"], password=False)
        self.aws.put_object(Bucket=BUCKET, Key=key, Body=data, ContentType="application/json")
        self.aws.delete_object(Bucket=BUCKET, Key=f"{key}.tflock")

    def _create(self):
        self.cloud.roles.add(name := self._unique("role"))
        return name

    def _unique(self, kind):
        self.made += 1
        return f"{self.name}-{kind}{self.made}"
