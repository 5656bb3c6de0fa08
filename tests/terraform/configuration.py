"""Real terraform or tofu on a root module that calls the guard's, with the real AWS provider and moto."""

import json
import os

from tests.e2e.programs import TOOLS, run
from tfstate_guard_terraform.files import text_files

PROVIDER = {"skip_metadata_api_check": True, "s3_use_path_style": True}


def write_texts(folder):
    """The module without the function's code, which a plan only hashes."""
    for name, text in (text_files() | {"function.zip": ""}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


class Configuration:
    def __init__(self, folder, program="terraform"):
        self.folder, self._program = folder, TOOLS / "bin" / program
        assert self._program.exists(), "Run `make tools` first."
        # With only a mirror listed, no registry is asked. Each program looks under its own registry's name.
        mirror = folder / ".mirror"
        mirror.mkdir(parents=True)
        installed = TOOLS / "plugins/registry.terraform.io/hashicorp/aws"
        for host in ("registry.terraform.io", "registry.opentofu.org"):
            for build in installed.glob("*/*/*"):
                link = mirror / host / "hashicorp/aws" / build.relative_to(installed)
                link.parent.mkdir(parents=True)
                link.symlink_to(build.resolve())
        (folder / "cli.tfrc").write_text(
            f'provider_installation {{\n  filesystem_mirror {{ path = "{mirror}" }}\n}}\n'
        )

    def write(self, **blocks):
        (self.folder / "root.tf.json").write_text(json.dumps({"provider": {"aws": PROVIDER}} | blocks))

    def run(self, *arguments, status=0):
        environment = {
            "TF_CLI_CONFIG_FILE": str(self.folder / "cli.tfrc"),
            "TF_CLI_ARGS": "-no-color",
            "TF_INPUT": "0",
            # The provider puts an account's id in front of some host names. This way none is looked up.
            "HTTP_PROXY": os.environ["AWS_ENDPOINT_URL"],
            "PATH": "",  # The module may need no other program.
        }
        return run(self._program, *arguments, cwd=self.folder, env=environment, status=status)

    def says(self, *arguments, status=0):
        """In one line, since messages are wrapped."""
        return " ".join(self.run(*arguments, status=status).split())

    def plan(self):
        """Each resource's change, by address."""
        events = self.run("plan", "-out=plan", "-json").splitlines()
        self.warnings = [e["diagnostic"]["summary"] for e in map(json.loads, events) if "diagnostic" in e]
        shown = json.loads(self.run("show", "-json", "plan"))
        return {each["address"]: each for each in shown["resource_changes"] if each["mode"] == "managed"}
