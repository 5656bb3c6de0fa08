"""`tfstate-guard demo`."""

import json
import time
from collections.abc import Iterator

from rich.console import Console

from tfstate_guard.errors import UserError
from tfstate_guard.settings import Mode
from tfstate_guard_cli.sandbox.demo.backend import Backend
from tfstate_guard_cli.sandbox.demo.finale import play_finale
from tfstate_guard_cli.sandbox.demo.outcome import Json, Outcome, faults
from tfstate_guard_cli.sandbox.demo.show import told
from tfstate_guard_cli.sandbox.demo.stories import STORIES
from tfstate_guard_cli.sandbox.live import describe
from tfstate_guard_cli.sandbox.provision import subscribe_queue
from tfstate_guard_cli.sandbox.running import Sandbox, running_sandbox

_BETWEEN_RUNS_SECONDS = 1.2  # S3 timestamps count whole seconds.
_PATIENCE_SECONDS = 120
# Not the delayed ones, which are the holds' later checks.
_BACKLOG = [f"ApproximateNumberOfMessages{kind}" for kind in ("", "NotVisible")]


def play(mode: Mode = "restore") -> bool:
    """Whether every outcome was right."""
    console = Console(highlight=False)
    console.print("Playing six stories through the real handler, on a local imitation of AWS.")
    with running_sandbox(mode=mode) as sandbox:
        with console.status("The guard is at work"):
            outcomes = _outcomes(sandbox, console)
        right = 0
        for number, (story, outcome) in enumerate(zip(STORIES, outcomes, strict=True), start=1):
            found = faults(story, outcome)
            right += not found
            console.print(told(number, story, outcome, found))
        console.print(f"\n{right} of {len(STORIES)} outcomes are right.", style="bold")
        is_well = right == len(STORIES) and play_finale(console, sandbox.endpoint)
    console.print("\nTo try your own terraform, run: tfstate-guard sandbox")
    return is_well


def _outcomes(sandbox: Sandbox, console: Console) -> list[Outcome]:
    """The stories run side by side, each under its own key."""
    aws, settings = sandbox.aws, sandbox.deployment.settings
    texts_url = subscribe_queue(aws, "texts", settings.text_topic_arn, raw=False)
    backends = [Backend(aws, settings.bucket, story.key) for story in STORIES]
    scripts = [story.script(backend) for story, backend in zip(STORIES, backends, strict=True)]
    for pause in (_BETWEEN_RUNS_SECONDS, 0):
        for script in scripts:
            next(script, None)
        time.sleep(pause)
        _wait_until_idle(sandbox, console)
    alerts, texts = (list(_taken(sandbox, url)) for url in (sandbox.deployment.alerts_queue_url, texts_url))
    return [
        Outcome(
            good=backend.written[0],
            written=backend.written[-1],
            head=backend.read(backend.key),
            locked=bool(backend.read(backend.lock_key)),
            alerts=[alert for alert in alerts if alert["key"] == backend.key],
            texts=[text for text in texts if backend.key in text["Subject"]],
        )
        for backend in backends
    ]


def _wait_until_idle(sandbox: Sandbox, console: Console) -> None:
    deadline, url = time.monotonic() + _PATIENCE_SECONDS, sandbox.deployment.settings.events_queue_url
    calm = 0
    while calm < 2:  # The three counts are not taken at one instant.
        if time.monotonic() > deadline:
            raise UserError(f"The guard still had work after {_PATIENCE_SECONDS} seconds.")
        while record := sandbox.next_log(timeout=0.2):
            if record.get("level") == "ERROR" and (line := describe(record)):
                console.print(line)
        backlog = sandbox.aws("sqs").get_queue_attributes(QueueUrl=url, AttributeNames=_BACKLOG)
        calm = 0 if any(map(int, backlog["Attributes"].values())) else calm + 1


def _taken(sandbox: Sandbox, queue_url: str) -> Iterator[Json]:
    sqs = sandbox.aws("sqs")
    while messages := sqs.receive_message(QueueUrl=queue_url, MaxNumberOfMessages=10).get("Messages"):
        yield from (json.loads(message["Body"]) for message in messages)
