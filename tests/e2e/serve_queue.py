"""Gives the guard's waiting events to the handler of whichever Python runs this, each event once.

With `sweep`, a sweep comes first. It prints the events that the handler failed, and last their number. It may
import nothing else of the package, since it also runs on the released version.
"""

import json
import os
import sys
from types import SimpleNamespace

import boto3
from botocore.handlers import BUILTIN_HANDLERS

from tfstate_guard.handler import handler

BATCH = 4  # Of a larger one the guard may put some back, which here would count as failed.
CONTEXT = SimpleNamespace(
    function_name="tfstate-guard",
    memory_limit_in_mb=2048,
    invoked_function_arn="arn:aws:lambda:us-east-1:123456789012:function:tfstate-guard",
    aws_request_id="request",
    get_remaining_time_in_millis=lambda: 180_000,
)


def record(message):
    return {
        "messageId": message["MessageId"],
        "receiptHandle": message["ReceiptHandle"],
        "body": message["Body"],
        "attributes": message["Attributes"],
        "messageAttributes": {},
        "eventSource": "aws:sqs",
    }


def main():
    put_off = set()
    note = "provide-client-params.sqs.ChangeMessageVisibility"
    BUILTIN_HANDLERS.append((note, lambda params, **_: put_off.add(params["ReceiptHandle"])))
    sqs, url = boto3.client("sqs"), json.loads(os.environ["TFSTATE_GUARD_SETTINGS"])["events_queue_url"]
    if "sweep" in sys.argv:
        handler({"task": "sweep"}, CONTEXT)
    failed, seen = set(), {}
    while messages := sqs.receive_message(
        QueueUrl=url, MaxNumberOfMessages=BATCH, MessageSystemAttributeNames=["All"]
    ).get("Messages"):
        if records := [record(message) for message in messages if message["MessageId"] not in failed]:
            response = handler({"Records": records}, CONTEXT)
            failed |= {item["itemIdentifier"] for item in response["batchItemFailures"]}
        for each in records:
            seen[each["messageId"]] = each
            if each["messageId"] not in failed:
                sqs.delete_message(QueueUrl=url, ReceiptHandle=each["receiptHandle"])
    # The guard rightly puts off a request for a summary while the last one is too recent.
    events = [
        each["body"]
        for each in map(seen.get, failed)
        if not (each["receiptHandle"] in put_off and json.loads(each["body"]).get("detail-type") == "Summary")
    ]
    print(*events, len(events), sep="\n")


if __name__ == "__main__":
    main()
