"""Real terraform or tofu, with the real AWS provider, on a copy of network.tf."""

import os
import shutil
from pathlib import Path

from tests.e2e.programs import TOOLS, run


class Project:
    def __init__(self, folder, program, bucket, **backend):
        self.folder, self.program = folder, TOOLS / "bin" / program
        self.key = f"{folder.name}/terraform.tfstate"
        self.address = f"s3://{bucket}/{self.key}"
        shutil.copy(Path(__file__).with_name("network.tf"), folder)
        # With only a mirror listed, no registry is asked.
        (folder / "cli.tfrc").write_text(
            f'provider_installation {{\n  filesystem_mirror {{ path = "{TOOLS / "plugins"}" }}\n}}\n'
        )
        backend |= {"bucket": bucket, "key": self.key}
        self.run("init", *(f"-backend-config={name}={value}" for name, value in backend.items()))

    def run(self, *arguments, account=None, status=0):
        return run(self.program, *arguments, cwd=self.folder, env=self.environment(account), status=status)

    def environment(self, account=None):
        return {
            "TF_CLI_CONFIG_FILE": str(self.folder / "cli.tfrc"),
            "TF_CLI_ARGS": "-no-color",
            "TF_INPUT": "0",
            "TF_VAR_name": self.folder.name,
            # The provider puts an account's id in front of some host names. This way none is looked up.
            "HTTP_PROXY": os.environ["AWS_ENDPOINT_URL"],
        } | ({"TF_VAR_account": account} if account else {})

    def plans_no_changes(self, account=None):
        return "No changes." in self.run("plan", "-detailed-exitcode", account=account)
