"""`module`. A manifest says which of the folder's files are its own. It changes no other."""

import os
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path

import msgspec

from tfstate_guard.errors import UserError
from tfstate_guard.text import counted, some_of
from tfstate_guard_cli.common.progress import Meter
from tfstate_guard_cli.common.terminal import print_result
from tfstate_guard_deploy.bundle import BundlingError
from tfstate_guard_terraform.archive import same_contents
from tfstate_guard_terraform.files import module_files

MANIFEST = "tfstate-guard.json"


class Manifest(msgspec.Struct):
    version: str
    files: list[str]


def write_module(given: Path, *, as_json: bool) -> None:
    folder = Path(os.path.expanduser(given))  # noqa: PTH111 - Path's own raises for a user who is not there.
    if folder.is_file():
        raise UserError(f"{folder} is not a folder.")
    try:
        own = _own_files(folder)
        with Meter("Gathering the function's code"):
            files = module_files()
        written, removed = _update(folder, own, files)
    except BundlingError as error:
        raise UserError(" ".join(str(error).split())) from None
    except OSError as error:
        raise UserError(f"Can't write the module: {error}") from None
    result = {
        "path": str(folder),
        "version": version("tfstate-guard"),
        "written": written,
        "removed": removed,
    }
    print_result(result, *_in_words(folder, len(written + removed), is_new=not own), as_json=as_json)


def _own_files(folder: Path) -> set[str]:
    if not (path := folder / MANIFEST).exists():
        return set()
    try:
        names = msgspec.json.decode(path.read_bytes(), type=Manifest).files
    except msgspec.DecodeError:
        raise UserError(f"{path} is damaged. Restore it, or write the module into a new folder.") from None
    return {name for name in names if _lies_in(folder, name)}


def _lies_in(folder: Path, name: str) -> bool:
    """Through a link, it would write to a file that isn't its own."""
    path = folder.resolve() / name
    return path.is_relative_to(folder.resolve()) and path.resolve() == path


def _update(folder: Path, own: set[str], files: Mapping[str, bytes]) -> tuple[list[str], list[str]]:
    """Returns the files that it wrote, and those that it removed."""
    present = {name for name in {*files, *own} if os.path.lexists(folder / name)}
    differing = sorted(n for n in files if n not in present or not _holds(folder / n, files[n]))
    if foreign := sorted(n for n in differing if (n in present and n not in own) or not _lies_in(folder, n)):
        raise UserError(
            f"{folder} has files of its own that the module would replace: {some_of(foreign)}. "
            "Nothing was written. Give a new folder."
        )
    if not (own or present) and any(folder.glob("*.tf")):
        raise UserError(
            f"{folder} is a configuration. Give the module a folder of its own, such as modules/guard."
        )
    folder.mkdir(parents=True, exist_ok=True)
    _list(folder, {*own, *files})  # First, so that a run that is cut short can be repeated.
    for name in differing:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(files[name])
    for name in (outdated := sorted(present - set(files))):
        (folder / name).unlink()
    _list(folder, files)
    return differing, outdated


def _holds(path: Path, wanted: bytes) -> bool:
    found = path.read_bytes()
    return found == wanted or (path.suffix == ".zip" and same_contents(found, wanted))


def _list(folder: Path, names: Iterable[str]) -> None:
    text = msgspec.json.encode(Manifest(version("tfstate-guard"), sorted(names)))
    (draft := folder / f"{MANIFEST}.new").write_bytes(msgspec.json.format(text) + b"\n")
    draft.replace(folder / MANIFEST)


def _in_words(folder: Path, changed: int, *, is_new: bool) -> list[str]:
    if not changed:
        return [f"The module in {folder} is up to date."]
    if not is_new:
        return [f"Updated {counted(changed, 'file')} in {folder}. Run `terraform init`, and apply."]
    source = folder.as_posix()
    source = source if folder.is_absolute() or source.startswith("../") else f"./{source}"
    return [
        f"Wrote the module to {folder}. Call it with a provider of the bucket's account and region:",
        "",
        '  module "tfstate_guard" {',
        f'    source = "{source}"',
        '    bucket = "YOUR-STATE-BUCKET"',
        "  }",
        "",
        f"{folder / 'README.md'} has the other variables.",
    ]
