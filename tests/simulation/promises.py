"""The promises of docs/testing.md, checked at each write and at the end of a schedule."""

import json
from collections import defaultdict

from tests.simulation.actors import INJECTED
from tests.simulation.cloud import LEDGER, LOCK_TABLE
from tests.simulation.states import DIGEST_ITEM, KEY, LOCK_FILE, LOCK_ITEM, entries_in, names_in
from tests.support.world import SECRET, md5
from tfstate_guard.ledger.entries import identifier_term
from tfstate_guard.ledger.objects import hashed

LONGEST_CHAIN = 8  # Lambda stops one at about 16.


class Promises:
    def __init__(self, cloud, configuration, truth, excuses):
        self.cloud, self.configuration, self.broken = cloud, configuration, []
        self.truth, self.excuses, self._messages = truth, excuses, []
        self._digest_is_later = False  # Than the current version.
        self.writes = []  # The guard's own, as (version, mark).
        self.undone = []  # Those versions that it took back by itself.
        self._head_by = self._digest_by = self.at_end_of_outage = None

    def locks(self):
        file, item = self.cloud.head(LOCK_FILE), self.cloud.tables[LOCK_TABLE].get((LOCK_ITEM,))
        found = {"file": file and file.data, "table": item and item["Info"]["S"]}
        return {kind: json.loads(info) for kind, info in found.items() if info}

    def holds(self):
        """The text of each, which has its incident's id."""
        locks = [lock["Info"] for lock in self.locks().values() if lock["Operation"] == "tfstate-guard"]
        entries = entries_in(head.data) if (head := self.cloud.head(KEY)) else []
        return locks + [entry["instances"][0]["index_key"] for entry in entries]

    def _check_an_apply(self):
        """One could start at any moment. Only a hold stops it."""
        tracked = (head := self.cloud.head(KEY)) and names_in(head.data)
        if self.configuration.would_destroy(tracked or ()) and not self.holds():
            self.broken.append("let an apply destroy what was forgotten")

    def alerts(self, event="alert"):
        new = self.cloud.published[len(self._messages) :]
        self._messages += [json.loads(text) if topic == "json" else None for topic, text in new]
        return [message for message in self._messages if message and message["event"] == event]

    def incidents(self):
        """Each one's alert, and its item."""
        return [(json.loads(item["alert"]["S"]), item) for item in self._stored("incident#").values()]

    def open_incidents(self):
        return [alert for alert, item in self.incidents() if item["status"]["S"] == "open"]

    def _check_index(self):
        """Each key's rows, and the copies under each role's name, against the bucket itself."""
        tracked, partitions = self.truth.tracked(), defaultdict(set)
        for (pk, _), item in self.cloud.tables[LEDGER].items():
            found = json.loads(item["tracking"]["S"]) if "tracking" in item else {"left": True}
            if not found.get("left") and found["entry"]["type"] == "aws_iam_role":
                name = found["entry"]["id"]
                kind = "rows" if pk.startswith("index#key#") else pk.endswith(hashed(identifier_term(name)))
                partitions[kind].add((found["key"], name))
        kinds = "rows", True, False  # By key, by id, by address.
        self._require(all(partitions[kind] == tracked for kind in kinds), "left the index unlike the bucket")

    def before_call(self, actor, operation, params):
        """Returns what to check if the call succeeds."""
        if operation not in ("put_object", "delete_object", "put_item", "delete_item"):
            return None
        target = params.get("Item") or params["Key"]
        target = target.get("LockID", {}).get("S") if isinstance(target, dict) else target
        if target not in (KEY, LOCK_FILE, LOCK_ITEM, DIGEST_ITEM):
            return None
        foreign = {kind for kind, lock in self.locks().items() if lock["Operation"] != "tfstate-guard"}
        history = list(self.cloud.objects.get(KEY, ()))

        def check():
            if target == DIGEST_ITEM:
                self._digest_by, self._digest_is_later = actor, True
            if target == KEY:
                self._head_by, self._digest_is_later = actor, False
            if actor.startswith("terraform"):
                return
            if target in (KEY, LOCK_FILE, LOCK_ITEM):
                self._check_an_apply()
            if target == KEY:
                self.truth.operator_wrote() if actor == "operator" else self.truth.guard_wrote()
                self._require(not foreign, "wrote under another's lock")
                if "Metadata" in params:
                    self._check_put(json.loads(params["Metadata"]["tfstate-guard"]), history, actor)
                elif history[-1].data is not None:  # The undo of a restore after a deletion.
                    self._check_undo(history[-1], None, actor)
            elif target in (LOCK_FILE, LOCK_ITEM):
                self._require(
                    ("file" if target == LOCK_FILE else "table") not in foreign, "broke another's lock"
                )

        return check

    def _check_put(self, mark, history, actor):
        by_id, written = {version.id: version for version in history}, self.cloud.objects[KEY][-1]
        # An ETag can't tell the judged head from a second copy of the same bytes, and needn't.
        self._require(history[-1].data == by_id[mark["over"]].data, "overwrote a newer write unjudged")
        if mark["kind"] == "repair":
            self._require(
                set(names_in(history[-1].data)) <= set(names_in(written.data)), "a repair dropped an object"
            )
        if mark["kind"] in ("held", "released"):
            self._require(names_in(history[-1].data) == names_in(written.data), "a hold changed the objects")
            return
        if mark["kind"] in ("restore", "repair"):
            again = any(mark == earlier for _, earlier in self.writes)
            if again and self.excuses.repeated_put(history[-1], by_id[mark["over"]]):
                self.writes = [write for write in self.writes if write[1] != mark]
            self.writes.append((written.id, mark))
        else:
            self._check_undo(by_id[mark["over"]], written.data, actor)

    def _check_undo(self, restore, data, actor):
        if actor != "operator":
            self.undone.append(restore.id)
            dropped = set(names_in(restore.data)) - set(names_in(data) or ())
            self._require(not dropped & self.cloud.roles, "undid the restore of a living object")

    def _stored(self, sort_key):
        return {sk: item for (_, sk), item in self.cloud.tables[LEDGER].items() if sk.startswith(sort_key)}

    def outage_ends(self):
        self.at_end_of_outage = self._progress()

    def outage_is_made_up_for(self):
        self._require(self.at_end_of_outage == self._progress(), "let an SNS outage hold up its work")

    def _progress(self):
        return len(self.cloud.objects[KEY]), self.locks(), set(self._stored("incident#"))

    def at_the_end(self, uses_table, log, longest_chain):
        self._require(longest_chain <= LONGEST_CHAIN, "made a chain that Lambda could take for a loop")
        # The guard goes on after one, so only its log shows it.
        self._require(log.raised() <= set(INJECTED), "met an error of its own making")
        self._check_index()
        alerts, head = self.alerts(), self.cloud.head(KEY)
        self._check_an_apply()
        holds = self.holds()
        reported = [alert["id"] for alert in alerts if alert["held"]]
        self._require(
            all(any(id in hold for id in reported) for hold in holds), "left a hold that no alert reports"
        )
        explained = not holds or any(alert["held"] for alert in self.open_incidents())
        self._require(explained, "left a hold that no open incident explains")
        if uses_table and not self._head_by.startswith("terraform"):
            digest = self.cloud.tables[LOCK_TABLE].get((DIGEST_ITEM,), {}).get("Digest", {}).get("S")
            # Terraform accepts a state with none, and deletes it with a workspace.
            deleted = digest is None and self._digest_by.startswith("terraform")
            right = deleted or digest == (head and md5(head.data))
            late = not right and self.excuses.late_digest(self._digest_by, self._digest_is_later)
            self._require(right or late, "left a wrong digest")
        undone = {alert["id"] for alert in alerts if alert["action"] == "undone" and alert["key"] == KEY}
        self._require(len(undone) == len(self.undone), "undid a restore, and didn't say so once")
        unheld = {alert["rule"] for alert in alerts if alert["action"] == "repaired" and not alert["held"]}
        unheld -= {"deposed"}  # Nobody forgets such an object.
        self._require(not unheld, "repaired without a hold")
        incidents = [mark["incident"] for _, mark in self.writes]
        self._require(len(incidents) == len(set(incidents)), "restored one loss twice")
        for version, mark in self.writes:
            told = {alert["id"] for alert in alerts if alert["versions"]["restored"] == version}
            self._require(told == {mark["incident"]}, "restored without an alert, or under two ids")
        self._require(
            SECRET not in f"{self.cloud.published}{self.cloud.tables[LEDGER]}{holds}{log}", "let a secret out"
        )

    def _require(self, kept, promise):
        if not kept:
            self.broken.append(promise)
