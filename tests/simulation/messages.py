"""No message is lost, and none comes twice unless its sender was kept from noting that it had sent it."""

import json
import re
from collections import defaultdict


def _identity(message):
    """A retry that finds more says so under the same id. That is no repeat."""
    wrote = message["action"] in ("restored", "repaired")
    return message["id"], message["event"], message["severity"], message["held"], wrote


def broken_by_delivery(promises, published, excuses):
    incidents, alerts, ended = promises.incidents(), promises.alerts(), promises.alerts("ended")
    recorded, mails = [alert for alert, _ in incidents], [each for each in published if each.topic == "text"]
    for alert in recorded:
        if alert["corrects"]:
            alert["action"] = "undone" if alert["versions"]["restored"] else "released"
        if alert["rule"] == "obstructed":
            alert["key"] = ""  # Every team gets it.
    if not all(alert in alerts and any(alert["id"] in mail.text for mail in mails) for alert in recorded):
        yield "lost an alert"
    if {alert["id"] for alert in alerts} - {alert["id"] for alert in recorded}:
        yield "sent what it didn't record"
    if {alert["id"] for alert, item in incidents if "ended" in item} - {each["id"] for each in ended}:
        yield "lost a follow-up"

    copies = defaultdict(list)
    for each in published:
        copies[each.text if each.topic == "text" else _identity(json.loads(each.text))].append(each)
    repeated = [earlier for same in copies.values() for earlier in same[:-1]]
    # An alert can also come once in full and once in a summary, or in two summaries.
    summaries = (re.match(r"(\d+) more alert", mail.text) for mail in mails if not mail.struck)
    told = sum(int(summary[1]) if summary else 1 for summary in summaries)
    due = {_identity(message) for message in (*alerts, *promises.alerts("reminder"))}
    if told > len(due) or not all(map(excuses.unnoted_message, repeated)):
        yield "sent a message twice with no fault to excuse it"
