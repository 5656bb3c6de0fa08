"""`tfstate-guard sandbox`."""

from collections.abc import Iterator
from contextlib import suppress

import msgspec
import typer
from rich.console import Console

from tfstate_guard_cli.common.terminal import ending_like_ctrl_c, print_json
from tfstate_guard_cli.sandbox.instructions import instructions
from tfstate_guard_cli.sandbox.live import describe, is_problem
from tfstate_guard_cli.sandbox.running import LogRecord, Sandbox, running_sandbox


def serve(port: int, *, as_json: bool) -> None:
    with suppress(KeyboardInterrupt), ending_like_ctrl_c(), running_sandbox(port) as sandbox:
        (_serve_programs if as_json else _serve_people)(sandbox)


def _serve_programs(sandbox: Sandbox) -> None:
    deployment = sandbox.deployment
    print_json(
        {
            "endpoint": sandbox.endpoint,
            "bucket": deployment.settings.bucket,
            "lock_table": deployment.lock_table,
            "events_queue_url": deployment.settings.events_queue_url,
            "dead_letters_url": deployment.dead_letters_url,
            "alerts_queue_url": deployment.alerts_queue_url,
        }
    )
    for record in filter(is_problem, _log(sandbox)):
        typer.echo(msgspec.json.encode(record), err=True)


def _serve_people(sandbox: Sandbox) -> None:
    typer.echo(instructions(sandbox.endpoint))
    console = Console(soft_wrap=True)
    waits: dict[object, object] = {}
    for record in _log(sandbox):
        key = record.get("key")
        if record.get("message") == "waiting":
            # The guard looks again every few seconds, for as long as an apply runs.
            if waits.get(key) == record.get("reason"):
                continue
            waits[key] = record.get("reason")
        elif record.get("message") == "verdict":
            waits.pop(key, None)
        if line := describe(record):
            console.print(line)


def _log(sandbox: Sandbox) -> Iterator[LogRecord]:
    while True:
        if record := sandbox.next_log(timeout=0.5):
            yield record
