"""The bundle's start, against importing boto3 and making the same clients. Needs Lambda's Python on PATH."""

import os
import platform
import shutil
import subprocess
import sys

import msgspec

from benchmarks.bench import guarded_bucket, verdict
from tfstate_guard.settings import SETTINGS_VARIABLE
from tfstate_guard_deploy.bundle import PYTHON_VERSION, bundle

ROUNDS = 41
TARGET_RATIO = 1.3
BASELINE = "import boto3; session = boto3.Session(); session.client('s3'); session.client('dynamodb')"
# All that comes before an ordinary write's first call.
GUARD = f"import os, tfstate_guard.handler as h; h._wire(os.environ['{SETTINGS_VARIABLE}']).prober"


def main() -> int:
    python = shutil.which(f"python{PYTHON_VERSION}") or sys.exit(f"python{PYTHON_VERSION} is not on PATH.")
    folder = bundle("arm64" if platform.machine() in ("aarch64", "arm64") else "x86_64").folder
    with guarded_bucket() as (_, settings):
        environment = os.environ | {SETTINGS_VARIABLE: msgspec.json.encode(settings).decode()}

        def cpu_seconds(code: str) -> float:
            timed = (
                f"import sys, time; sys.path.insert(0, {str(folder)!r}); {code}; print(time.process_time())"
            )
            return float(subprocess.check_output([python, "-I", "-S", "-B", "-c", timed], env=environment))

        rounds = [(cpu_seconds(GUARD), cpu_seconds(BASELINE)) for _ in range(ROUNDS)]
    ours, theirs = (min(times) for times in zip(*rounds, strict=True))
    print(f"Cold start: {ours * 1000:.0f} ms against {theirs * 1000:.0f} ms, {ours / theirs:.2f} times.")
    return verdict(ours / theirs <= TARGET_RATIO, f"at most {TARGET_RATIO} times")


if __name__ == "__main__":
    sys.exit(main())
