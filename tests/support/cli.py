"""Typing commands, and standing between the CLI and AWS."""

import io
import json
import re
import shlex
import zipfile
from collections import Counter
from contextlib import contextmanager

import botocore.client
import msgspec
from botocore import handlers
from typer.testing import CliRunner

from tests.support.world import aws_error, leaks
from tfstate_guard.settings import parameter_name
from tfstate_guard_cli.main import app

HOSTILE = "<img src=x onerror=alert(1)>\"'&[red]{0}"
YES = "y\n"


def cli(*words, typing=YES):
    """Whatever its exit status."""
    answer = CliRunner().invoke(app, [str(word) for word in words], input=typing, catch_exceptions=False)
    assert not leaks(answer.output)
    return answer


def run(*words, status=0, typing=None):
    """As a script runs it: nobody answers a question, and the exit status counts."""
    answer = cli(*words, typing=typing)
    assert answer.exit_code == status, answer.output
    return answer


def data(*words, status=0):
    return json.loads(run(*words, "--json", status=status, typing=YES).stdout)


def explicit(alert):
    """Its commands for someone with no checkout. tests/fix runs `fix`, which comes before them."""
    return [command for command in alert["next"] if command != "tfstate-guard fix"]


def offered(key, alert):
    """By `status`, and by `show`."""
    told = run("status", key.address), run("show", f"s3://{key.world.bucket}", alert["id"])
    return [re.findall(r"^ +(tfstate-guard (?!fix).*)$", each.stdout, re.MULTILINE) for each in told]


def restores(commands):
    return [shlex.split(command)[1:] for command in commands if command.startswith("tfstate-guard restore")]


def follow(alert, number=0, status=0):
    """One of the alert's commands, as printed. The first is the recommended one."""
    return run(*shlex.split(explicit(alert)[number])[1:], status=status, typing=YES)


def refusal(*words):
    answer = run(*words, status=2, typing=YES)
    assert (answer.stdout, answer.stderr.count("\n")) == ("", 1), answer.output
    [line] = answer.stderr.splitlines()
    return line


def remove_guard(world):
    """The ledger stays, as it does after `remove`."""
    world.aws("ssm").delete_parameter(Name=parameter_name(world.bucket))


def erase_guard(world):
    remove_guard(world)
    world.aws("dynamodb").delete_table(TableName=world.settings.ledger_table)


def redeploy(world, **changes):
    world.configure(**changes)
    stored = msgspec.json.encode(world.settings).decode()
    world.aws("ssm").put_parameter(
        Name=parameter_name(world.bucket), Type="String", Value=stored, Overwrite=True
    )


def intercept(monkeypatch, operation, action, *, when=lambda params: True, once=False):
    """Runs `action` before any client makes such a call. It may raise, or answer, in AWS's place."""
    call, done = botocore.client.BaseClient._make_api_call, []

    def intercepted(client, name, params):
        if name == operation and when(params) and not (once and done):
            done.append(name)
            if (answer := action()) is not None:
                return answer
        return call(client, name, params)

    monkeypatch.setattr(botocore.client.BaseClient, "_make_api_call", intercepted)


def deny(monkeypatch, operation, code="AccessDenied", **options):
    def refuse():
        raise aws_error(code, operation)

    intercept(monkeypatch, operation, refuse, **options)


@contextmanager
def watching(deny=lambda operation, params: False):
    """The calls of every session that is made meanwhile, which is those of a command."""
    calls = []

    def note(model, params, **_):
        calls.append((model.name, dict(params)))
        if deny(model.name, params):
            raise aws_error("AccessDenied", model.name)

    handler = ("provide-client-params", note)
    handlers.BUILTIN_HANDLERS.append(handler)
    try:
        yield calls
    finally:
        handlers.BUILTIN_HANDLERS.remove(handler)


def downloads(calls):
    """Of states, by key and version."""
    return Counter(
        (params["Key"], params.get("VersionId"))
        for operation, params in calls
        if operation == "GetObject" and not params["Key"].endswith(".tflock")
    )


def make_function(world, name):
    """It is never run, since moto would need Docker for that."""
    code = io.BytesIO()
    with zipfile.ZipFile(code, "w") as archive:
        archive.writestr("index.py", "")
    trust = {"Effect": "Allow", "Principal": {"Service": "lambda.amazonaws.com"}, "Action": "sts:AssumeRole"}
    role = world.aws("iam").create_role(RoleName=name, AssumeRolePolicyDocument=policy(trust))["Role"]["Arn"]
    return world.aws("lambda").create_function(
        FunctionName=name,
        Runtime="python3.12",
        Role=role,
        Handler="index.handler",
        Code={"ZipFile": code.getvalue()},
    )


def policy(*statements):
    return json.dumps({"Version": "2012-10-17", "Statement": statements})
