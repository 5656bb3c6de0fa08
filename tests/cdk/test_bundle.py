import os
import re
from pathlib import Path

import pytest

from tfstate_guard_deploy import bundle as _bundle

ELF_AARCH64 = 183


@pytest.fixture(scope="module")
def folder():
    return _bundle.bundle("arm64").folder


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): (path.stat().st_mode, hash(path.read_bytes())) for path in files}


def test_native_code_is_for_lambdas_processor_and_python(folder):
    libraries = list(folder.rglob("*.so"))
    assert libraries
    for library in libraries:
        assert f"cpython-{_bundle.PYTHON_VERSION.replace('.', '')}" in library.name
        assert int.from_bytes(library.read_bytes()[18:20], "little") == ELF_AARCH64


def test_it_holds_the_runtime_and_none_of_the_tools(folder):
    assert (folder / "tfstate_guard/handler.py").is_file()
    assert [path.name for path in folder.glob("tfstate*")] == ["tfstate_guard"]


def test_it_is_the_same_from_another_folder_and_under_a_strict_umask(folder):
    """Or every deployment would change the function, and some would make it unreadable."""
    before = os.umask(0o077)
    try:
        again = _bundle.bundle.__wrapped__("arm64").folder
    finally:
        os.umask(before)
    assert contents(again) == contents(folder)


def test_the_tests_run_on_the_versions_that_ship():
    def pins(path):
        return set(re.findall(r"^[\w.-]+==\S+", path.read_text(), re.MULTILINE))

    shipped = pins(Path(_bundle.__file__).with_name("lambda-requirements.txt"))
    assert shipped
    assert shipped <= pins(Path(__file__).parents[2] / "requirements-dev.txt")
