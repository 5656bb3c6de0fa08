"""The package, installed as its users install it, far from the checkout."""

import os
import shutil
import sys

from tests.e2e.programs import ROOT, run

UV = (sys.executable, "-m", "uv", "--quiet")
FIRST_RELEASE = "711e1caa81b72c800d1645c6a33914f9f3bbb9c8"
SECOND_RELEASE = "e919d1ed87763bd92dfe20a0b94c2e08a0b145bf"


def wheel(repository):
    run(*UV, "build", "--wheel", "--python", sys.executable, "--out-dir", "../dist", cwd=repository)
    (built,) = repository.parent.glob("dist/*.whl")
    return built.as_uri()


def git_url(repository):
    return f"git+{repository.as_uri()}"


def install(folder, source, extras=""):
    """Returns the folder of the new environment's programs."""
    repository, programs = _copy_checkout(folder / "repository"), folder / "environment/bin"
    run(*UV, "venv", "--python", sys.executable, programs.parent, cwd=folder)
    add(programs, f"tfstate-guard[{extras}] @ {source(repository)}")
    shutil.rmtree(repository)
    return programs


def add(programs, requirement):
    pinned = ("--python", programs / "python", "--constraints", ROOT / "requirements-dev.txt")
    run(*UV, "pip", "install", *pinned, requirement, cwd=programs)


def _copy_checkout(copy):
    """The working tree as a repository of its own, since the checkout may be shallow or have changes."""
    names = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0")
    for name in (name for name in names if (ROOT / name).is_file()):
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy / name)
    git = ("git", "-c", "user.name=Test", "-c", "user.email=test@example.com")
    for arguments in (["init"], ["add", "."], ["commit", "--message", "Copy"]):
        run(*git, *arguments, cwd=copy, env={"GIT_CONFIG_GLOBAL": os.devnull})
    return copy
