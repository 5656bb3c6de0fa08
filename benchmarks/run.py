"""`tfstate-guard run -- terraform apply` against a plain plan and apply, of 40 AWS objects in the sandbox."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

from benchmarks.bench import verdict
from tfstate_guard.ledger import Ledger
from tfstate_guard.ledger.journals import CREATED
from tfstate_guard.table import Table
from tfstate_guard_cli.sandbox.running import running_sandbox

TARGET, ROUNDS, OBJECTS, MOST_LAG_SECONDS = 1.25, 3, 40, 2
TOOLS = Path(__file__).parents[1] / ".tools"
STACK = """
variable "name" {}

provider "aws" { skip_metadata_api_check = true }

resource "aws_vpc" "main" { cidr_block = "10.0.0.0/16" }

resource "aws_subnet" "private" {
  count      = 9
  vpc_id     = aws_vpc.main.id
  cidr_block = cidrsubnet(aws_vpc.main.cidr_block, 8, count.index)
}

resource "aws_security_group" "app" {
  count  = 10
  vpc_id = aws_vpc.main.id
}

resource "aws_iam_role" "app" {
  count = 10
  name  = "${var.name}-${count.index}"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { AWS = "123456789012" } }]
  })
}

resource "aws_cloudwatch_log_group" "app" {
  count = 10
  name  = "${var.name}-${count.index}"
}

output "vpc" { value = aws_vpc.main.id }
"""
WAYS = {
    "plain": [["terraform", "plan", "-out=tfplan"], ["terraform", "apply", "tfplan"]],
    "guarded": [["tfstate-guard", "run", "--strict", "--", "terraform", "apply", "-auto-approve"]],
}


def main() -> int:
    if not (TOOLS / "plugins").exists():
        sys.exit("Run `make tools` first.")
    seconds: dict[str, list[float]] = {way: [] for way in WAYS}
    with running_sandbox() as box, tempfile.TemporaryDirectory() as top:
        settings = box.deployment.settings
        for number in range(ROUNDS):
            for way in sorted(WAYS, reverse=bool(number % 2)):
                seconds[way].append(Stack(Path(top, f"{way}-{number}"), settings.bucket).timed(WAYS[way]))
        lag = Stack(Path(top, "lag"), settings.bucket).lag(
            Ledger(Table(box.aws("dynamodb"), settings.ledger_table))
        )
    plain, guarded = (statistics.median(seconds[way]) for way in WAYS)
    print(f"Medians of {ROUNDS}: plain {plain:.1f} s, guarded {guarded:.1f} s, {guarded / plain:.2f} times.")
    print(f"In one more, the slowest create took {lag:.1f} s to reach the ledger.")
    met = guarded / plain <= TARGET and lag <= MOST_LAG_SECONDS
    return verdict(met, f"at most {TARGET} times, and {MOST_LAG_SECONDS} s")


class Stack:
    def __init__(self, folder: Path, bucket: str, text: str = STACK) -> None:
        self._folder = folder
        folder.mkdir()
        flags = dict.fromkeys(["use_lockfile", "use_path_style", "skip_metadata_api_check"], True)
        backend = {"s3": {"bucket": bucket, "key": folder.name, **flags}}
        (folder / "backend.tf.json").write_text(json.dumps({"terraform": {"backend": backend}}))
        (folder / "main.tf").write_text(text)
        mirror = f'provider_installation {{\n  filesystem_mirror {{ path = "{TOOLS / "plugins"}" }}\n}}\n'
        (folder / "cli.tfrc").write_text(mirror)
        self._environment = os.environ | {
            "PATH": os.pathsep.join(
                [str(Path(sys.executable).parent), str(TOOLS / "bin"), os.environ["PATH"]]
            ),
            "TF_CLI_CONFIG_FILE": str(folder / "cli.tfrc"),
            "TF_VAR_name": folder.name,
            "CHECKPOINT_DISABLE": "1",
            "HTTP_PROXY": os.environ["AWS_ENDPOINT_URL"],  # So that the provider looks up no host name.
        }
        self.run(["terraform", "init"])

    def run(self, command: list[str]) -> bytes:
        return subprocess.check_output(command, cwd=self._folder, env=self._environment)

    def timed(self, commands: list[list[str]]) -> float:
        began = time.perf_counter()
        printed = [self.run(command) for command in commands]
        if f"{OBJECTS} added".encode() not in printed[-1]:
            sys.exit("The apply did not create them all.")
        return time.perf_counter() - began

    def lag(self, ledger: Ledger) -> float:
        """From Terraform's own time for a create, to the first look at the ledger that finds its id."""
        with ThreadPoolExecutor() as pool:
            applying, seen = pool.submit(self.run, [*WAYS["guarded"][0], "-json"]), dict[str, float]()
            journal, last_look = None, False
            while not last_look:
                last_look = applying.done()
                time.sleep(0.1)
                watched = (ledger.journals.get(*each) for each in ledger.journals.watched(self._folder.name))
                journal = journal or next(watched, None)
                for step in ledger.journals.steps(journal) if journal else ():
                    if step.event == CREATED and step.id:
                        seen.setdefault(step.address, time.time())
        messages = (json.loads(line) for line in applying.result().splitlines())
        return max(
            seen[each["hook"]["resource"]["addr"]] - datetime.fromisoformat(each["@timestamp"]).timestamp()
            for each in messages
            if each["type"] == "apply_complete"
        )


if __name__ == "__main__":
    sys.exit(main())
