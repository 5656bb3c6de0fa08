"""`tfstate-guard show`."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import msgspec

from tfstate_guard.alerts import text
from tfstate_guard.alerts.advice import add_advice
from tfstate_guard.alerts.alert import JOURNAL_RULES, VALUE_KINDS, Alert, alert_id
from tfstate_guard.aws import Clients
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.guard.review import up_to_date
from tfstate_guard.rules.verdict import RULES_BY_NAME
from tfstate_guard.settings import parameter_name
from tfstate_guard.text import counted, value_line, with_deposed
from tfstate_guard_cli.common.address import parse_prefix
from tfstate_guard_cli.common.connect import AsCaller, fitting_settings, open_bucket
from tfstate_guard_cli.common.open_incidents import is_open
from tfstate_guard_cli.common.past import KeyHistory
from tfstate_guard_cli.common.progress import Meter
from tfstate_guard_cli.common.terminal import UserError, print_json, print_result, say, warn, writing_new
from tfstate_guard_cli.common.wording import when
from tfstate_guard_cli.history.findings import CAVEAT, BacktestFinding, finding_for
from tfstate_guard_cli.history.incident_ids import id_start, refuse_several
from tfstate_guard_cli.history.wording import FATES, JOURNAL_FATES, fates, tally


def show(words: list[str], out: Path | None, *, as_json: bool) -> None:
    where, start = (
        " ".join(words[:-1]),
        id_start(words[-1], "Write: tfstate-guard show [s3://BUCKET[/KEY]] ID"),
    )
    address = parse_prefix(where) if where else None
    named = open_bucket(address.bucket) if address else None
    key = address.key if address else ""
    with Meter("Searching"):
        guards = _guards_of_region() if named is None else [named] if named.deployed else []
        found = [(guard, alert) for guard in guards for alert in guard.ledger.incidents.with_id(start, key)]
        finding = _work_out(KeyHistory(named, key), start) if named and key and not found else None
    if finding:
        return (
            _write_imports(finding.alert, out, as_json=as_json)
            if out
            else _show_finding(finding, as_json=as_json)
        )
    if not found:
        place = where or f"any guard of {Clients().session.region_name}"
        hint = (
            "" if key else " For one that history or backtest worked out, put s3://BUCKET/KEY before the id."
        )
        hint += _if_terraform_names_it(address.bucket) if address else ""
        raise UserError(f"There is no incident {start} in {place}.{hint}")
    refuse_several(start, [f"{alert.id} (s3://{alert.bucket}/{alert.key})" for _, alert in found])
    return (
        _write_imports(found[0][1], out, as_json=as_json) if out else _show_record(*found[0], as_json=as_json)
    )


def _if_terraform_names_it(bucket: str) -> str:
    """A hold entry outlasts its guard, and goes along with a copy of the state."""
    return f" If Terraform still fails on this incident's hold, run: tfstate-guard status s3://{bucket}"


def _write_imports(alert: Alert, out: Path, *, as_json: bool) -> None:
    if not (blocks := [finding.import_block for finding in alert.findings if finding.import_block]):
        raise UserError(f"The incident {alert.id} has no import block.")
    with writing_new(out), out.open("x", encoding="utf-8") as file:
        file.write("\n\n".join(blocks) + "\n")
    done = f"Wrote {counted(len(blocks), 'import block')} to {out}. Remove it after the apply."
    print_result({"out": str(out), "imports": len(blocks)}, done, *alert.notes, as_json=as_json)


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


def _show_record(guard: GuardedBucket, alert: Alert, *, as_json: bool) -> None:
    alert.open = is_open(guard, alert)
    alert = up_to_date(guard, alert) if alert.open else add_advice(alert)
    if as_json:
        return print_json({"recorded": True, "open": alert.open, "alert": alert})
    standing = "It is still open." if alert.open else "It is closed, so the steps above may no longer apply."
    if ended := alert.ended:
        note = f" Note: {ended.note}" if ended.note else ""
        standing += f" It was ended by {ended.by} at {when(ended.time)} UTC. {ended.why}{note}"
    standing += _if_terraform_names_it(alert.bucket) if alert.held and not alert.open else ""
    body = text.body(alert)
    addresses = [o.address for o in alert.departed] + [f.address for f in alert.found(*VALUE_KINDS)]
    cut_short = any(address not in body for address in addresses)
    return say(
        *body.split("\n"), *_evidence(alert, listing=cut_short), f"The guard recorded this. {standing}"
    )


def _show_finding(finding: BacktestFinding, *, as_json: bool) -> None:
    alert = finding.alert
    if as_json:
        return print_json({"recorded": False, "open": False, **msgspec.structs.asdict(finding)})
    return say(
        f"{alert.verdict.capitalize()} ({alert.severity}): s3://{alert.bucket}/{alert.key}",
        f"Version {alert.versions.after}, written at {when(alert.time)} UTC after {alert.versions.before}.",
        "",
        alert.reason,
        f"The guard would have {finding.deed}.",
        *alert.notes,
        "",
        *_evidence(alert, listing=True),
        f"No guard recorded this: it was worked out now. {CAVEAT}",
        *finding.caveats,
    )


def _evidence(alert: Alert, *, listing: bool) -> Iterator[str]:
    if rule := RULES_BY_NAME.get(alert.rule):
        yield from (f"The rule {rule.name}: {rule.when}.", "")
    if listing and (values := alert.found(*VALUE_KINDS)):
        yield from ("Lost values:", *(f"  {value_line(f.kind, f.address, f.path)}" for f in values), "")
    if not alert.counts.departed:
        return
    yield f"Evidence: {tally(alert)}"
    meanings = FATES | (JOURNAL_FATES if alert.rule in JOURNAL_RULES else {})
    for fate, count in fates(alert).items():
        yield f"  {fate}: {meanings[fate]}"
        if not listing:
            continue
        listed = [departed for departed in alert.departed if departed.status == fate]
        for each in listed:
            home = f"  in {each.tracked_by}" if each.tracked_by else ""
            yield f"    {with_deposed(each.address, each.deposed)}  {each.id or ''}{home}"
        if count > len(listed):
            yield f"    and {counted(count - len(listed), 'more object')}, which `tfstate-guard diff` lists"
    yield ""
