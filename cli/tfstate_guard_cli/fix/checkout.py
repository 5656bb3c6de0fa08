"""The folder that `fix` is typed in: its backend, and how Terraform is run there."""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

from tfstate_guard.errors import UserError
from tfstate_guard_cli.common.backend import Backend, initialised_backend
from tfstate_guard_cli.common.program import Program, environment_for_steps, variables_among

_WRAPPERS = {"tfstate-guard-terraform": "terraform", "tfstate-guard-tofu": "tofu"}
# Terragrunt runs this in Terraform's place, so that a plan's folder, variables and credentials show.
_STAND_IN = """#!/bin/sh
[ "$1" = plan ] || exec {program} "$@"
exec {python} -I -c 'import json, os, sys
json.dump([os.getcwd(), dict(os.environ), sys.argv[2:]], open(sys.argv[1], "w"))' {record} "$@"
"""


def open_checkout(named: str | None, variables: list[str], private: Path) -> tuple[Program, Backend]:
    folder, environment = Path.cwd(), dict(os.environ)
    is_unit = any(folder.glob("terragrunt.hcl*"))
    path = _program_for(folder, named or (environment.get("TG_TF_PATH") if is_unit else None))
    words = list[str]()
    if is_unit:
        folder, environment, words = _as_terragrunt_plans(path, private)
    for name in ("TF_CLI_ARGS_plan", "TF_CLI_ARGS"):
        words[:0] = shlex.split(environment.get(name, ""))
    if not (backend := initialised_backend(folder, environment)):
        raise UserError(
            "This folder has no S3 backend. Go to the configuration's folder, and run `terraform init`."
        )
    return Program(
        path, folder, environment_for_steps(environment), variables_among(words) + variables
    ), backend


def _program_for(folder: Path, named: str | None) -> str:
    files = (file for pattern in ("*.tf", ".terraform.lock.hcl") for file in folder.glob(pattern))
    signs = re.compile(rb'"tofu init"|^\s*key_provider\s', re.MULTILINE)
    is_tofu = any(folder.glob("*.tofu")) or any(
        signs.search(file.read_bytes()) for file in files if file.is_file()
    )
    choices = (
        [_WRAPPERS.get(Path(named).name, named)] if named else ["tofu"] if is_tofu else ["terraform", "tofu"]
    )
    if not (path := next(filter(None, map(shutil.which, choices)), None)):
        raise UserError(f"There is no program {' or '.join(choices)} on the PATH. Name it with --program.")
    return str(Path(path).absolute())


def _as_terragrunt_plans(program: str, private: Path) -> tuple[Path, dict[str, str], list[str]]:
    if not (terragrunt := shutil.which("terragrunt")):
        raise UserError("This folder is a Terragrunt unit, and there is no terragrunt on the PATH.")
    stand_in, record = private / Path(program).name, private / "plan.json"
    paths = {"program": program, "python": sys.executable, "record": str(record)}
    stand_in.write_text(_STAND_IN.format_map({name: shlex.quote(path) for name, path in paths.items()}))
    stand_in.chmod(0o700)
    own = {"TG_TF_PATH": str(stand_in), "TG_NON_INTERACTIVE": "true"}
    if Program(terragrunt, Path(), os.environ | own).run("plan").returncode or not record.exists():
        raise UserError("Terragrunt could not prepare a plan here. `terragrunt plan` shows why.")
    folder, environment, words = json.loads(record.read_bytes())
    record.unlink()
    return Path(folder), environment, words
