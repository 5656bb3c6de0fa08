"""`tfstate-guard show`."""

from contextlib import closing
from pathlib import Path

import msgspec

from tfstate_guard.alerts.account import account_of
from tfstate_guard.alerts.alert import as_alert
from tfstate_guard.alerts.text import body
from tfstate_guard.aws import Clients
from tfstate_guard.errors import UserError
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.guard.review import up_to_date
from tfstate_guard.incident import Incident, alert_id
from tfstate_guard.queries.open_incidents import is_open
from tfstate_guard.queries.past import KeyHistory
from tfstate_guard.queries.would_have import BacktestFinding, finding_for
from tfstate_guard.settings import parameter_name
from tfstate_guard.text import counted
from tfstate_guard_cli.common.address import parse_prefix
from tfstate_guard_cli.common.connect import AsCaller, fitting_settings, open_bucket
from tfstate_guard_cli.common.progress import Meter
from tfstate_guard_cli.common.terminal import print_json, print_result, say, warn, writing_new
from tfstate_guard_cli.incidents.incident_ids import id_start, refuse_several


def show(words: list[str], out: Path | None, *, as_json: bool) -> None:
    start = id_start(words[-1], "Write: tfstate-guard show [s3://BUCKET[/KEY]] ID")
    where = " ".join(words[:-1])
    address = parse_prefix(where) if where else None
    named = open_bucket(address.bucket) if address else None
    key = address.key if address else ""
    with Meter("Searching"):
        guards = _guards_of_region() if named is None else [named] if named.deployed else []
        found = [
            (guard, incident) for guard in guards for incident in guard.ledger.incidents.with_id(start, key)
        ]
        finding = _work_out(KeyHistory(named, key), start) if named and key and not found else None
    if not (found or finding):
        place = where or f"any guard of {Clients().session.region_name}"
        hint = (
            "" if key else " For one that history or backtest worked out, put s3://BUCKET/KEY before the id."
        )
        hint += _if_terraform_names_it(address.bucket) if address else ""
        raise UserError(f"There is no incident {start} in {place}.{hint}")
    refuse_several(start, [f"{incident.id} ({incident.address})" for _, incident in found])
    if out:
        _write_imports(finding.incident if finding else found[0][1], out, as_json=as_json)
    elif finding:
        _show_finding(finding, as_json=as_json)
    else:
        _show_record(*found[0], as_json=as_json)


def _if_terraform_names_it(bucket: str) -> str:
    """A hold entry outlasts its guard, and goes along with a copy of the state."""
    return f" If Terraform still fails on this incident's hold, run: tfstate-guard status s3://{bucket}"


def _write_imports(incident: Incident, out: Path, *, as_json: bool) -> None:
    if not (blocks := [finding.import_block for finding in incident.findings if finding.import_block]):
        raise UserError(f"The incident {incident.id} has no import block.")
    with writing_new(out), out.open("x", encoding="utf-8") as file:
        file.write("\n\n".join(blocks) + "\n")
    done = f"Wrote {counted(len(blocks), 'import block')} to {out}. Remove it after the apply."
    print_result({"out": str(out), "imports": len(blocks)}, done, *incident.notes, as_json=as_json)


def _guards_of_region() -> list[GuardedBucket]:
    aws = Clients()
    pages = aws("ssm").get_paginator("get_parameters_by_path").paginate(Path=parameter_name(""))
    guards = list[GuardedBucket]()
    for stored in pages.search("Parameters[].Value"):
        try:
            settings = fitting_settings(stored)
        except UserError as misfit:
            warn(f"{misfit} It is left out.")
        except msgspec.DecodeError:  # Others may keep parameters there.
            pass
        else:
            guards.append(AsCaller(aws, settings.bucket, settings))
    return guards


def _work_out(past: KeyHistory, start: str) -> BacktestFinding | None:
    """An id follows from its version, so one that no guard recorded can still be found."""
    ids = {alert_id(past.bucket.name, past.key, v.id): v for v in past.bucket.versions(past.key)}
    if not (matches := [each for each in ids if each.startswith(start)]):
        return None
    refuse_several(start, matches)
    with closing(past.stretches(ids[matches[0]])) as stretches:
        stretch = next(stretches)
    [found] = past.assess(stretch, skip={version.id for version in stretch[1][:-1]})
    return finding_for(past.sources.reader, found)


def _show_record(guard: GuardedBucket, incident: Incident, *, as_json: bool) -> None:
    still_open = is_open(guard, incident)
    incident = up_to_date(guard, incident) if still_open else incident
    if as_json:
        return print_json(
            {"recorded": True, "open": still_open, "alert": as_alert(incident) | {"open": still_open}}
        )
    held = [_if_terraform_names_it(incident.bucket).lstrip()] if incident.held and not still_open else []
    head = None if incident.about_bucket else guard.bucket.head(incident.key)
    account = account_of(incident, is_over=not still_open, current=head.id if head else None)
    return say(*body(incident, account._replace(stands=[*account.stands, *held])).splitlines())


def _show_finding(finding: BacktestFinding, *, as_json: bool) -> None:
    if as_json:
        return print_json({"recorded": False, "open": False, **finding.as_fields()})
    return say(*body(finding.incident, finding.account).splitlines())
