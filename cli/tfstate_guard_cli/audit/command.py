"""The steps of an audit, with their progress. Nothing here writes to AWS."""

import shlex
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import typer

from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.probes.engine import Prober
from tfstate_guard.rules.departure import Status
from tfstate_guard.state.model import Encrypted, NotAState, Unreadable
from tfstate_guard.text import counted, printable
from tfstate_guard_cli.audit.checking import check, probers_by_account
from tfstate_guard_cli.audit.elsewhere import Neighbours, leave_to_last_holder, look_elsewhere
from tfstate_guard_cli.audit.history import History, read_history
from tfstate_guard_cli.audit.report import Report
from tfstate_guard_cli.common.address import Address, is_prefix, parse_key_or_prefix
from tfstate_guard_cli.common.connect import clients_for
from tfstate_guard_cli.common.near_keys import hint_for_key, no_state_under
from tfstate_guard_cli.common.progress import Meter
from tfstate_guard_cli.common.terminal import UserError, print_json, say, writing_new


class _NoState(UserError):
    """Under a prefix it is passed over: buckets hold plan files too."""


def audit(text: str, out: Path | None, profiles: Sequence[str], *, as_json: bool) -> None:
    address = parse_key_or_prefix(text)
    if not is_prefix(address):
        _audit_key(address, out, profiles, as_json=as_json)
    elif out:
        raise UserError("Import blocks belong to one configuration, so --out needs one key.")
    else:
        _audit_prefix(address, profiles, as_json=as_json)


def _audit_prefix(prefix: Address, profiles: Sequence[str], *, as_json: bool) -> None:
    aws = clients_for(prefix.bucket)
    bucket, probers = Bucket(aws("s3"), prefix.bucket), probers_by_account(aws, profiles)
    histories, skipped = dict[str, History](), dict[str, str]()
    with Meter("Listing") as meter:
        keys = sorted({key for key, _ in bucket.all_versions(prefix.key) if not key.endswith("/")})
        meter.say("Reading histories", len(keys))
        for key in keys:
            try:
                histories[key] = _history(bucket, key, lambda _: None)
            except UserError as error:
                if ".tfstate" in key or not isinstance(error, _NoState):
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
            blocks = shlex.join(["tfstate-guard", "audit", str(report.address), "--out=imports.tf"])
            say(*report.summary(), *([f"For its import blocks: {blocks}"] if report.imports else []), "")
    total = sum((report.counts for report in reports), Counter[Status]())
    return say(
        *skipped.values(),
        f"{counted(len(reports), 'state')} audited, {len(skipped)} not. Untracked and still existing: "
        f"{counted(total[Status.ALIVE], 'object')}. Unknown: {total[Status.UNKNOWN]}.",
    )


def _audit_key(address: Address, out: Path | None, profiles: Sequence[str], *, as_json: bool) -> None:
    if out:
        with writing_new(out):
            out.touch(exist_ok=False)  # Better to fail now than after a long audit.
            out.unlink()
    aws = clients_for(address.bucket)
    bucket, probers = Bucket(aws("s3"), address.bucket), probers_by_account(aws, profiles)
    with Meter("Reading versions") as meter:
        history = _history(bucket, address.key, meter.advance, lambda n: meter.say("Reading versions", n))
    [report] = _reports(bucket, {address.key: history}, probers)
    if out:
        with writing_new(out), out.open("x", encoding="utf-8") as file:
            file.write(report.as_terraform())
    if as_json:
        print_json(report.for_programs())
    elif out:
        done = printable(f"Wrote {counted(report.imports, 'import block')} to {out}.")
        typer.echo("\n".join([*report.summary(), "", done]))
    else:
        typer.echo(report.as_terraform().encode(), nl=False)  # Terraform reads UTF-8, whatever the locale.


def _history(
    bucket: Bucket, key: str, progress: Callable[[int], None], total: Callable[[int], None] = lambda _: None
) -> History:
    address = Address(bucket.name, key)
    if not (versions := list(bucket.versions(key))):
        raise UserError(f"{address} doesn't exist, and has no history.{hint_for_key(bucket, key)}")
    total(len(versions) - 1)
    head = bucket.read(key, versions[0])
    # All that it tracks would be reported as left behind.
    if isinstance(head.content, Encrypted | NotAState | Unreadable):
        error = (
            _NoState
            if isinstance(head.content, NotAState) and not head.metadata.header.lineage
            else UserError
        )
        raise error(f"Can't tell what {address} tracks now: {head.content.cause}.")
    history = read_history(bucket, key, head, versions[1:], progress)
    if not history.lineages:
        causes = "".join(f" {counted(n, 'version')}: {cause}." for cause, n in history.unread.most_common(3))
        raise _NoState(f"No version of {address} can be read as a state.{causes}")
    return history


def _reports(bucket: Bucket, histories: dict[str, History], probers: dict[str, Prober]) -> list[Report]:
    with Meter("Reading other states") as meter:
        neighbours = Neighbours(bucket, histories.values(), meter.advance)
        unread = {key: look_elsewhere(bucket, neighbours, key, each) for key, each in histories.items()}
    leave_to_last_holder(histories)
    untracked = [each for h in histories.values() for each in h.leftovers if each.status is not Status.MOVED]
    with Meter("Checking objects", len(untracked)) as meter:
        check(untracked, probers, meter.advance)
    return [Report(Address(bucket.name, key), each, unread[key]) for key, each in histories.items()]
