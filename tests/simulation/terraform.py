"""Terraform, and a person who changes its state by hand."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from botocore.exceptions import ClientError

from tests.simulation.cloud import BUCKET, LOCK_TABLE
from tests.simulation.configuration import Configuration
from tests.simulation.states import (
    DEPOSED,
    DIGEST_ITEM,
    KEY,
    LOCK_FILE,
    LOCK_ITEM,
    entries_in,
    names_in,
    state_of,
)
from tests.support.world import FOREIGN, LINEAGE, md5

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


def _in_steps(names):
    size = len(names) // 5 + 1
    return [names[start : start + size] for start in range(0, len(names), size)]


class Terraform:
    """The S3 backend's calls, in its order."""

    def __init__(self, scheduler, truth, locking):
        self.scheduler, self.cloud, self.aws = scheduler, scheduler.cloud, scheduler.client()
        self.uses_file, self.uses_table = locking in ("file", "both"), locking in ("table", "both")
        self.count, self.truth, self.configuration = 0, truth, Configuration(self.cloud, KEY)

    def do(self, what, lock=True):
        """Returns whether it got as far as writing."""
        if what in _BY_HAND:
            return all(self._by_hand(step, forgets=what in FORGETS) for step in _BY_HAND[what])
        lock_id = self.unique("lock")
        if lock and not self.lock(lock_id, _OPERATIONS.get(what, "OperationTypeApply")):
            return False
        wrote = self._run(what, lock_id if lock else None)
        if lock:
            self.unlock()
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
        self.truth.terraform_wrote(what)
        return True

    def _run(self, what, lock_id):
        data = b""
        with suppress(ClientError):
            data = self.aws.get_object(Bucket=BUCKET, Key=KEY)["Body"].read()
        if data and names_in(data) is None:
            return False
        # Only a `state` command gets past the hold entry.
        if (entries := entries_in(data)) and not _OPERATIONS.get(what, "").startswith("state-"):
            return False
        save = partial(self.save, what=what, lock_id=lock_id, read_at=self.configuration.versions())
        before = json.loads(data) if data else {"serial": 0, "lineage": self.unique("lineage")}
        names, serial, lineage = names_in(data) or [], before["serial"], before["lineage"]
        self.scheduler.sleep(self.scheduler.random.uniform(0, 3))
        deposed = [name for name in names if name.startswith(DEPOSED)]
        destroyed = {"destroy": names, "replace": names[:1], "drift": names[:1], "destroy deposed": deposed}
        if what in destroyed:
            # As in Terraform, one snapshot can stand for several deletions.
            for number, doomed in enumerate(_in_steps(destroyed[what]), 1):
                for name in doomed:
                    self.cloud.delete_role(name)
                names = [n for n in names if n not in doomed] + [
                    self.create() for _ in range(what == "replace")
                ]
                save(names, serial + number, lineage, destroyed=set(destroyed[what]) - set(names))
                self.scheduler.sleep(self.scheduler.random.choice([0, 20]))
        elif what in ("add", "add many"):
            save(names + [self.create() for _ in range(1 if what == "add" else 9)], serial + 1, lineage)
        elif what == "depose":
            save([*names, self.create(DEPOSED)], serial + 1, lineage)
        elif what in _PUSHES:
            others = [self.create()] if what == "push another lineage" else []
            pushed = (serial + 1, lineage) if what == "push an empty state" else (1, self.unique("lineage"))
            save(others, *pushed, forgetting=self.cloud.roles - set(others))
        elif what in ("state rm all", "removed all"):
            save([], serial + 1, lineage, forgetting=names, entries=entries)
        elif what == "foreign":
            self.truth.elsewhere.add(stranger := self.create())
            save([stranger], 1, FOREIGN)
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
        self.cloud.roles.add(name := self.unique(kind))
        return name

    def save(
        self,
        names,
        serial,
        lineage=LINEAGE,
        depending_on=(),
        *,
        what="add",
        lock_id=None,
        read_at=0,
        destroyed=(),
        forgetting=(),
        entries=(),
    ):
        data = state_of(
            names, serial, lineage, depending_on, entries, password=bool(names) or what == "apply"
        )
        self.aws.put_object(Bucket=BUCKET, Key=KEY, Body=data, ContentType="application/json")
        self.truth.terraform_wrote(
            what, destroyed, lock_id=lock_id, lock_file=bool(lock_id and self.uses_file)
        )
        self.configuration.saved(names, read_at)
        self.configuration.forget(forgetting)
        self.cloud.faults_until = self.cloud.now + self.cloud.probe_faults[1]
        if self.uses_table:
            self.aws.put_item(
                TableName=LOCK_TABLE, Item={"LockID": {"S": DIGEST_ITEM}, "Digest": {"S": md5(data)}}
            )

    def lock(self, lock_id, operation):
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

    def unlock(self):
        self._unlock(self.uses_file, self.uses_table)

    def _unlock(self, file, table):
        if file:
            self.aws.delete_object(Bucket=BUCKET, Key=LOCK_FILE)
        if table:
            self.aws.delete_item(TableName=LOCK_TABLE, Key={"LockID": {"S": LOCK_ITEM}})

    def unique(self, kind):
        self.count += 1
        return f"{kind}{self.count}"
