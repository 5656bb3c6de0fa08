"""Installing from a Git URL. test_operator.py installs the wheel."""

import json

import pytest

from tests.e2e.installed import git_url, install
from tests.e2e.programs import cdk, run

pytestmark = [pytest.mark.e2e, pytest.mark.release]


def test_an_installed_package_runs_the_demo_and_synthesizes_the_stack(tmp_path):
    programs, work = install(tmp_path, git_url, "cdk,sandbox"), tmp_path / "work"
    work.mkdir()

    assert "restored" in run(programs / "tfstate-guard", "demo", cwd=work)

    app = "python -m tfstate_guard_cdk"
    (work / "guard.toml").write_text('bucket = "acme-state"\n')
    cdk("synth", "--quiet", "--app", app, "-c", "config=guard.toml", cwd=work, home=tmp_path, path=programs)
    template = json.loads((work / "cdk.out/tfstate-guard-acme-state.template.json").read_text())
    assert "FunctionName" in template["Outputs"]
    (bundle,) = work.glob("cdk.out/asset.*")
    assert (bundle / "tfstate_guard/handler.py").is_file()
    assert list(bundle.glob("msgspec/*aarch64*.so"))
