"""A bucket with the Terraform module applied to it, and what moto needs for that without Docker."""

import json
import tempfile
from pathlib import Path
from types import SimpleNamespace

from moto.awslambda.models import LambdaFunction

from tests.e2e.function import Function
from tests.e2e.guard import Guard, Inbox
from tests.e2e.programs import run
from tests.terraform.configuration import Configuration


def run_functions_without_docker(aws, monkeypatch):
    """Unlike the sandbox, from the deployed zip, on the Python of its runtime."""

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

    monkeypatch.setattr(LambdaFunction, "invoke", invoke)


class ModuleGuard(Guard):
    def write_module(self, programs, program):
        """With an installed package, which then serves `cli` too, and no other program."""
        self.root = Configuration(self.folder / "root", program)
        self.rewrite_module(programs)

    def rewrite_module(self, programs):
        self.command = programs / "tfstate-guard"
        run(self.command, "module", "guard", cwd=self.root.folder, env={"PATH": "", "PYTHONPATH": ""})

    def call(self, **variables):
        """Its module block."""
        return {"source": "./guard", "bucket": self.bucket} | variables

    def attach(self):
        """Also after a change, when Lambda starts the function anew."""
        outputs = json.loads(self.root.run("output", "-json", "guard"))
        self.stack = SimpleNamespace(outputs={n.title().replace("_", ""): v for n, v in outputs.items()})
        self._alerts = Inbox(self._aws, self.bucket.replace(".", "-"))
        self._aws("sns").subscribe(
            TopicArn=outputs["json_topic_arn"], Protocol="sqs", Endpoint=self._alerts.arn
        )
        self.function = Function(self._aws, outputs["function_name"], self.folder)
