"""The app, run as the CDK CLI runs it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


def synthesize(folder, context, **environment):
    environment |= {"CDK_OUTDIR": str(folder), "CDK_CONTEXT_JSON": json.dumps(context)}
    command = [sys.executable, "-m", "tfstate_guard_cdk"]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, cwd=folder)


def test_a_misspelt_setting_ends_the_synth_with_one_line(tmp_path):
    done = synthesize(tmp_path, {"bucket": "state", "lock_table": "locks"})
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1] == "error: Unknown setting 'lock_table'. Did you mean 'lock_tables'?"
    assert "Traceback" not in done.stderr
    assert not list(tmp_path.glob("*.template.json"))


@pytest.mark.parametrize(
    ("words", "start"),
    [
        (["-m", "tfstate_guard_cdk"], "error: "),
        ([Path(__file__).parents[2] / "infra/app.py"], "error: "),
        (["-c", "import tfstate_guard_cdk"], "Traceback"),
    ],
)
def test_a_missing_extra_is_named_and_ends_only_our_own_app(tmp_path, words, start):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['aws_cdk'] = None")
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run([sys.executable, *words], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr[: len(start)]) == (1, start)
    assert done.stderr.endswith(". Install tfstate-guard again with its [cdk] extra.\n")
    assert (done.stderr.count("\n") == 1) == (start == "error: ")


def test_a_failed_install_ends_the_synth_with_its_cause(tmp_path):
    done = synthesize(tmp_path, {"bucket": "state"}, UV_OFFLINE="1", UV_CACHE_DIR=str(tmp_path / "empty"))
    assert done.returncode == 1
    assert "error: Could not install the Lambda's dependencies" in done.stderr
    assert "cache" in done.stderr
    assert "Traceback" not in done.stderr
    assert not list(tmp_path.glob("*.template.json"))


@pytest.mark.release
@pytest.mark.skipif(sys.version_info[:2] == (3, 13), reason="This Python can compile the bundle.")
def test_a_bundle_that_cannot_be_compiled_is_built_with_a_warning(tmp_path):
    programs = tmp_path / "bin"
    programs.mkdir()
    node = subprocess.check_output([shutil.which("node"), "-p", "process.execPath"], text=True)
    (programs / "node").symlink_to(node.strip())
    done = synthesize(tmp_path, {"bucket": "state"}, PATH=str(programs), UV_PYTHON_INSTALL_DIR=str(programs))
    assert done.returncode == 0, done.stderr
    assert "uv python install 3.13" in (tmp_path / "tfstate-guard-state.metadata.json").read_text()
    assert list(tmp_path.glob("asset.*/tfstate_guard/handler.py"))
