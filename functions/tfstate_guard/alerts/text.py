"""The alert for someone woken at 3 a.m.: what happened, what to run, and then the lists."""

from tfstate_guard.alerts.advice import ACCIDENT, Step, advise, both_ways, first_steps
from tfstate_guard.alerts.alert import JOURNAL_RULES, UNSAVED, UPLOAD_FAILED, VALUE_KINDS, Alert, Departed
from tfstate_guard.alerts.notices import NOTICES
from tfstate_guard.text import counted, printable, value_line, with_deposed

_SUBJECT_LIMIT = 99
_LISTED = 25
_LONGEST_LINE = 300
_HEADLINES = {
    "ok": "State replaced",
    "unverified": "Unverified change",
    "corrupt": "Corrupt state",
    "destroyed": "Destroyed",
    "moved": "Moved",
    "forgotten": "Objects forgotten",
    "lost": "Lost state",
    "orphaned": "Objects orphaned",
}
_RULE_HEADLINES = {
    "values-lost": "Values lost",
    "secret-lost": "Values lost",
    "rebuilt": "Duplicates built",
    "erased": "Current version erased",
    UNSAVED: "Created but not saved",
    UPLOAD_FAILED: "State not uploaded",
}
_UNSAVED_FATES = {"alive": "created", "state-only": "created", "unknown": "in flight"}
_FATES = {
    "gone": ("is gone", "are gone"),
    "alive": ("still exists", "still exist"),
    "unknown": ("could not be checked",) * 2,
    "moved": ("is in another state", "are in another state"),
    "declared": ("was declared", "were declared"),
    "kept": ("is left in place by design", "are left in place by design"),
    "state-only": ("lived only in the state",) * 2,
}


def subject(alert: Alert) -> str:
    return fitted_subject(headline(alert), f"{alert.bucket}/{alert.key}")


def fitted_subject(what: str, place: str) -> str:
    """SNS takes one line of under 100 characters. The end of a key says most, so its start is cut."""
    lead = f"[tfstate-guard] {what}: "
    where = printable(place).encode("ascii", "backslashreplace").decode()
    room = _SUBJECT_LIMIT - len(lead)
    return lead + (where if len(where) <= room else "..." + where[3 - room :])


def body(alert: Alert) -> str:
    steps = advise(alert)
    first = first_steps(steps)
    # It opens no incident, so there is none to close.
    nothing_to_run = not both_ways(steps) and any(step.way == ACCIDENT for step in steps)
    return as_message(
        [f"{headline(alert)}: s3://{alert.bucket}/{alert.key}"],
        [alert.reason, _what_the_guard_did(alert), *alert.notes],
        steps_under("Next:", first) + ["  # If it was meant, there is nothing to run"] * nothing_to_run,
        _departures(alert),
        _duplicates(alert),
        _values(alert),
        _types(alert),
        _dangling(alert),
        steps_under("Other ways:", [step for step in steps if step not in first]),
        _imports(alert),
        _particulars(alert),
    )


def as_message(*paragraphs: list[str]) -> str:
    return "\n\n".join("\n".join(map(printable, lines)) for lines in paragraphs if lines) + "\n"


def headline(alert: Alert) -> str:
    if alert.event != "alert":
        return "Ended" if alert.event == "ended" else f"Still {'held' if alert.held else 'open'} after a day"
    if alert.rule in NOTICES:
        return NOTICES[alert.rule].headline
    verdict = _HEADLINES.get(alert.verdict, alert.verdict.capitalize())
    if alert.corrects:
        return f"{verdict} after all{'' if alert.held else ', and unlocked'}"
    if alert.rule == "manual":
        return "Restored by hand"
    if alert.wrote:
        return f"{verdict} {alert.action}{' and held' if alert.held else ''}"
    if alert.rule in _RULE_HEADLINES:
        return _RULE_HEADLINES[alert.rule]
    if alert.verdict in ("lost", "corrupt"):
        return f"{verdict} NOT restored"
    if alert.verdict in ("ok", "destroyed") and any(
        d.tracked_by and d.status != "moved" for d in alert.departed
    ):
        return "Destroyed, but still tracked"
    if alert.verdict in ("ok", "destroyed", "moved") and alert.found("dangling", *VALUE_KINDS):
        return "Dangling reference" if alert.found("dangling") else "Values lost"
    return f"{verdict}, state held" if alert.action == "held" else verdict


