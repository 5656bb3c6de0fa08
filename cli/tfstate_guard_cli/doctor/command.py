"""Runs every check, and prints what each found."""

from collections import Counter
from collections.abc import Callable, Iterator

import typer

from tfstate_guard.text import printable
from tfstate_guard_cli.common.address import parse_prefix
from tfstate_guard_cli.common.progress import Meter
from tfstate_guard_cli.common.terminal import Manner, print_json
from tfstate_guard_cli.doctor import accounts, bucket, policies, stack
from tfstate_guard_cli.doctor.drill import Drill
from tfstate_guard_cli.doctor.facts import BucketFacts
from tfstate_guard_cli.doctor.finding import Finding, attempt

# The names are public. Each comes with what it says when it finds nothing.
_CHECKS: dict[str, tuple[Callable[[BucketFacts], Iterator[Finding]], str]] = {
    "guard": (stack.guard, "A guard is deployed."),
    "versioning": (bucket.versioning, "Versioning is on."),
    "events": (bucket.events, "On. An aws_s3_bucket_notification keeps it on with `eventbridge = true`."),
    "lifecycle": (bucket.lifecycle, "No rule expires or archives a state, or old versions within 90 days."),
    "bucket-policy": (policies.bucket_policy, "It denies the guard nothing."),
    "kms": (policies.kms, "No key refuses the guard."),
    "lock-tables": (bucket.lock_tables, "Nothing keeps the guard from a lock table of this region."),
    "accounts": (accounts.accounts, "Nothing shows an account that the guard can't ask."),
    "rule": (stack.rule, "It sends the bucket's events to the guard's queue."),
    "function": (stack.function, "It reads the queue."),
    "dead-letters": (stack.dead_letters, "There are none."),
    "index": (stack.index, "It has every key."),
    "subscriptions": (stack.subscriptions, "Someone gets the alerts."),
    "mode": (stack.mode, "The guard restores."),
}
_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red", "could-not-check": "cyan"}
_WIDTH = 17


def doctor(text: str, timeout: float, manner: Manner, *, drill: bool) -> None:
    facts = BucketFacts(parse_prefix(text).bucket)
    found: list[tuple[str, Finding]] = []

    def tell(name: str, findings: list[Finding]) -> None:
        found.extend((name, finding) for finding in findings)
        if not manner.as_json:
            _print(name, findings)

    for name, (check, fine) in _CHECKS.items():
        with Meter(f"Checking {name}"):
            findings = list(attempt(check(facts))) or [Finding("ok", fine)]
        tell(name, findings)
    timings = None
    if drill:
        trial = Drill(facts, timeout)
        plan = (
            f"The drill writes and loses a scratch state under s3://{facts.bucket.name}/{trial.prefix}, "
            "hears its alert (severity info) through a scratch queue, and removes both."
        )
        manner.confirm([plan])
        if not manner.dry_run:
            try:
                with Meter("Drilling") as meter:
                    findings = list(attempt(trial.run(meter)))
            except KeyboardInterrupt:
                _print("drill", trial.leftovers, err=True)
                raise
            tell("drill", findings + trial.leftovers)
            timings = {"restore_seconds": trial.restore_seconds, "alert_seconds": trial.alert_seconds}
    tally = Counter(finding.status for _, finding in found)
    # A drill that was asked for and couldn't run has proved nothing.
    failed = bool(tally["problem"]) or any(n == "drill" and f.status == "could-not-check" for n, f in found)
    if manner.as_json:
        checks = [{"check": name, **finding._asdict()} for name, finding in found]
        print_json({"bucket": facts.bucket.name, "ok": not failed, "checks": checks, "drill": timings})
    else:
        typer.echo("\n" + ", ".join(f"{status}: {number}" for status, number in sorted(tally.items())))
    if failed:
        raise typer.Exit(1)


def _print(name: str, findings: list[Finding], *, err: bool = False) -> None:
    for status, detail, fix in findings:
        label = typer.style(status.ljust(_WIDTH), fg=_COLOURS[status])
        typer.echo(f"{label}{name}: {printable(detail)}", err=err)
        if fix:
            typer.echo(f"{'':{_WIDTH}}Fix: {printable(fix)}", err=err)
