"""A bucket with the Terraform module applied to it, and what moto needs for that without Docker."""

import json
import platform
import tempfile
from pathlib import Path
from types import SimpleNamespace

from moto.awslambda.models import LambdaBackend, LambdaFunction
from moto.events.models import Rule
from moto.sqs.models import sqs_backends

from tests.e2e.function import Function
from tests.e2e.guard import Guard, Inbox
from tests.e2e.programs import run
from tests.terraform.configuration import Configuration
from tfstate_guard_cli.sandbox.cloud import ACCOUNT, REGION
from tfstate_guard_deploy.options import read_options


def run_functions_without_docker(aws, monkeypatch):
    create_mapping, send = LambdaBackend.create_event_source_mapping, Rule.send_to_targets

    def create_idle(backend, spec):
        """moto's mapping would swallow the messages. `Function.serving` polls in its place."""
        mapping = create_mapping(backend, spec)
        queue = sqs_backends[ACCOUNT][REGION].get_queue(spec["EventSourceArn"].rpartition(":")[2])
        queue.lambda_event_source_mappings.clear()
        return mapping

    def send_unless_scheduled(rule, *event, **options):
        """moto takes a schedule for a rule that matches all."""
        return None if rule.scheduled_expression else send(rule, *event, **options)

    def invoke(function, body, _request_headers, response_headers):
        with (
            tempfile.TemporaryDirectory() as folder,
            Function(aws, function.function_name, Path(folder)).started() as deployed,
        ):
            try:
                return json.dumps(deployed.invoke(json.loads(body))).encode()
            except RuntimeError as error:
                response_headers["x-amz-function-error"] = "Unhandled"
                return json.dumps({"errorMessage": str(error)}).encode()

    monkeypatch.setattr(LambdaBackend, "create_event_source_mapping", create_idle)
    monkeypatch.setattr(Rule, "send_to_targets", send_unless_scheduled)
    monkeypatch.setattr(LambdaFunction, "invoke", invoke)


class ModuleGuard(Guard):
    def write_module(self, programs, program):
        """With an installed package, which then serves `cli` too, and no other program."""
        self.command, self.root = programs / "tfstate-guard", Configuration(self.folder / "root", program)
        run(self.command, "module", "guard", cwd=self.root.folder, env={"PATH": "", "PYTHONPATH": ""})

    def call(self, **variables):
        """Its module block, for this machine's processor."""
        here = read_options({"bucket": self.bucket, "architecture": platform.machine()}).architecture
        return {"source": "./guard", "bucket": self.bucket, "architecture": here} | variables

    def attach(self):
        """Also after a change, when Lambda starts the function anew."""
        outputs = json.loads(self.root.run("output", "-json", "guard"))
        self.stack = SimpleNamespace(outputs={n.title().replace("_", ""): v for n, v in outputs.items()})
        self._alerts = Inbox(self._aws, self.bucket.replace(".", "-"))
        self._aws("sns").subscribe(
            TopicArn=outputs["json_topic_arn"], Protocol="sqs", Endpoint=self._alerts.arn
        )
        self.function = Function(self._aws, outputs["function_name"], self.folder)
