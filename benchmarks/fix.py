"""`tfstate-guard fix` against a plain plan, of 200 AWS objects in the sandbox, half of them lost."""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.bench import verdict
from benchmarks.run import STACK, TOOLS, Stack
from tfstate_guard_cli.sandbox.running import running_sandbox

TARGET, ROUNDS, OBJECTS = 3, 3, 200
LARGE = STACK.replace("count      = 9", "count      = 49").replace("= 10\n", "= 50\n")
LOST = ("aws_iam_role", "aws_security_group")


def main() -> int:
    if not (TOOLS / "plugins").exists():
        sys.exit("Run `make tools` first.")
    plans, fixes = list[float](), list[float]()
    with running_sandbox() as box, tempfile.TemporaryDirectory() as top:
        s3, where = box.aws("s3"), {"Bucket": box.deployment.settings.bucket, "Key": "large"}
        stack = Stack(Path(top, where["Key"]), where["Bucket"], LARGE)
        _timed(stack, "terraform apply -auto-approve", f"{OBJECTS} added")
        for _ in range(ROUNDS):
            plans.append(_timed(stack, "terraform plan", "No changes"))
            state = json.load(s3.get_object(Bucket=where["Bucket"], Key=where["Key"])["Body"])
            state |= {
                "serial": state["serial"] + 1,
                "resources": [r for r in state["resources"] if r["type"] not in LOST],
            }
            s3.put_object(
                Bucket=where["Bucket"],
                Key=where["Key"],
                Body=json.dumps(state).encode(),
                ContentType="application/json",
            )
            fixes.append(_timed(stack, "tfstate-guard fix --yes", "Fixed s3://", "The plan is clean."))
    plan, fix = statistics.median(plans), statistics.median(fixes)
    print(f"Medians of {ROUNDS}: plan {plan:.1f} s, fix {fix:.1f} s, {fix / plan:.2f} times.")
    return verdict(fix / plan <= TARGET, f"at most {TARGET} times")


def _timed(stack: Stack, command: str, *expected: str) -> float:
    began = time.perf_counter()
    printed = stack.run(command.split()).decode()
    if not all(words in printed for words in expected):
        sys.exit(f"`{command}` did not do its work:\n{printed[-1000:]}")
    return time.perf_counter() - began


if __name__ == "__main__":
    sys.exit(main())
