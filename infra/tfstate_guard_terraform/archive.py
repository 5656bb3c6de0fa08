"""One zip for every function and both processors, whose bytes depend on nothing but this version."""

import io
import tempfile
import zipfile
from pathlib import Path
from typing import get_args

from tfstate_guard_deploy.bundle import gather
from tfstate_guard_deploy.options import Architecture
from tfstate_guard_terraform import setup_function

SETUP_MODULE = "tfstate_guard_setup"
_UNIX, _READABLE_FILE = 3, 0o100644 << 16


def function_zip() -> bytes:
    """It has no bytecode and no compression, which differ from one Python and one zlib to the next."""
    files = {f"{SETUP_MODULE}.py": Path(setup_function.__file__).read_bytes()}
    for architecture in get_args(Architecture):
        files |= _files(architecture)  # A native library has its processor in its name.
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name in sorted(files):
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = _UNIX, _READABLE_FILE
            archive.writestr(entry, files[name])
    return packed.getvalue()


def _files(architecture: Architecture) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory(prefix="tfstate-guard-bundle-") as folder:
        gather(Path(folder), architecture)
        found = {path.relative_to(folder): path for path in Path(folder).rglob("*") if path.is_file()}
        return {name.as_posix(): path.read_bytes() for name, path in found.items() if _is_portable(name)}


def _is_portable(name: Path) -> bool:
    """What an installer adds depends on its version."""
    from_the_wheel = ("METADATA", "LICENSE", "NOTICE")
    return not name.parts[0].endswith(".dist-info") or name.parts[1].upper().startswith(from_the_wheel)
