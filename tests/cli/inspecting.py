"""Running the commands that only read, and seeing what they ask of AWS."""

import json
from collections import Counter
from contextlib import contextmanager

from botocore import handlers
from typer.testing import CliRunner

from tests.support.world import SECRET, aws_error
from tfstate_guard.settings import parameter_name
from tfstate_guard_cli.main import app

HOSTILE = "<img src=x onerror=alert(1)>\"'&[red]{0}"


def run(*words, status=0):
    result = CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)
    assert result.exit_code == status, result.output
    assert SECRET not in result.output
    return result


def ask(*words):
    return json.loads(run(*words, "--json").stdout)


def refusal(*words):
    result = run(*words, status=2)
    assert result.stdout == ""
    [line] = result.stderr.splitlines()
    return line


def remove_guard(world):
    world.aws("ssm").delete_parameter(Name=parameter_name(world.bucket))
    world.aws("dynamodb").delete_table(TableName=world.settings.ledger_table)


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
