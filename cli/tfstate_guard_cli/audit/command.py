"""The steps of an audit, with their progress. Nothing here writes to AWS."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import typer

from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.rules.departure import Status
from tfstate_guard.state.model import Encrypted, NotAState, Unreadable
from tfstate_guard.state.snapshot import Snapshot
from tfstate_guard.text import counted, printable
from tfstate_guard_cli.audit.checking import check, probers_by_account
from tfstate_guard_cli.audit.elsewhere import look_elsewhere
from tfstate_guard_cli.audit.history import read_history
from tfstate_guard_cli.audit.report import Report
from tfstate_guard_cli.common.address import Address, parse_key
from tfstate_guard_cli.common.connect import clients_for
from tfstate_guard_cli.common.near_keys import hint_for_key
from tfstate_guard_cli.common.progress import Meter
from tfstate_guard_cli.common.terminal import UserError, print_json


def audit_key(text: str, out: Path | None, profiles: Sequence[str], *, as_json: bool) -> None:
    address = parse_key(text)
    if out:
        with _writing(out):
            out.touch(exist_ok=False)  # Better to fail now than after a long audit.
            out.unlink()
    report = _audit(address, profiles)
    if out:
        with _writing(out), out.open("x", encoding="utf-8") as file:
            file.write(report.as_terraform())
    if as_json:
        print_json(report.for_programs())
    elif out:
        done = printable(f"Wrote {counted(report.imports, 'import block')} to {out}.")
        typer.echo("\n".join([*report.summary(), "", done]))
    else:
        typer.echo(report.as_terraform().encode(), nl=False)  # Terraform reads UTF-8, whatever the locale.


def _audit(address: Address, profiles: Sequence[str]) -> Report:
    aws, key = clients_for(address.bucket), address.key
    bucket, probers = Bucket(aws("s3"), address.bucket), probers_by_account(aws, profiles)
    if not (versions := list(bucket.versions(key))):
        raise UserError(f"{address} doesn't exist, and has no history.{hint_for_key(bucket, key)}")
    head = _readable(address, bucket.read(key, versions[0]))
    with Meter("Reading versions", len(versions) - 1) as meter:
        history = read_history(bucket, key, head, versions[1:], meter.advance)
    if not history.lineages:
        causes = "".join(f" {counted(n, 'version')}: {cause}." for cause, n in history.unread.most_common(3))
        raise UserError(f"No version of {address} can be read as a state.{causes}")
    with Meter("Reading other states") as meter:
        search = look_elsewhere(bucket, key, history, meter.advance)
    untracked = [each for each in history.leftovers if each.status is not Status.MOVED]
    with Meter("Checking objects", len(untracked)) as meter:
        check(untracked, probers, meter.advance)
    return Report(address, history, search)


def _readable(address: Address, head: Snapshot) -> Snapshot:
    """Otherwise all that it tracks would be reported as left behind."""
    if isinstance(head.content, Encrypted | NotAState | Unreadable):
        raise UserError(f"Can't tell what {address} tracks now: {head.content.cause}.")
    return head


@contextmanager
def _writing(out: Path) -> Iterator[None]:
    try:
        yield
    except FileExistsError:
        raise UserError(f"{out} already exists. Remove it, or name another file with --out.") from None
    except OSError as error:
        raise UserError(f"Can't write {out}: {error.strerror}.") from None
