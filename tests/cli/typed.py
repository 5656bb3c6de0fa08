"""Typing commands, and standing between the CLI and AWS."""

import io
import json
import zipfile

import botocore.client
import msgspec
from typer.testing import CliRunner

from tests.support.world import SECRET, aws_error
from tfstate_guard.settings import parameter_name
from tfstate_guard_cli.main import app


def cli(*words, typing="y\n"):
    answer = CliRunner().invoke(app, list(words), input=typing, catch_exceptions=False)
    assert SECRET not in answer.output
    return answer


def data(*words, code=0):
    answer = cli(*words, "--json")
    assert answer.exit_code == code, answer.output
    return json.loads(answer.stdout)


def refusal(*words):
    answer = cli(*words)
    assert (answer.exit_code, answer.stdout, answer.stderr.count("\n")) == (2, "", 1), answer.output
    return answer.stderr


def remove_guard(world):
    world.aws("ssm").delete_parameter(Name=parameter_name(world.bucket))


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
