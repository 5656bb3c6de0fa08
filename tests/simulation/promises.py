"""The promises of docs/reliability.md, checked at each write and at the end of a schedule."""

import json
import re
from collections import defaultdict

from tests.simulation.actors import DIGEST_ITEM, INJECTED, KEY, LOCK_FILE, LOCK_ITEM, entries_in, names_in
from tests.simulation.cloud import LEDGER, LOCK_TABLE
from tests.support.world import SECRET, md5
from tfstate_guard.ledger.entries import identifier_term
from tfstate_guard.ledger.objects import hashed

LONGEST_CHAIN = 8  # Lambda stops one at about 16.


def _covers(later, alert):
    def remote(each):
        return {departed["id"] for departed in each["departed"]} - {None}

    before = alert["versions"]["before"]
    return before and later["versions"]["before"] == before and remote(alert) <= remote(later)


class Promises:
    def __init__(self, cloud, configuration):
        self.cloud, self.configuration, self.broken = cloud, configuration, []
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
        messages = (json.loads(message) for topic, message in self.cloud.published if topic == "json")
        return [message for message in messages if message["event"] == event]

    def open_incidents(self):
        stored = self._stored("incident#").values()
        return [json.loads(item["alert"]["S"]) for item in stored if item["status"]["S"] == "open"]

    def _tracked(self):
        return {
            (key, name)
            for key in self.cloud.objects
            if (head := self.cloud.head(key)) and not key.endswith(".tflock")
            for name in names_in(head.data) or ()
        }

    def _check_index(self):
        """Each key's rows, and the copies under each role's name, against the bucket itself."""
        tracked, partitions = self._tracked(), defaultdict(set)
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
        foreign = {kind for kind, lock in self.locks().items() if lock["Operation"] != "tfstate-guard"}
        history = list(self.cloud.objects.get(KEY, ()))

        def check():
            if target == DIGEST_ITEM:
                self._digest_by = actor
            if target == KEY:
                self._head_by = actor
            if actor.startswith("terraform"):
                return
            if target in (KEY, LOCK_FILE, LOCK_ITEM):
                self._check_an_apply()
            if target == KEY:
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
        if mark["kind"] != "undo":
            if history[-1].id != mark["over"]:  # So the SDK's retry of one put can land on each of the two.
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

    def _progress(self):
        return len(self.cloud.objects[KEY]), self.locks(), set(self._stored("incident#"))

    def _check_delivery(self, struck):
        recorded = [json.loads(item["alert"]["S"]) for item in self._stored("incident#").values()]
        for alert in (alert for alert in recorded if alert["corrects"]):
            alert["action"] = "undone" if alert["versions"]["restored"] else "released"
        for alert in (alert for alert in recorded if alert["rule"] == "obstructed"):
            alert["key"] = ""  # Every team gets it.
        mails = [message for topic, message in self.cloud.published if topic == "text"]
        due = [alert for alert in recorded if not (struck and self._cleared(alert))]
        sent = all(a in self.alerts() and any(a["id"] in mail for mail in mails) for a in due)
        self._require(sent, "lost an alert")
        self._require(
            {a["id"] for a in self.alerts()} <= {a["id"] for a in recorded}, "sent what it didn't record"
        )
        ended = [a["id"] for a in self.alerts("ended")]
        stored = (item for item in self._stored("incident#").values() if "ended" in item)
        self._require({json.loads(i["alert"]["S"])["id"] for i in stored} <= set(ended), "lost a follow-up")
        reminders = len(self.alerts("reminder"))
        # Two guards can end one incident at the same moment: see "Where they end" in docs/reliability.md.
        summarized = [int(found[1]) for mail in mails if (found := re.match(r"(\d+) more alert", mail))]
        told = len(self.cloud.published) - len(summarized) + sum(summarized)
        once = told == 2 * (len(recorded) + reminders) + len(ended)
        self._require(once or struck or not sent, "sent an alert twice with no fault to excuse it")
        self._require(self.at_end_of_outage in (None, self._progress()), "let an SNS outage hold up its work")

    def _cleared(self, alert):
        """A crash just after the record brings a new verdict, by when AWS can have shown a real destroy,
        or a move can be complete.

        Or the run has gone on, and one alert under another id covers it all.
        """
        others = (other for other in self.alerts() if other["id"] != alert["id"])
        if not alert["versions"]["restored"] and any(_covers(other, alert) for other in others):
            return True
        doubted = (d for d in alert["departed"] if d["status"] == "alive" or d.get("why") == "throttled")
        names = {departed["id"] for departed in doubted}
        untracked = self.cloud.roles - {name for _, name in self._tracked()}
        return not alert["versions"]["restored"] and names and not names & untracked

    def at_the_end(self, uses_table, log, struck, longest_chain):
        self._require(longest_chain <= LONGEST_CHAIN, "made a chain that Lambda could take for a loop")
        # The guard goes on after one, so only its log shows it.
        raised = re.findall(r'"(?:exception_name":"|cause":"the outbox: )(\w+)', log)
        self._require(set(raised) <= set(INJECTED), "met an error of its own making")
        self._check_delivery(struck)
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
        # Without the lock, Terraform can write its own digest late, over the guard's.
        if (
            uses_table
            and not self._head_by.startswith("terraform")
            and self._digest_by != "terraform -lock=false"
        ):
            digest = self.cloud.tables[LOCK_TABLE].get((DIGEST_ITEM,), {}).get("Digest", {}).get("S")
            # Terraform accepts a state with none, and deletes it with a workspace.
            deleted = digest is None and self._digest_by.startswith("terraform")
            self._require(deleted or digest == (head and md5(head.data)), "left a wrong digest")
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
