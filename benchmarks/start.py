"""How long the programs take to start, against a bare Python."""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.bench import verdict

ROUNDS = 31
MOST_ADDED, MOST_FOR_HELP = 4, 1 / 3
PROGRAMS = Path(sys.executable).parent
# The same overview, by way of all the commands.
LOADING = "from tfstate_guard_cli.main import app; app(['--help'])"


def cpu_seconds(command: list[str], path: str) -> float:
    def spent() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = spent()
    subprocess.run(command, env=os.environ | {"PATH": path}, check=True, stdout=subprocess.DEVNULL)
    return spent() - before


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        # Terraform's own time would only add noise.
        Path(folder, "terraform").symlink_to("/bin/true")
        commands = [
            [sys.executable, "-c", "pass"],
            [f"{folder}/terraform", "version"],
            [f"{PROGRAMS}/tfstate-guard-terraform", "version"],
            [f"{PROGRAMS}/tfstate-guard", "--help"],
            [sys.executable, "-c", LOADING],
        ]
        rounds = [[cpu_seconds(command, folder) for command in commands] for _ in range(ROUNDS)]
    bare, direct, passed_on, overview, loading = (min(times) for times in zip(*rounds, strict=True))
    added, share = (passed_on - direct) / bare, overview / loading
    print(f"Passing a command on adds {(passed_on - direct) * 1000:.0f} ms, {added:.1f} times a bare Python.")
    status = verdict(added <= MOST_ADDED, f"at most {MOST_ADDED} times")
    print(f"--help takes {overview * 1000:.0f} ms against {loading * 1000:.0f} ms, {share:.2f} of that.")
    return status | verdict(share <= MOST_FOR_HELP, "at most a third")


if __name__ == "__main__":
    sys.exit(main())
