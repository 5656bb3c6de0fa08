"""The Lambda's code and its pinned dependencies, gathered without Docker."""

import atexit
import functools
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import tfstate_guard
from tfstate_guard_deploy.options import Architecture

PYTHON_VERSION = "3.13"
SOURCE = Path(tfstate_guard.__file__).parent
_PINS = Path(__file__).with_name("lambda-requirements.txt")
_PLATFORMS = {"arm64": "aarch64-manylinux_2_28", "x86_64": "x86_64-manylinux_2_28"}
# Absolute, because uv runs in another folder.
_PYTHON = str(Path(sys.executable).absolute())
_UV = (_PYTHON, "-m", "uv")


class BundlingError(RuntimeError):
    """Says which step failed, in the failed program's words."""


class Bundle(NamedTuple):
    folder: Path
    compiled: bool


@functools.cache
def bundle(architecture: Architecture) -> Bundle:
    """Build a folder that lasts as long as the process. The same inputs give the same bytes."""
    folder = Path(tempfile.mkdtemp(prefix="tfstate-guard-bundle-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    gather(folder, architecture)
    compiled = _compile(folder)
    # The zip keeps modes, and Lambda runs as another user: a strict umask would hide the code from it.
    for path in folder.rglob("*"):
        path.chmod(0o755 if path.is_dir() else 0o644)
    return Bundle(folder, compiled)


def gather(folder: Path, architecture: Architecture) -> None:
    _run(
        "install the Lambda's dependencies",
        folder,
        *(*_UV, "pip", "install", "--quiet", "--target", "."),
        *("--requirements", str(_PINS), "--require-hashes"),
        *("--python", _PYTHON, "--python-version", PYTHON_VERSION),
        *("--python-platform", _PLATFORMS[architecture], "--only-binary", ":all:", "--link-mode", "copy"),
    )
    # Scripts name this machine's Python, and the records hold the scripts' hashes.
    for path in [*folder.glob("bin/*"), *folder.glob("*.dist-info/RECORD"), *folder.glob(".lock")]:
        path.unlink()
    shutil.copytree(SOURCE, folder / SOURCE.name, ignore=shutil.ignore_patterns("__pycache__", ".*"))


def _compile(folder: Path) -> bool:
    """Lambda can't keep bytecode, so it compiles at every cold start unless the bundle brings it."""
    find = [*_UV, "python", "find", "--no-project", "--no-python-downloads", f"cpython@{PYTHON_VERSION}"]
    found = subprocess.run(find, cwd=folder, capture_output=True, text=True, check=False)
    if found.returncode:
        return False
    # CDK's zip resets file times, which would void ordinary .pyc files.
    _run(
        "compile the Lambda's code",
        folder,
        *(found.stdout.strip(), "-I", "-m", "compileall", "-q", "--invalidation-mode", "unchecked-hash"),
        *("-d", "/var/task", "."),
    )
    return True


def _run(purpose: str, folder: Path, *command: str) -> None:
    plain = os.environ | {"UV_COMPILE_BYTECODE": "0"}  # It would be for the wrong Python.
    done = subprocess.run(command, cwd=folder, env=plain, capture_output=True, text=True, check=False)
    if done.returncode:
        raise BundlingError(f"Could not {purpose}:\n{(done.stdout + done.stderr).strip()}")
