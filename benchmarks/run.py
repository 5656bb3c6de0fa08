"""`tfstate-guard run -- terraform apply` against a plain plan and apply, of 40 AWS objects in the sandbox."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.bench import verdict
from tfstate_guard_cli.sandbox.running import running_sandbox

TARGET, ROUNDS = 1.25, 3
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
        for number in range(ROUNDS):
            for way in sorted(WAYS, reverse=bool(number % 2)):
                folder = Path(top, f"{way}-{number}")
                seconds[way].append(_timed(folder, box.deployment.settings.bucket, WAYS[way]))
    plain, guarded = (statistics.median(seconds[way]) for way in WAYS)
    print(f"Medians of {ROUNDS}: plain {plain:.1f} s, guarded {guarded:.1f} s, {guarded / plain:.2f} times.")
    return verdict(guarded / plain <= TARGET, f"at most {TARGET} times")


def _timed(folder: Path, bucket: str, commands: list[list[str]]) -> float:
    folder.mkdir()
    flags = dict.fromkeys(["use_lockfile", "use_path_style", "skip_metadata_api_check"], True)
    backend = {"s3": {"bucket": bucket, "key": folder.name, **flags}}
    (folder / "backend.tf.json").write_text(json.dumps({"terraform": {"backend": backend}}))
    (folder / "main.tf").write_text(STACK)
    mirror = f'provider_installation {{\n  filesystem_mirror {{ path = "{TOOLS / "plugins"}" }}\n}}\n'
    (folder / "cli.tfrc").write_text(mirror)
    environment = os.environ | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), str(TOOLS / "bin"), os.environ["PATH"]]),
        "TF_CLI_CONFIG_FILE": str(folder / "cli.tfrc"),
        "TF_VAR_name": folder.name,
        "CHECKPOINT_DISABLE": "1",
        "HTTP_PROXY": os.environ["AWS_ENDPOINT_URL"],  # So that the provider looks up no host name.
    }

    def run(command: list[str]) -> bytes:
        return subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.PIPE).stdout

    run(["terraform", "init"])
    began = time.perf_counter()
    printed = [run(command) for command in commands]
    elapsed = time.perf_counter() - began
    if b"40 added" not in printed[-1]:
        sys.exit("The apply did not create the 40 objects.")
    return elapsed


if __name__ == "__main__":
    sys.exit(main())
