"""Real terraform or tofu under the real command. The guard runs in this process, on a clock that can jump."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.e2e.programs import SERVERS, TOOLS
from tests.support.world import SECRET, leaks

PROGRAMS = Path(sys.executable).parent
PLUGINS = TOOLS / "plugins", SERVERS / "plugins"
AWS = """
terraform {
  required_providers {
    aws = { source = "registry.terraform.io/hashicorp/aws" }
  }
}

variable "account" { default = null }

provider "aws" {
  skip_metadata_api_check = true
  dynamic "assume_role" {
    for_each = var.account == null ? [] : [var.account]
    content { role_arn = "arn:aws:iam::${assume_role.value}:role/deploy" }
  }
}
"""
ENCRYPTION = """
variable "passphrase" { sensitive = true }

terraform {
  encryption {
    key_provider "pbkdf2" "main" {
      passphrase = var.passphrase
      iterations = 200000
    }
    method "aes_gcm" "main" { keys = key_provider.pbkdf2.main }
    state { method = method.aes_gcm.main }
    plan { method = method.aes_gcm.main }
  }
}
"""


def gate(*after):
    """The apply waits there, for as long as the file `closed` exists."""
    return f"""
resource "terraform_data" "gate" {{
  depends_on = [{", ".join(after)}]
  provisioner "local-exec" {{ command = "touch reached; while [ -e closed ]; do sleep 0.05; done" }}
}}
"""


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def environment_in(folder):
    (folder / "tmp").mkdir(exist_ok=True)
    mirrors = (f'  filesystem_mirror {{ path = "{each}" }}\n' for each in PLUGINS if each.exists())
    (folder / "cli.tfrc").write_text(f"provider_installation {{\n{''.join(mirrors)}}}\n")
    return os.environ | {
        "PATH": os.pathsep.join([str(PROGRAMS), str(TOOLS / "bin"), os.environ["PATH"]]),
        "TF_CLI_CONFIG_FILE": str(folder / "cli.tfrc"),
        "TMPDIR": str(folder / "tmp"),
        # The provider puts an account's id in front of some host names. This way none is looked up.
        "HTTP_PROXY": os.environ["AWS_ENDPOINT_URL"],
    }


def execute(command, folder, environment, status=0, typing=""):
    options = {"cwd": folder, "env": environment, "text": True, "timeout": 300}
    done = subprocess.run([str(word) for word in command], input=typing, capture_output=True, **options)
    assert done.returncode == status, f"{command} exited with {done.returncode}:\n{done.stdout}{done.stderr}"
    return done


class Configuration:
    def __init__(self, world, folder, text, program, backend, environment=None):
        self.world, self.folder, self.program = world, folder, program
        file = "file" if backend.get("use_lockfile", True) else "none"
        self.key = world.key(locking="table" if "dynamodb_table" in backend else file)
        self.environment = environment_in(folder) | {"TF_CLI_ARGS": "-no-color"} | (environment or {})
        settings = {"bucket": world.bucket, "key": self.key.name, "use_path_style": True}
        settings |= {"skip_metadata_api_check": True, "use_lockfile": self.key.uses_file, **backend}
        (folder / "backend.tf.json").write_text(json.dumps({"terraform": {"backend": {"s3": settings}}}))
        self.write(text)
        self.plain("init")

    def write(self, text, name="main.tf"):
        (self.folder / name).write_text(text)

    def plain(self, *words, **options):
        return execute([self.program, *words], self.folder, self.environment, **options)

    def run(self, *words, flags=(), **options):
        done = execute(self._wrapped(words, flags), self.folder, self.environment, **options)
        assert not self.private_files()
        assert SECRET not in json.dumps(self.world.ledger())
        return done

    def fix(self, *flags, **options):
        done = execute(
            ["tfstate-guard", "fix", f"--program={self.program}", *flags],
            self.folder,
            self.environment,
            **options,
        )
        assert not self.private_files()
        tables = self.world.aws("dynamodb").list_tables()["TableNames"]
        stored = self.world.ledger() if self.world.settings.ledger_table in tables else []
        assert not leaks(done.stdout + done.stderr + json.dumps(stored))
        return done

    def follow(self, command, **options):
        """One of an alert's commands, as printed."""
        return execute(["sh", "-c", command], self.folder, self.environment, typing="y\n", **options)

    def plans_no_changes(self):
        return "No changes." in self.plain("plan", "-detailed-exitcode").stdout

    def private_files(self):
        return list((self.folder / "tmp").glob("tfstate-guard-*"))

    def start(self, *words):
        command, log = self._wrapped(words, ()), (self.folder / "output").open("w")
        with log:
            return subprocess.Popen(
                command,
                cwd=self.folder,
                env=self.environment,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _wrapped(self, words, flags):
        return ["tfstate-guard", "run", *flags, "--", self.program, *words]

    def output(self):
        return (self.folder / "output").read_text()

    @contextmanager
    def at_the_gate(self, *words):
        """The running command, once the journal has all before the gate. Its process group is then killed."""
        (self.folder / "closed").touch()
        with self.start(*words) as process:
            try:
                until(lambda: process.poll() is not None or "terraform_data.gate" in self.journalled())
                assert process.returncode is None, self.output()
                until((self.folder / "reached").exists)
                until(lambda: self.journal().locked_by)
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
        self.open_the_gate()

    def open_the_gate(self):
        (self.folder / "closed").unlink(missing_ok=True)

    def journal(self):
        journals = self.world.deployment.ledger.journals
        return next((journals.get(*each) for each in journals.watched()), None)

    def journalled(self):
        journal = self.journal()
        return {s.address: s for s in self.world.deployment.ledger.journals.steps(journal)} if journal else {}

    def force_unlock(self):
        (lock,) = self.key.locks().values()
        self.plain("force-unlock", "-force", lock["ID"])
