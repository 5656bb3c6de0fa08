"""`tfstate-guard backtest`."""

from pathlib import Path

from msgspec import Struct

from tfstate_guard.alerts.account import what_happened
from tfstate_guard.problems.lost_objects import FATES, tally
from tfstate_guard.queries.replay.keys import Replayed, replay
from tfstate_guard.queries.would_have import CAVEAT, BacktestFinding, notable
from tfstate_guard.text import counted, when
from tfstate_guard_cli.common.address import parse_prefix
from tfstate_guard_cli.common.config import read_policy
from tfstate_guard_cli.common.connect import open_bucket
from tfstate_guard_cli.common.near_keys import no_state_under
from tfstate_guard_cli.common.progress import Meter
from tfstate_guard_cli.common.terminal import JsonStream, say

_SETTINGS = {"file": "the file's settings", "guard": "its guard's settings", "default": "default settings"}


class Summary(Struct):
    states: int = 0
    versions: int = 0
    restores: int = 0
    holds: int = 0
    warnings: int = 0  # With no restore.
    notices: int = 0
    denied: int = 0

    def add(self, result: Replayed) -> None:
        if result.is_state or not result.denial:
            self.states += 1
            self.versions += len(result.points)
        self.denied += result.denial is not None
        for finding in result.findings:
            self.holds += finding.would_hold
            if finding.would in ("restore", "repair"):
                self.restores += 1
            elif finding.incident.severity == "info":
                self.notices += 1
            else:
                self.warnings += 1


def backtest(text: str, config: Path | None, *, everything: bool, as_json: bool) -> None:
    address = parse_prefix(text)
    guard = open_bucket(address.bucket, read_policy(config, address.bucket))
    settings = "file" if config else "guard" if guard.deployed else "default"
    stream = JsonStream(
        "findings", bucket=address.bucket, prefix=address.key, settings=settings, caveat=CAVEAT
    )
    summary, denied = Summary(), {}
    with Meter("Listing") as meter:
        for result in replay(guard, address.key, meter):
            summary.add(result)
            if result.denial:
                denied[result.key] = result.denial
            if shown := [finding for finding in result.findings if everything or notable(finding.incident)]:
                with meter.aside():
                    if as_json:
                        for finding in shown:
                            stream.add(finding.as_fields())
                    else:
                        say(result.key, *(line for finding in shown for line in _lines(finding)), "")
    if not summary.states and address.key:
        raise no_state_under(guard.bucket, address.key, guard.policy)
    if as_json:
        return stream.end(summary=summary, denied=denied)
    return say(
        *(f"Not judged in full: {key}: {cause}." for key, cause in denied.items()),
        f"Judged {counted(summary.versions, 'version')} of {counted(summary.states, 'state')} in {address}, "
        f"with {_SETTINGS[settings]}. Nothing was changed.",
        f"The guard would have made {counted(summary.restores, 'restore')} and "
        f"{counted(summary.holds, 'hold')}, and sent {counted(summary.warnings, 'other warning')} and "
        f"{counted(summary.notices, 'notice')}.",
        f"{CAVEAT} Times are UTC.",
    )


def _lines(finding: BacktestFinding) -> list[str]:
    incident = finding.incident
    counts = tally({status: incident.counts.of(status) for status in FATES})
    details = [*what_happened(incident), counts and f"Of what was removed: {counts}."]
    return [
        f"  {when(incident.time)}  {incident.verdict} ({incident.severity}, {incident.id}): "
        f"would have {finding.deed}",
        *(f"      {line}" for line in (*details, *incident.notes, *finding.caveats) if line),
    ]