def _what_the_guard_did(alert: Alert) -> str:
    held = " It holds the state, so no run can start until a person decides." if alert.held else ""
    if alert.event == "reminder":
        return f"This is the one reminder of an alert that nobody has settled.{held}"
    if alert.corrects and alert.held:
        return "The guard made Terraform's own version the current one again. An earlier alert's hold stays."
    if alert.corrects:
        undid = "made Terraform's own version the current one again, and " * (alert.action == "undone")
        return f"The guard {undid}ended its hold. There is nothing to do."
    if alert.action == "repaired":
        put_back = counted(alert.counts.put_back, "object")
        return f"The guard put {put_back} back, and kept the rest of the change.{held}"
    if alert.action not in ("restored", "held", "none", "blocked", "failed"):
        return f"The guard's action was: {alert.action}.{held}"  # A newer release recorded it.
    return f"The guard {'restored the previous version' if alert.wrote else 'left the state as it is'}.{held}"


def _departures(alert: Alert) -> list[str]:
    counts = alert.counts
    if not counts.departed:
        return []
    if alert.rule in JOURNAL_RULES:
        lines = [
            f"{_UNSAVED_FATES.get(d.status, d.status):<10}  {d.address}  {d.id or ''}".rstrip()
            for d in alert.departed[:_LISTED]
        ]
        return ["Not in the state:", *_list(lines, counts.departed)]
    by_status = {status: counts.of(status) for status in _FATES}
    arrived = f" {counts.arrived} arrived." if counts.arrived else ""
    places = {(f.address, f.id): " ".join(filter(None, (f.account, f.region))) for f in alert.findings}
    lines = [_line(d, places.get((d.address, d.id))) for d in alert.departed[:_LISTED]]
    summary = _summary({"departed": counts.departed} | by_status)
    return [f"{summary}.{arrived}", *_list(lines, counts.departed)]


def _types(alert: Alert) -> list[str]:
    """A short list of departures shows them by itself."""
    lines = [f"{kind}: {_summary(counts)}" for kind, counts in list(alert.by_type.items())[:_LISTED]]
    return (
        ["By type:", *_list(lines, len(alert.by_type))] if lines and alert.counts.departed > _LISTED else []
    )


def _summary(counts: dict[str, int]) -> str:
    fates = [f"{n} {words[n != 1]}" for status, words in _FATES.items() if (n := counts.get(status))]
    return ", ".join([f"{counts['departed']} left the state", *fates])


def _line(departed: Departed, place: str | None) -> str:
    status = "put back" if departed.put_back else departed.status
    name = with_deposed(departed.address, departed.deposed)
    where = [place and f"in {place}", departed.tracked_by and f"tracked by {departed.tracked_by}"]
    return "  ".join(filter(None, [f"{status:<10}", name, departed.id, *where]))


def steps_under(heading: str, steps: list[Step]) -> list[str]:
    return [heading, *(line for why, run, _ in steps for line in (f"  # {why}", f"  {run}"))] if steps else []


def _duplicates(alert: Alert) -> list[str]:
    lines = [f"{f.address}  {f.id or '?'} -> {f.duplicate_id or '?'}" for f in alert.found("duplicate")]
    heading = "Other objects have taken these addresses (original -> duplicate):"
    return [heading, *_list(lines[:_LISTED], len(lines))] if lines else []


def _values(alert: Alert) -> list[str]:
    lines = [value_line(f.kind, f.address, f.path) for f in alert.found(*VALUE_KINDS)]
    return ["Lost values:", *_list(lines[:_LISTED], len(lines))] if lines else []


def _dangling(alert: Alert) -> list[str]:
    lines = [f"{f.address} at {f.path}: {f.target} ({f.id})" for f in alert.found("dangling")]
    return ["These still name what was destroyed:", *_list(lines[:_LISTED], len(lines))] if lines else []


def _imports(alert: Alert) -> list[str]:
    blocks = [finding.import_block for finding in alert.findings if finding.import_block]
    lines = [line for block in blocks[:_LISTED] for line in block.split("\n")]
    command = "show --out" if alert.rule in JOURNAL_RULES else "audit"
    more = [f"# `tfstate-guard {command}` gives the rest."] if blocks[_LISTED:] else []
    return (
        ["Or, to track an orphan by import, add its block to the configuration:", *lines, *more]
        if lines
        else []
    )


def _list(lines: list[str], total: int) -> list[str]:
    more = [f"and {total - len(lines)} more"] if total > len(lines) else []
    return [f"  {line[:_LONGEST_LINE]}" for line in lines + more]


def _particulars(alert: Alert) -> list[str]:
    writer = alert.writer and f"{alert.writer.who} ({alert.writer.operation})"
    particulars = {
        "Written at": alert.time,
        "Written by": writer,
        "Requested by": alert.request and alert.request.in_words(),
        "Previous version": alert.versions.before,
        "New version": alert.versions.after,
        "Erased version": alert.versions.erased,
        "Errored version": alert.versions.errored,
        "Latest version": alert.versions.latest,
        "Restored as": alert.versions.restored,
        "Alert": f"{alert.id}, {alert.severity}, by the rule {alert.rule}",
    }
    return [f"{name + ':':<18}{value}" for name, value in particulars.items() if value]
