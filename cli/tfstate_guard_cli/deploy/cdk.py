"""Running the CDK CLI, in a folder of its own."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

import typer

from tfstate_guard.errors import UserError
from tfstate_guard.text import printable
from tfstate_guard_cli.common.progress import Meter
from tfstate_guard_deploy.options import Options

CDK_CLI = "aws-cdk@2.1149.0"
_OTHER_WAY = "Or deploy with Terraform: tfstate-guard module DIR"
_QUIET = {
    "CDK_DISABLE_CLI_TELEMETRY": "true",
    "CDK_DISABLE_VERSION_CHECK": "1",
    "JSII_SILENCE_WARNING_UNTESTED_NODE_VERSION": "1",
}


class Cdk:
    def __init__(self) -> None:
        """Refuses if a part is missing."""
        if not find_spec("aws_cdk"):
            raise UserError(
                f"Deploying needs CDK. Install tfstate-guard again with its [cdk] extra. {_OTHER_WAY}"
            )
        cdk, npx = shutil.which("cdk"), shutil.which("npx")
        if not (shutil.which("node") and (program := cdk or npx)):
            raise UserError(
                f"Deploying needs Node (https://nodejs.org), with npx or cdk on the PATH. {_OTHER_WAY}"
            )
        self._command = [str(Path(program).absolute()), *([] if cdk else ["--yes", CDK_CLI])]

    def bootstrap(self, account: str, region: str) -> None:
        self._run({}, region, "bootstrap", f"aws://{account}/{region}")

    def deploy(self, options: Options, region: str) -> None:
        join = subprocess.list2cmdline if os.name == "nt" else shlex.join
        project = {
            "app": join([str(Path(sys.executable).absolute()), "-m", "tfstate_guard_cdk"]),
            "context": {name: value for name, value in options.plain().items() if value is not None},
        }
        self._run(project, region, "deploy", "--require-approval", "never", "--progress", "events")

    def _run(self, project: Mapping[str, object], region: str, verb: str, *arguments: str) -> None:
        """CDK's own output is shown line by line as progress, and in full only if it fails.

        A construct's warnings stay on the screen.
        """
        printed = []
        with tempfile.TemporaryDirectory(prefix="tfstate-guard-") as folder, Meter(f"cdk {verb}") as meter:
            Path(folder, "cdk.json").write_text(json.dumps(project), encoding="utf-8")
            with subprocess.Popen(
                [*self._command, verb, *arguments, "--no-notices", "--no-color", "--no-version-reporting"],
                cwd=folder,
                env=os.environ | _QUIET | {"AWS_REGION": region, "AWS_DEFAULT_REGION": region},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
            ) as process:
                for line in filter(None, map(str.rstrip, process.stdout or ())):
                    printed.append(printable(line))
                    meter.say(f"cdk {verb}: {line}")
        if process.returncode:
            typer.echo("\n".join(printed), err=True)
            raise UserError(f"cdk {verb} failed, for the reason above. Fix that, and run this command again.")
        for warning in (line for line in printed if line.startswith(("WARNING ", "[Warning at "))):
            typer.echo(warning, err=True)
