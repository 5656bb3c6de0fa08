"""The functions that the Terraform module has put into moto, which could run them only in Docker.

The sandbox's port takes anyone's requests, so it runs no code that was uploaded to it. It runs this
package's handlers, with the guard's own variables and no others.
"""

import io
import json
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple
from unittest import mock

from moto.awslambda.models import LambdaFunction, lambda_backends
from moto.events.models import events_backends
from moto.sqs.models import sqs_backends

from tfstate_guard.settings import SETTINGS_VARIABLE
from tfstate_guard_cli.sandbox.functions import Function, Instances, Output
from tfstate_guard_deploy.resources import GUARD_FUNCTION, chat_function
from tfstate_guard_terraform import setup_function
from tfstate_guard_terraform.archive import SETUP_MODULE, own_files

# By the handler as deployed: the one to run, and its variable.
_RUNNABLE = {
    GUARD_FUNCTION.handler: (GUARD_FUNCTION.handler, SETTINGS_VARIABLE),
    f"{SETUP_MODULE}.handler": (f"{setup_function.__name__}.handler", setup_function.SETUP_VARIABLE),
}
_OTHER_CODE = "This function has another version's code. The sandbox runs the installed version in its place."


class Schedule(NamedTuple):
    function_arn: str  # A change of the function doesn't move its next run.
    minutes: int
    event: str


class Deployed(NamedTuple):
    functions: set[Function]
    feeds: dict[str, Function]  # The event source mappings, by their queue's URL.
    schedules: dict[Schedule, Function]


def deployed() -> Deployed:
    """In every account and region. Requests change moto meanwhile, hence the copies."""
    found = Deployed(set(), {}, {})
    for account, regions in list(lambda_backends.items()):
        for region, backend in list(regions.items()):
            listed = (each["latest"] for each in list(backend._lambdas._functions.values()))
            functions = {each.arn: each for each in map(_runnable, filter(None, listed)) if each}
            found.functions.update(functions.values())
            queues = {each.queue_arn: each for each in list(sqs_backends[account][region].queues.values())}
            for mapping in backend.list_event_source_mappings("", ""):
                function, queue = functions.get(mapping.function_arn), queues.get(mapping.event_source_arn)
                if function and queue and mapping.enabled:
                    found.feeds[f"https://sqs.{region}.amazonaws.com/{account}/{queue.name}"] = function
            for rule in list(events_backends[account][region].event_buses["default"].rules.values()):
                rate = re.fullmatch(r"rate\((\d+) minutes?\)", rule.scheduled_expression or "")
                for target in list(rule.targets):
                    if rate and rule.state == "ENABLED" and (function := functions.get(target["Arn"])):
                        schedule = Schedule(function.arn, int(rate[1]), target.get("Input", "{}"))
                        found.schedules[schedule] = function
    return found


def _runnable(function: LambdaFunction) -> Function | None:
    if function.handler not in _RUNNABLE:
        return None
    handler, variable = _RUNNABLE[function.handler]
    region = ((name, function.region) for name in ("AWS_REGION", "AWS_DEFAULT_REGION"))
    return Function(
        function.function_arn, handler, (*region, (variable, function.environment_vars.get(variable, "")))
    )


@contextmanager
def invoking(instances: Instances, output: Output) -> Iterator[None]:
    """Has moto's Invoke run them. Other functions stay moto's business."""
    in_docker = LambdaFunction.invoke

    def warn(function: LambdaFunction, message: str) -> None:
        output.put(json.dumps({"level": "WARNING", "key": function.function_name, "message": message}))

    def invoke(self: LambdaFunction, body: str, request_headers: Any, response_headers: Any) -> str | bytes:
        if self.handler == chat_function("").handler:
            warn(self, "It would post to a chat now. The sandbox sends nothing out.")
            return b"null"
        if not (function := _runnable(self)):
            return in_docker(self, body, request_headers, response_headers)
        if not _is_this_version(self.code_bytes):
            warn(self, _OTHER_CODE)
        answer = instances.invoke(function, json.loads(body or "{}"))
        if "error" in answer:
            response_headers["x-amz-function-error"] = "Unhandled"
        return json.dumps(answer.get("error") or answer["result"]).encode()

    with mock.patch.object(LambdaFunction, "invoke", invoke):
        yield


def _is_this_version(code: bytes) -> bool:
    with suppress(zipfile.BadZipFile, KeyError), zipfile.ZipFile(io.BytesIO(code)) as archive:
        return all(archive.read(name) == content for name, content in own_files().items())
    return False
