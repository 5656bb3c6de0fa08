"""The demo's end: real Terraform loses an object, and `fix` brings it back to a clean plan."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from tfstate_guard_cli.sandbox.instructions import backend_block

# The provider is built in, so nothing is downloaded.
_RESOURCES = 'resource "terraform_data" "app" {}\nresource "terraform_data" "database" {}\n'
_GUARD = sys.executable, "-c", "from tfstate_guard_cli.entry import main; main()"


def play_finale(console: Console, endpoint: str) -> bool:
    """False if `fix` fails. A Terraform that can't use the sandbox is no fault of the guard's."""
    if not (terraform := shutil.which("terraform") or shutil.which("tofu")):
        console.print("\nWith terraform on the PATH, the demo ends by running `tfstate-guard fix`.")
        return True
    name = Path(terraform).stem
    console.print(f"\nLast, real {name} forgets an object by mistake, and `fix` puts it right", style="bold")
    environment = {key: value for key, value in os.environ.items() if not key.startswith("TF_")}

    def run(*command: str, shown: str | None = None) -> bool:
        done = subprocess.run(
            command,
            cwd=folder,
            env=environment | {"TF_CLI_ARGS": "-no-color", "CHECKPOINT_DISABLE": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        if shown or done.returncode:
            heading = Text(f"$ {shown or ' '.join([name, *command[1:]])}\n", "bold")
            console.print(
                Padding(heading + Text(done.stdout.strip(), "not bold"), (0, 0, 0, 3), expand=False)
            )
        return not done.returncode

    with tempfile.TemporaryDirectory(prefix="tfstate-guard-") as folder:
        Path(folder, "main.tf").write_text(backend_block(endpoint) + _RESOURCES, encoding="utf-8")
        if not (run(terraform, "init") and run(terraform, "apply", "-auto-approve")):
            console.print("That failed, so this part is left out. It needs version 1.10 or later.")
            return True
        forget = "state", "rm", "terraform_data.database"
        return run(terraform, *forget, shown=" ".join([name, *forget])) and run(
            *_GUARD, "fix", "--yes", f"--program={terraform}", shown="tfstate-guard fix --yes"
        )
