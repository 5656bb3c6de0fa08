"""The whole sandbox, started and stopped: moto, its own guard, and any that the Terraform module deploys."""

import json
import os
import queue
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import msgspec

from tfstate_guard.aws import Clients
from tfstate_guard.errors import UserError
from tfstate_guard.json_data import json_text
from tfstate_guard.settings import SETTINGS_VARIABLE, SWEEP_MINUTES, Mode, Settings
from tfstate_guard_cli.sandbox.cloud import ACCOUNT, REGION, isolate_environment, local_cloud
from tfstate_guard_cli.sandbox.deployed import Deployed, Schedule, invoking
from tfstate_guard_cli.sandbox.functions import Function, Instances, Output
from tfstate_guard_cli.sandbox.provision import Provisioned, provision
from tfstate_guard_cli.sandbox.triggers import WORKERS, Triggers
from tfstate_guard_deploy.resources import GUARD_FUNCTION, SWEEP_EVENT

LogRecord = dict[str, Any]


@dataclass(frozen=True)
class Sandbox:
    endpoint: str
    aws: Clients
    deployment: Provisioned
    _output: Output

    def next_log(self, timeout: float) -> LogRecord | None:
        """The handler's next log record, if one comes in time. Raises if a worker has died."""
        try:
            line = self._output.get(timeout=timeout)
        except queue.Empty:
            return None
        if isinstance(line, UserError):
            raise line
        try:
            return msgspec.json.decode(line, type=LogRecord)
        except msgspec.DecodeError:  # A line of a traceback.
            return {"level": "ERROR", "message": line}


@contextmanager
def running_sandbox(port: int = 0, mode: Mode = "restore") -> Iterator[Sandbox]:
    """Takes over this process's AWS environment."""
    isolate_environment()
    output: Output = queue.SimpleQueue()
    with local_cloud(port) as endpoint, closing(Instances(output)) as instances, invoking(instances, output):
        os.environ["AWS_ENDPOINT_URL"] = endpoint
        aws = Clients()
        deployment = provision(aws, mode)
        own, ending = _own_guard(deployment.settings, instances), threading.Event()
        following = threading.Thread(target=Triggers(aws, instances, output).follow, args=(own, ending))
        following.start()
        try:
            yield Sandbox(endpoint, aws, deployment, output)
        finally:
            ending.set()
            following.join()


def _own_guard(settings: Settings, instances: Instances) -> Deployed:
    """Its workers are ready on return."""
    arn = f"arn:aws:lambda:{REGION}:{ACCOUNT}:function:tfstate-guard"
    variables = ((SETTINGS_VARIABLE, json_text(settings)),)
    guard = Function(arn, GUARD_FUNCTION.handler, variables)
    instances.warm(guard, WORKERS)
    sweep = Schedule(arn, SWEEP_MINUTES, json.dumps(SWEEP_EVENT))
    return Deployed({guard}, {settings.events_queue_url: guard}, {sweep: guard})
