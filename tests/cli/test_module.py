"""`module`, and the folder that it writes. tests/terraform has what is in the files."""

import io
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from contextlib import suppress
from itertools import product
from pathlib import Path

import pytest
from botocore.exceptions import DataNotFoundError
from botocore.loaders import Loader

from tests.support.cli import data, refusal, run
from tfstate_guard.catalogue.known import CATALOGUE
from tfstate_guard_cli.deploy.module import MANIFEST
from tfstate_guard_terraform import files
from tfstate_guard_terraform.archive import same_contents
from tfstate_guard_terraform.definition import guard_locals

ELF_MACHINES = {"aarch64": 183, "x86_64": 62}


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first") / "modules/tfstate-guard"
    assert f'source = "{folder}"' in run("module", folder).stdout
    return folder


@pytest.fixture
def packed(first, monkeypatch):
    """Packing the zip again would take seconds."""
    monkeypatch.setattr(files, "function_zip", (first / "function.zip").read_bytes)


@pytest.fixture
def folder(first, packed, tmp_path):
    return shutil.copytree(first, tmp_path / "guard")


def contents(folder):
    return {path.relative_to(folder): hash(path.read_bytes()) for path in folder.rglob("*") if path.is_file()}


def test_another_process_writes_the_same_bytes_with_no_program_and_no_cdk(first, tmp_path):
    """Nor does it find Python 3.13, if that is not the one that runs the tests."""
    script = "import sys; sys.modules['aws_cdk'] = None; from tfstate_guard_cli.main import app; app()"
    other = {"PATH": "", "TZ": "Asia/Tokyo", "PYTHONHASHSEED": "1", "UV_COMPILE_BYTECODE": "1"}
    command = [sys.executable, "-c", script, "module", "other name"]
    subprocess.run(
        command, cwd=tmp_path, env=os.environ | other, umask=0o077, check=True, capture_output=True
    )
    assert contents(tmp_path / "other name") == contents(first)


def test_the_zip_runs_on_either_processor_and_is_small_enough_to_commit(first):
    assert (first / "function.zip").stat().st_size < 6_000_000
    with zipfile.ZipFile(first / "function.zip") as archive:
        names = archive.namelist()
        machines = {n: int.from_bytes(archive.read(n)[18:20], "little") for n in names if n.endswith(".so")}
        assert {entry.external_attr >> 16 & 0o777 for entry in archive.infolist()} == {0o644}
    assert machines == {f"msgspec/_core.cpython-313-{cpu}-linux-gnu.so": n for cpu, n in ELF_MACHINES.items()}
    assert {"tfstate_guard/handler.py", "tfstate_guard_setup.py"} <= set(names)


def test_the_zip_has_the_whole_model_of_each_service_that_a_function_may_call(first, tmp_path):
    """What the roles allow is a list apart from the one that the zip is cut by."""
    with zipfile.ZipFile(first / "function.zip") as archive:
        archive.extractall(
            tmp_path, [name for name in archive.namelist() if name.startswith("botocore/data/")]
        )
    shipped = Loader([str(tmp_path / "botocore/data")], include_default_search_paths=False)
    whole = Loader()
    probed = {lookup.service for kind in CATALOGUE.values() for lookup in kind.calls}
    policies = guard_locals()
    roles = str([policies[name] for name in ("guard_policies", "chat_policies", "setup_policy")])
    allowed = set(re.findall(r"'([a-z0-9-]+):[A-Z]\w+'[],]", roles))
    assert {"dynamodb", "secretsmanager", "ssm", "sts"} <= allowed

    def plain(loader, service, kind):
        with suppress(DataNotFoundError):
            text = json.dumps(loader.load_service_model(service, kind))
            return re.sub(r'"documentation": "[^"\\]*(?:\\.[^"\\]*)*"', "", text)

    for service, kind in product(probed | allowed, ("service-2", "paginators-1", "endpoint-rule-set-1")):
        same = plain(shipped, service, kind) == plain(whole, service, kind)  # Too long for pytest's diff.
        assert same, (service, kind)
    assert "sagemaker-edge" not in shipped.list_available_services("service-2")


def test_a_zip_that_another_zlib_packed_is_left_and_a_changed_one_is_not(folder):
    path, packed = folder / "function.zip", io.BytesIO()
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(packed, "w") as other:
        for entry in archive.infolist():
            other.writestr(entry, archive.read(entry), zipfile.ZIP_STORED)
    wanted, same = path.read_bytes(), packed.getvalue()
    with zipfile.ZipFile(packed, "a") as other:
        other.writestr("more.py", "")
    assert [same_contents(each, wanted) for each in (packed.getvalue(), wanted[:-99], b"")] == [False] * 3
    path.write_bytes(same)
    assert data("module", folder)["written"] == []


def test_an_upgrade_replaces_and_removes_its_own_files_and_no_other(first, folder):
    outside = folder.parent / "outside.tf"
    theirs = [folder / "names_override.tf", folder / "modules/function/notes.txt", outside]
    for path in (*theirs, folder / "dropped.tf", folder / "main.tf"):
        path.write_text("# earlier")
    (folder / "outputs.tf").unlink()
    listed = [
        *json.loads((folder / MANIFEST).read_text())["files"],
        "dropped.tf",
        "../outside.tf",
        str(outside),
    ]
    (folder / MANIFEST).write_text(json.dumps({"version": "0.0.1", "files": listed}))

    result = data("module", folder)

    assert (result["written"], result["removed"]) == (["main.tf", "outputs.tf"], ["dropped.tf"])
    for path in theirs:
        assert path.read_text() == "# earlier"
        path.unlink()
    assert contents(folder) == contents(first)


def test_a_folder_whose_files_it_would_replace_is_refused_whole(packed, tmp_path):
    (tmp_path / "main.tf").write_text("# mine")
    before = contents(tmp_path)
    assert "would replace: main.tf. Nothing was written" in refusal("module", tmp_path)
    assert contents(tmp_path) == before


def test_it_joins_no_configuration(packed, tmp_path, monkeypatch):
    (tmp_path / "backend.tf").write_text("# mine")
    monkeypatch.chdir(tmp_path)
    assert "is a configuration" in refusal("module", "")
    assert list(tmp_path.iterdir()) == [tmp_path / "backend.tf"]


@pytest.mark.parametrize("name", ["main.tf", "modules"])
def test_it_writes_through_no_link(folder, name):
    (folder / "mine").mkdir()
    (folder / "mine/main.tf").write_text("# mine")
    (folder / name).rename(folder.parent / "moved")
    (folder / name).symlink_to(folder / ("mine/main.tf" if name == "main.tf" else "mine"))

    assert "Nothing was written" in refusal("module", folder)
    assert contents(folder / "mine") == {Path("main.tf"): hash(b"# mine")}


def test_its_own_files_are_known_without_the_manifest_too(first, folder):
    (folder / MANIFEST).unlink()
    assert "up to date" in run("module", folder).stdout
    assert contents(folder) == contents(first)


def test_what_goes_wrong_is_said_in_one_line(tmp_path, monkeypatch):
    (tmp_path / MANIFEST).write_text("<<<<<<< HEAD")
    assert "is damaged" in refusal("module", tmp_path)
    assert "is not a folder" in refusal("module", tmp_path / MANIFEST)
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "empty"))
    assert "Could not install the Lambda's dependencies" in refusal("module", tmp_path / "new")
    assert not (tmp_path / "new").exists()
