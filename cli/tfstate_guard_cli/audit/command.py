"""The steps of an audit, with their progress. Nothing here writes to AWS."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import typer

from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.errors import UserError
from tfstate_guard.probes.engine import Prober
from tfstate_guard.rules.departure import Status
from tfstate_guard.text import command_line, counted
from tfstate_guard_cli.audit.checking import check, probers_by_account
from tfstate_guard_cli.audit.elsewhere import Neighbours, leave_to_last_holder, look_elsewhere
from tfstate_guard_cli.audit.history import History, NoState, read_history
from tfstate_guard_cli.audit.report import Report
from tfstate_guard_cli.common.address import Address, is_prefix, parse_key_or_prefix
from tfstate_guard_cli.common.connect import clients_for
from tfstate_guard_cli.common.near_keys import no_state_under
from tfstate_guard_cli.common.progress import Meter
from tfstate_guard_cli.common.terminal import print_json, print_result, say, writing_new


def audit(text: str, out: Path | None, profiles: Sequence[str], *, as_json: bool) -> None:
    address = parse_key_or_prefix(text)
    if out:
        if is_prefix(address):
            raise UserError("Import blocks belong to one configuration, so --out needs one key.")
        with writing_new(out):
            out.touch(exist_ok=False)  # Better to fail now than after a long audit.
            out.unlink()
    aws = clients_for(address.bucket)
    bucket, probers = Bucket(aws("s3"), address.bucket), probers_by_account(aws, profiles)
    if is_prefix(address):
        return _audit_prefix(bucket, address, probers, as_json=as_json)
    with Meter("Reading versions") as meter:
        history = read_history(bucket, address.key, meter)
    [report] = _reports(bucket, {address.key: history}, probers)
    if out:
        with writing_new(out), out.open("x", encoding="utf-8") as file:
            file.write(report.as_terraform())
    if as_json or out:
        done = f"Wrote {counted(report.imports, 'import block')} to {out}."
        return print_result(report.for_programs(), *report.summary(), "", done, as_json=as_json)
    return typer.echo(report.as_terraform().encode(), nl=False)  # Terraform reads UTF-8, whatever the locale.


def _audit_prefix(bucket: Bucket, prefix: Address, probers: dict[str, Prober], *, as_json: bool) -> None:
    histories, skipped = dict[str, History](), dict[str, str]()
    with Meter("Listing") as meter:
        keys = bucket.past_keys(prefix.key)
        meter.say("Reading histories", len(keys))
        for key in keys:
            try:
                histories[key] = read_history(bucket, key)
            except UserError as error:
                if ".tfstate" in key or not isinstance(error, NoState):
                    skipped[key] = str(error)
            meter.advance()
    if not (histories or skipped):
        raise no_state_under(bucket, prefix.key)
    reports = _reports(bucket, histories, probers)
    if as_json:
        left_out = [{"key": key, "cause": cause} for key, cause in skipped.items()]
        states = [report.for_programs() for report in reports]
        return print_json(
            {"bucket": prefix.bucket, "prefix": prefix.key, "states": states, "skipped": left_out}
        )
    for report in reports:
        if report.counts[Status.ALIVE] or report.counts[Status.UNKNOWN] or report.counts[Status.KEPT]:
            blocks = command_line("audit", str(report.address), "--out=imports.tf")
            say(*report.summary(), *([f"For its import blocks: {blocks}"] if report.imports else []), "")
    total = sum((report.counts for report in reports), Counter[Status]())
    return say(
        *skipped.values(),
        f"{counted(len(reports), 'state')} audited, {len(skipped)} not. Untracked and still existing: "
        f"{counted(total[Status.ALIVE], 'object')}. Unknown: {total[Status.UNKNOWN]}.",
    )


def _reports(bucket: Bucket, histories: dict[str, History], probers: dict[str, Prober]) -> list[Report]:
    with Meter("Reading other states") as meter:
        neighbours = Neighbours(bucket, histories.values(), meter.advance)
        unread = {key: look_elsewhere(bucket, neighbours, key, each) for key, each in histories.items()}
    leave_to_last_holder(histories)
    untracked = [each for h in histories.values() for each in h.leftovers if each.status is not Status.MOVED]
    with Meter("Checking objects", len(untracked)) as meter:
        check(untracked, probers, meter.advance)
    return [Report(Address(bucket.name, key), each, unread[key]) for key, each in histories.items()]
