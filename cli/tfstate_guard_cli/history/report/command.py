"""`tfstate-guard report`."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.text import counted
from tfstate_guard_cli.common.address import parse_prefix
from tfstate_guard_cli.common.config import read_policy
from tfstate_guard_cli.common.connect import open_bucket
from tfstate_guard_cli.common.near_keys import no_state_under
from tfstate_guard_cli.common.past import recorded
from tfstate_guard_cli.common.progress import Meter
from tfstate_guard_cli.common.terminal import UserError, print_json, say
from tfstate_guard_cli.history.findings import notable
from tfstate_guard_cli.history.replay import Replayed, replay
from tfstate_guard_cli.history.report.model import Incident, Story
from tfstate_guard_cli.history.report.page import OPENING, render
from tfstate_guard_cli.history.wording import done


def report(text: str, output: Path, config: Path | None, *, as_json: bool) -> None:
    address = parse_prefix(text)
    with _draft_of(output) as draft:
        draft.touch()  # A bad path is refused before the long work.
    guard = open_bucket(address.bucket, read_policy(config, address.bucket))
    with Meter("Listing") as meter:
        stories = [_story(guard, result) for result in replay(guard, address.key, meter)]
    if address.key and not stories:
        raise no_state_under(guard.bucket, address.key)
    with _draft_of(output) as draft:
        draft.write_bytes(render(str(address), stories, int(time.time())).encode())
        draft.replace(output)
    incidents = sum(len(story.incidents) for story in stories)
    if as_json:
        print_json({"path": str(output), "states": len(stories), "incidents": incidents})
    else:
        say(f"Wrote {output}: {counted(len(stories), 'state')}, {counted(incidents, 'incident')}.")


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


def _story(guard: GuardedBucket, result: Replayed) -> Story:
    """What a guard recorded at the time outranks what can be worked out now."""
    alerts = recorded(guard, result.key)
    incidents = [Incident(alert, done(alert), True, []) for alert in alerts.values()] + [
        Incident(finding.alert, f"would have {finding.deed}", False, finding.caveats)
        for finding in result.findings
        if finding.alert.versions.after not in alerts
    ]
    shown = sorted((i for i in incidents if notable(i.alert) or i.alert.wrote), key=lambda i: i.time)
    return Story(result.key, result.points, shown, result.denial)
