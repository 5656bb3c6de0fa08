"""`tfstate-guard report`."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tfstate_guard.errors import UserError
from tfstate_guard.text import counted
from tfstate_guard_cli.common.address import parse_prefix
from tfstate_guard_cli.common.config import read_policy
from tfstate_guard_cli.common.connect import open_bucket
from tfstate_guard_cli.common.near_keys import no_state_under
from tfstate_guard_cli.common.progress import Meter
from tfstate_guard_cli.common.terminal import print_result
from tfstate_guard_cli.report.gather import gather
from tfstate_guard_cli.report.page import OPENING, render


def report(text: str, output: Path, config: Path | None, *, as_json: bool) -> None:
    address = parse_prefix(text)
    with _draft_of(output) as draft:
        draft.touch()  # A bad path is refused before the long work.
    guard = open_bucket(address.bucket, read_policy(config, address.bucket))
    as_deployed = open_bucket(address.bucket) if config and guard.deployed else guard
    with Meter("Listing") as meter:
        found = gather(guard, as_deployed, address, meter)
    if address.key and not found.stories:
        raise no_state_under(guard.bucket, address.key, guard.policy)
    with _draft_of(output) as draft:
        draft.write_bytes(render(found, int(time.time())).encode())
        draft.replace(output)
    states, incidents, held, opened = len(found.stories), found.incidents, len(found.held), len(found.open)
    data = {"path": str(output), "states": states, "incidents": incidents, "held": held, "open": opened}
    now = f" {held} held, {opened} open." if found.guarded else ""
    words = f"Wrote {output}: {counted(states, 'state')}, {counted(incidents, 'incident')}.{now}"
    print_result(data, words, as_json=as_json)


@contextmanager
def _draft_of(output: Path) -> Iterator[Path]:
    """An earlier report stays until the new one is whole."""
    draft = output.parent / f".{output.name}.{os.getpid()}"
    try:
        if output.exists() and not (output.is_file() and _replaceable(output)):
            raise UserError(f"{output} exists, and is no report. Choose another --output.")
        try:
            yield draft
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"Can't write {output}: {error.strerror}.") from None


def _replaceable(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(OPENING)) in (b"", OPENING.encode())
