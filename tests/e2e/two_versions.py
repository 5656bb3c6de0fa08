"""Two installed versions on one bucket, reached only through the command, the handler and AWS."""

import hashlib
import json
import re
import sys
import uuid
from contextlib import suppress
from pathlib import Path

from tests.e2e.installed import UV, git_url
from tests.e2e.programs import ROOT, run
from tests.support.world import state, thing

# uv installs no bytecode, and compiling boto3 anew would take most of each command's time.
_CACHING = {"PYTHONDONTWRITEBYTECODE": ""}


def install_commit(folder, commit):
    """Returns the folder of the new environment's programs. It needs a clone that isn't shallow."""
    programs, pins = folder / "environment/bin", folder / "pins.txt"
    pins.write_text(run("git", "show", f"{commit}:requirements-dev.txt", cwd=ROOT))
    run(*UV, "venv", "--python", sys.executable, programs.parent, cwd=folder)
    pinned = ("--python", programs / "python", "--constraints", pins)
    run(*UV, "pip", "install", *pinned, f"tfstate-guard[sandbox] @ {git_url(ROOT)}@{commit}", cwd=folder)
    return programs


class Team:
    """One test's part of the bucket. Its name keeps its keys, roles and alerts apart from the others'."""

    def __init__(self, aws, sandbox, folder):
        self.aws, self.sandbox, self.folder, self.name = aws, sandbox, folder, uuid.uuid4().hex[:8]
        self.bucket = sandbox.settings.bucket
        self.address = f"s3://{self.bucket}/{self.name}/"

    def command(self, programs, *words):
        """Its JSON, without the plan that it shows first on stderr."""
        printed = run(programs / "tfstate-guard", *words, "--json", cwd=self.folder, env=_CACHING)
        return json.loads(printed[re.search(r"^\{", printed, re.MULTILINE).start() :])

    def serve(self, programs, *, sweep=False, may_fail=False):
        """Runs that version's guard until no event waits. Returns its alerts, in order of key."""
        stored = self.aws("ssm").get_parameter(Name=f"/tfstate-guard/{self.bucket}")["Parameter"]["Value"]
        script = programs / "python", "-P", Path(__file__).with_name("serve_queue.py"), *["sweep"] * sweep
        log = run(*script, cwd=self.folder, env=_CACHING | {"TFSTATE_GUARD_SETTINGS": stored})
        assert may_fail or log.splitlines()[-1] == "0", log
        sqs, url, alerts = self.aws("sqs"), self.sandbox.alerts_queue_url, []
        while messages := sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10).get("Messages"):
            for message in messages:
                alerts.append(json.loads(message["Body"]))
                sqs.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])
        alerts = [alert for alert in alerts if alert.get("event") != "ended"]
        return sorted((a for a in alerts if a["key"].startswith(self.name)), key=lambda alert: alert["key"])

    def repeat_event(self, key):
        """SQS can deliver an event twice."""
        detail = {"bucket": {"name": self.bucket}, "object": {"key": key}}
        body = json.dumps({"detail-type": "Object Created", "detail": detail})
        self.aws("sqs").send_message(QueueUrl=self.sandbox.settings.events_queue_url, MessageBody=body)

    def drop_delayed_events(self):
        """A hold's check comes due after a minute, and nothing reads the queue then."""
        sqs = self.aws("sqs")
        with suppress(sqs.exceptions.PurgeQueueInProgress):  # Purged within the minute, so none is due.
            sqs.purge_queue(QueueUrl=self.sandbox.settings.events_queue_url)

    def versions(self):
        page = self.aws("s3").list_object_versions(Bucket=self.bucket, Prefix=self.name)
        return {each["VersionId"] for each in page["Versions"] + page.get("DeleteMarkers", [])}


class Project:
    """A state that starts with the living roles `a` and `b`, written as Terraform writes it."""

    def __init__(self, team, name, lock="file"):
        self.key, self.address = f"{team.name}/{name}", team.address + name
        self._s3, self._dynamodb, self._table = team.aws("s3"), team.aws("dynamodb"), team.sandbox.lock_table
        self._bucket, self._lock, self.roles = team.bucket, lock, {}
        for each in "ab":
            role = f"{team.name}-{name}-{each}"
            arn = team.aws("iam").create_role(RoleName=role, AssumeRolePolicyDocument="{}")["Role"]["Arn"]
            self.roles[each] = {"id": role, "name": role, "arn": arn}
        self.run("ab", serial=5)

    def run(self, roles, serial=None, operation="OperationTypeApply"):
        """Fails on a taken lock."""
        things = [thing("aws_iam_role", each, self.roles[each]) for each in roles]
        data = state(things, serial or self._head()["serial"] + 1, lineage=self.key)
        info = json.dumps({"ID": str(uuid.uuid4()), "Operation": operation, "Who": "ci@runner"})
        if self._lock == "file":
            self._s3.put_object(**self._object(".tflock"), Body=info, IfNoneMatch="*")
        else:
            free = "attribute_not_exists(LockID)"
            item = self._item() | {"Info": {"S": info}}
            self._dynamodb.put_item(TableName=self._table, Item=item, ConditionExpression=free)
        self._s3.put_object(**self._object(), Body=data, ContentType="application/json")
        if self._lock == "file":
            self._s3.delete_object(**self._object(".tflock"))
        else:
            digest = self._item("-md5") | {"Digest": {"S": hashlib.md5(data).hexdigest()}}
            self._dynamodb.put_item(TableName=self._table, Item=digest)
            self._dynamodb.delete_item(TableName=self._table, Key=self._item())

    def delete(self):
        self._s3.delete_object(**self._object())

    def tracks(self):
        return "".join(sorted(resource["name"] for resource in self._head()["resources"]))

    def locked(self):
        with suppress(self._s3.exceptions.NoSuchKey):
            return bool(self._s3.get_object(**self._object(".tflock"))["Body"].read())
        return "Item" in self._dynamodb.get_item(TableName=self._table, Key=self._item())

    def plan_to_forget(self, role):
        """As `terraform show -json` prints it."""
        resources = {
            each: {"address": f"aws_iam_role.{each}", "type": "aws_iam_role", "values": values}
            for each, values in self.roles.items()
        }
        change = {"actions": ["forget"], "before": self.roles[role], "after": None}
        return {
            "format_version": "1.2",
            "prior_state": {"values": {"root_module": {"resources": list(resources.values())}}},
            "resource_changes": [resources[role] | {"change": change}],
        }

    def _head(self):
        return json.load(self._s3.get_object(**self._object())["Body"])

    def _object(self, suffix=""):
        return {"Bucket": self._bucket, "Key": self.key + suffix}

    def _item(self, suffix=""):
        return {"LockID": {"S": f"{self._bucket}/{self.key}{suffix}"}}
