"""300 keys wiped at once, and other states deleted meanwhile: this runtime against that of an earlier commit.

With a folder as its argument, it measures the runtime in there. A number after that is how many keys to wipe.
"""

import io
import json
import logging
import random
import subprocess
import sys
import tarfile
import tempfile
import warnings
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.bench import roles_state, verdict
from benchmarks.timed_cloud import CALL_SECONDS, CPU_SECONDS, EVENT_SECONDS, WORKERS, TimedCloud

EARLIER, ROOT = "e919d1e", Path(__file__).parents[1]
KEYS, ROLES, SWEEP_AT = 300, 10, 30
MOMENTS = (0, 1, 2, 4, 7, 10, 14, 18, 22, 26, 30, 35, 40, 45, 50)  # In seconds after the last wipe.
TARGET_SPEEDUP, TARGET_SLOWDOWN = 5, 3


class Trial:
    def __init__(self, cloud: TimedCloud, keys: int) -> None:
        self._cloud = cloud
        self._wiped = [f"wiped/{number}.tfstate" for number in range(keys)]
        self._lost_at, self._took = dict[str, float](), dict[str, float]()

    def run(self) -> dict[str, Any]:
        cloud, others = self._cloud, [f"other/{moment}.tfstate" for moment in MOMENTS]
        for key in (*self._wiped, *others, "usual.tfstate"):
            cloud.roles.update(roles := [f"{key.replace('/', '-')}-{n}" for n in range(ROLES)])
            cloud.start(partial(self._apply, key, roles_state(key, 1, roles)))
        settled = cloud.now + 60
        cloud.run_until(lambda: cloud.now > settled and not cloud.queue)
        cloud.skip(3600)
        self._lose("usual.tfstate", None)
        cloud.run_until(lambda: self._all_back() and not cloud.queue)

        began, cloud.most_receives = cloud.now, 0
        cloud.calls.clear()
        for number, key in enumerate(self._wiped):  # Within one second.
            cloud.start(partial(self._lose, key, roles_state(key, 2, [])), number / len(self._wiped))
        for key, moment in zip(others, MOMENTS, strict=True):
            cloud.start(partial(self._lose, key, None), 1.2 + moment)
        cloud.start(partial(cloud.invoke, {"task": "sweep"}), SWEEP_AT)
        cloud.run_until(lambda: self._all_back() and cloud.now > began + MOMENTS[-1] + 2 and not cloud.queue)
        return {
            "rate": len(self._wiped) / (max(self._lost_at[k] + self._took[k] for k in self._wiped) - began),
            "usual": self._took["usual.tfstate"],
            "others": [self._took[key] for key in others],
            "idle after": cloud.now - began,
            "calls": cloud.calls.total(),
            "receives": cloud.most_receives,
        }

    def _apply(self, key: str, data: bytes) -> None:
        cloud = self._cloud
        cloud.put_object(Key=f"{key}.tflock", Body=b'{"ID": "1", "Operation": "OperationTypeApply"}')
        cloud.sleep(0.1)
        cloud.put_object(Key=key, Body=data, ContentType="application/json")
        cloud.sleep(0.1)
        cloud.delete_object(Key=f"{key}.tflock")

    def _lose(self, key: str, data: bytes | None) -> None:
        self._lost_at[key] = self._cloud.now
        self._apply(key, data) if data else self._cloud.delete_object(Key=key)

    def _all_back(self) -> bool:
        cloud = self._cloud
        while cloud.restored:
            key, at = cloud.restored.pop()
            self._took[key] = at - self._lost_at[key]
        return len(self._took) == len(self._lost_at)


def measure(functions: str, keys: int = KEYS) -> dict[str, Any]:
    """The harness keeps what it has imported, and the handler then comes from that folder."""
    for name in [name for name in sys.modules if name.partition(".")[0] == "tfstate_guard"]:
        del sys.modules[name]
    sys.path.insert(0, functions)
    random.seed(0)
    warnings.filterwarnings("ignore", "No application metrics")
    logging.disable(logging.WARNING)
    cloud = TimedCloud()
    with cloud.running(), redirect_stdout(printed := io.StringIO()):
        if not str(sys.modules["tfstate_guard"].__file__).startswith(functions):
            sys.exit(f"The runtime was not imported from {functions}.")
        figures = Trial(cloud, keys).run()
    return figures | {"failures": printed.getvalue().count('"Failures":')}


def in_a_process(functions: Path) -> Any:
    command = [sys.executable, "-m", "benchmarks.mass_loss", str(functions)]
    return json.loads(subprocess.check_output(command, cwd=ROOT))


def main() -> int:
    archive = subprocess.check_output(["git", "archive", EARLIER, "functions"], cwd=ROOT)  # noqa: S607
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
        then, now = in_a_process(Path(folder, "functions")), in_a_process(ROOT / "functions")
    print(f"{KEYS} keys and {WORKERS} workers. An event takes {EVENT_SECONDS} s.")
    print(f"A call takes {CALL_SECONDS * 1000:.0f} ms, and {CPU_SECONDS * 1000:.0f} ms of a worker's core.")
    for name, run in ((EARLIER, then), ("Now", now)):
        waits = ", ".join(f"{took:.1f} s at {at} s" for at, took in zip(MOMENTS, run["others"], strict=True))
        print(
            f"{name}: {run['rate']:.2f} keys a second, and an empty queue after {run['idle after']:.0f} s.\n"
            f"  {run['calls']:,} calls, {run['failures']} failures, and at most {run['receives']} receives.\n"
            f"  A delete usually takes {run['usual']:.1f} s, and meanwhile {waits}."
        )
    speedup, slowdown = now["rate"] / then["rate"], max(now["others"]) / now["usual"]
    print(f"That is {speedup:.1f} times as fast, and the slowest delete takes {slowdown:.1f} times as long.")
    met = speedup >= TARGET_SPEEDUP and slowdown <= TARGET_SLOWDOWN and not now["failures"]
    return verdict(met, f"at least {TARGET_SPEEDUP} times, and at most {TARGET_SLOWDOWN} times")


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(measure(sys.argv[1], *map(int, sys.argv[2:]))))
    else:
        sys.exit(main())
