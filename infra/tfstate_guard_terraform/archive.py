"""One zip for every function and both processors, whose contents depend on nothing but this version."""

import io
import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import get_args

from tfstate_guard_deploy import eventbridge_switch
from tfstate_guard_deploy.bundle import SOURCE, gather
from tfstate_guard_deploy.options import Architecture
from tfstate_guard_terraform import setup_function
from tfstate_guard_terraform.service_models import with_needed_models

SETUP_MODULE = "tfstate_guard_setup"
_UNIX, _READABLE_FILE = 3, 0o100644 << 16


def function_zip() -> bytes:
    """It has no bytecode, which differs from one Python to the next."""
    files = own = own_files()
    for architecture in get_args(Architecture):
        files = files | _files(architecture)  # They differ in one library, with the processor in its name.
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in sorted(with_needed_models(files, own.values()).items()):
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = _UNIX, _READABLE_FILE
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def own_files() -> dict[str, bytes]:
    """This project's code in the zip."""
    runtime = {path.relative_to(SOURCE.parent).as_posix(): path for path in SOURCE.rglob("[!.]*.py")}
    setup = {
        f"{SETUP_MODULE}.py": Path(setup_function.__file__),
        f"{eventbridge_switch.__name__.replace('.', '/')}.py": Path(eventbridge_switch.__file__),
    }
    return {name: path.read_bytes() for name, path in (runtime | setup).items()}


def same_contents(one: bytes, other: bytes) -> bool:
    """Another zlib packs the same files into other bytes."""

    def unpacked(packed: bytes) -> dict[str, tuple[int, bytes]]:
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            return {each.filename: (each.external_attr, archive.read(each)) for each in archive.infolist()}

    try:
        return unpacked(one) == unpacked(other)
    except (zipfile.BadZipFile, zlib.error, EOFError):
        return False


def _files(architecture: Architecture) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory(prefix="tfstate-guard-bundle-") as folder:
        gather(Path(folder), architecture)
        found = {path.relative_to(folder): path for path in Path(folder).rglob("*") if path.is_file()}
        return {name.as_posix(): path.read_bytes() for name, path in found.items() if _is_portable(name)}


def _is_portable(name: Path) -> bool:
    """What an installer adds depends on its version."""
    from_the_wheel = ("METADATA", "LICENSE", "NOTICE")
    return not name.parts[0].endswith(".dist-info") or name.parts[1].upper().startswith(from_the_wheel)
