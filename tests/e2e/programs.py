"""The programs that `make tools` installs, and how to run one."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
TOOLS, SERVERS = ROOT / ".tools", ROOT / ".servers"


def run(*command, cwd, env=None, status=0):
    """Return all that the program printed, and fail with it unless the exit status is as expected."""
    done = subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env=os.environ | (env or {}),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )
    assert done.returncode == status, f"{command} exited with {done.returncode}:\n{done.stdout}"
    return done.stdout


def cdk_environment(home, path):
    """Leaves the CDK CLI nowhere to go but moto. `path` is searched first for programs."""
    return {
        "AWS_ENDPOINT_URL": os.environ["AWS_ENDPOINT_URL"].replace("127.0.0.1", "localhost"),
        "CDK_S3_FORCE_PATH_STYLE": "1",
        "CDK_DISABLE_VERSION_CHECK": "1",
        "CDK_HOME": str(home),
        "PATH": f"{path}{os.pathsep}{os.environ['PATH']}",
    }


def cdk(*arguments, cwd, home, path=TOOLS / "bin"):
    """The real CDK CLI."""
    environment = cdk_environment(home, path)
    return run(TOOLS / "bin/cdk", *arguments, "--no-notices", "--no-color", cwd=cwd, env=environment)
