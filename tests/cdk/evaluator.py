"""A real policy evaluator between every new client and moto. What it refuses, the caller is denied."""

import json
import os
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from botocore import handlers

from tests.cdk.needs import Need, needs, through_dynamodb, through_s3
from tests.support.world import aws_error
from tfstate_guard_cli.sandbox.cloud import ACCOUNT, REGION

MODULES = Path(__file__).parents[2] / ".venv/evaluator/node_modules"

# The evaluator drops every key of an encryption context. So policies and requests alike give it as a tag.
_STAND_IN = "kms:EncryptionContext:", "aws:PrincipalTag/"


class Role(NamedTuple):
    arn: str
    statements: list


def document(statements):
    return {"Version": "2012-10-17", "Statement": statements}


@contextmanager
def evaluator():
    """Yields a function from a simulation to its result."""
    assert MODULES.exists(), "Run `make tools` or `make test` first."
    command, pipe = ["node", Path(__file__).with_suffix(".js")], subprocess.PIPE
    known, turn, env = {}, threading.Lock(), os.environ | {"NODE_PATH": str(MODULES)}
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=env) as node:

        def evaluate(simulation):
            with turn:
                if (line := json.dumps(simulation).replace(*_STAND_IN)) not in known:
                    print(line, file=node.stdin, flush=True)
                    known[line] = node.stdout.readline().strip()
            assert known[line] in ("Allowed", "ExplicitlyDenied", "ImplicitlyDenied"), known[line]
            return known[line]

        yield evaluate


class Iam:
    def __init__(self, evaluate, *, tls):
        self._evaluate, self.tls = evaluate, tls
        self.bucket_policy, self.key_policies, self.table_keys = [], {}, {}
        self.role, self.denied, self._asked = None, [], 0

    @contextmanager
    def enforced(self):
        hooks = [
            ("provide-client-params", self._note),
            ("before-call", self._ask),
            ("after-call", self._read),
        ]
        handlers.BUILTIN_HANDLERS.extend(hooks)
        try:
            yield
        finally:
            for hook in hooks:
                handlers.BUILTIN_HANDLERS.remove(hook)

    @contextmanager
    def acting_as(self, role):
        before, asked, self.role = self.role, self._asked, role
        try:
            yield
            assert self._asked > asked, "No call was watched."
        finally:
            self.role = before

    @property
    def _acting(self):
        """moto's own clients, in its threads, are left alone."""
        return self.role and "process_request" not in threading.current_thread().name

    def _note(self, params, context, **_):
        context["given"] = dict(params)

    def _ask(self, model, params, context, **_):
        service, given = model.service_model.service_name, context["given"]
        if not self._acting or model.name == "GetCallerIdentity":  # IAM can't deny that.
            return
        sent = {f"s3:{name.lower()}": value for name, value in params["headers"].items()}
        for need in _needs(service, model.name, given):
            self.require(model.name, need, sent if need.action.startswith("s3:") else {})
        tables = {given.get("TableName"), *given.get("RequestItems", ())} if service == "dynamodb" else set()
        for table in sorted(tables & self.table_keys.keys()):
            self.require(model.name, through_dynamodb(self.table_keys[table], table))

    def _read(self, model, parsed, context, **_):
        if self._acting and model.name == "GetObject" and (key := parsed.get("SSEKMSKeyId")):
            given = context["given"]
            name = None if parsed.get("BucketKeyEnabled") else given["Key"]
            self.require(model.name, through_s3("kms:Decrypt", key, given["Bucket"], name))

    def require(self, operation, need, headers=()):
        self._asked += 1
        if not self.allows(self.role, need, headers):
            self.denied.append((need.action, need.resource))
            raise aws_error("AccessDenied", operation, f"not authorized to perform: {need.action}")

    def allows(self, role, need, headers=()):
        context = {"aws:PrincipalArn": role.arn, "aws:SecureTransport": json.dumps(self.tls), **dict(headers)}
        context |= dict(need.context)
        on_bucket = need.resource.startswith("arn:aws:s3:::")
        guarding = self.bucket_policy if on_bucket else self.key_policies.get(need.resource)
        if need.action.startswith("kms:") and not guarding:  # A key's default policy leaves it to IAM.
            root = {"AWS": f"arn:aws:iam::{ACCOUNT}:root"}
            guarding = [{"Effect": "Allow", "Principal": root, "Action": "kms:*", "Resource": "*"}]
        simulation = {
            "request": {
                "principal": role.arn,
                "action": need.action,
                "resource": {"resource": need.resource, "accountId": ACCOUNT},
                "contextVariables": context,
            },
            "identityPolicies": [{"name": "own", "policy": document(role.statements)}],
            "serviceControlPolicies": [],
            "resourceControlPolicies": [],
        }
        resource_policy = {"resourcePolicy": document(guarding)} if guarding else {}
        return self._evaluate(simulation | resource_policy) == "Allowed"


def queue_arn(url):
    return f"arn:aws:sqs:{REGION}:{ACCOUNT}:{url.rpartition('/')[2]}"


def _needs(service, operation, given):
    known = ("BatchGetItem", "Publish", "ListSubscriptionsByTopic", "GetSubscriptionAttributes")
    if service == "s3" or given.keys() & {"TableName", "TransactItems"} or operation in known:
        return needs(service, operation, given)
    resource = queue_arn(given["QueueUrl"]) if "QueueUrl" in given else given.get("SecretId", "*")
    resource = given.get("ResourceArn", resource) if service == "dynamodb" else resource
    if operation == "GetParameter":
        resource = f"arn:aws:ssm:{REGION}:{ACCOUNT}:parameter{given['Name']}"
    if operation == "GetRole":
        resource = f"arn:aws:iam::{ACCOUNT}:role/{given['RoleName']}"
    return [Need(f"{service}:{operation.removesuffix('Batch')}", resource)]
