"""From an inquiry to an alert that holds no secret, and fits SNS and the ledger."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

import msgspec

from tfstate_guard.alerts.alert import Alert, Counts, Departed, Finding, Versions, Writer, alert_id, iso_time
from tfstate_guard.backend.versions import Version
from tfstate_guard.evidence.assess import Inquiry
from tfstate_guard.probes.imports import import_id
from tfstate_guard.rules.change import Departure
from tfstate_guard.rules.status import Status
from tfstate_guard.state.import_blocks import ImportBlocks
from tfstate_guard.state.model import StateObject
from tfstate_guard.state.read import read_details

# SNS takes 256 KiB. These leave room for the rest, even with a 1 KiB key escaped in every command.
_DEPARTED_BYTES, _FINDINGS_BYTES, _TYPES_BYTES = 100_000, 50_000, 15_000
_LONGEST_TEXT = 2048
_MOST_NAMED = 10
_URGENCY = [
    Status.ALIVE,
    Status.UNKNOWN,
    Status.STATE_ONLY,
    Status.KEPT,
    Status.MOVED,
    Status.DECLARED,
    Status.GONE,
]

T = TypeVar("T")
Text = TypeVar("Text", str, str | None)


def draft_alert(
    inquiry: Inquiry, put_back: Sequence[StateObject] | None = None, *, restoring: bool = False
) -> Alert:
    """`put_back` is what a repair will put back. A whole restore leaves nothing to find."""
    view, verdict, after = inquiry.view, inquiry.verdict, inquiry.run.after.version
    tally, returning = inquiry.change.tally, set(map(id, put_back or ()))
    by_urgency = sorted(inquiry.departed, key=lambda departure: _URGENCY.index(departure.status))
    whole = verdict.restore and not verdict.partial
    passers_by = inquiry.run.passers_by()
    shown = (_shown(d, id(d.object) in returning, passers_by.get(id(d.object))) for d in by_urgency)
    return Alert(
        id=alert_id(view.bucket.name, view.key, after.id),
        time=iso_time(after.time),
        bucket=view.bucket.name,
        key=view.key,
        verdict=verdict.name,
        rule=verdict.rule,
        reason=_clip(verdict.reason),
        severity=verdict.severity or "info",
        notes=[_clip(note) for note in _notes(inquiry)],
        counts=Counts(
            departed=len(inquiry.departed),
            alive=tally[Status.ALIVE],
            gone=tally[Status.GONE],
            unknown=tally[Status.UNKNOWN],
            kept=tally[Status.KEPT],
            state_only=tally[Status.STATE_ONLY],
            moved=tally[Status.MOVED],
            declared=tally[Status.DECLARED],
            arrived=len(inquiry.run.arrived),
            checked=sum(s in (Status.ALIVE, Status.GONE) for s in inquiry.survey.statuses),
            put_back=len(returning),
        ),
        by_type=dict(_fitting(_TYPES_BYTES, _by_type(by_urgency).items())),
        departed=_fitting(_DEPARTED_BYTES, shown),
        findings=[] if restoring and whole else _fitting(_FINDINGS_BYTES, _findings(inquiry, put_back or [])),
        versions=Versions((inquiry.source if whole else inquiry.run.before.version).id, after.id),
        writer=_writer(inquiry),
    )


def _shown(departure: Departure, put_back: bool, version: Version | None) -> Departed:
    o = departure.object
    names = _clip(o.address), _clip(o.deposed), _clip(o.type), _clip(o.shown_id)
    return Departed(*names, departure.status.value, departure.home, put_back, version.id if version else None)


def _by_type(departures: list[Departure]) -> dict[str, Counter[str]]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for departure in departures:
        counts[_clip(departure.object.type)].update(("departed", departure.status.value))
    return counts


def _findings(inquiry: Inquiry, put_back: Sequence[StateObject]) -> Iterator[Finding]:
    for holder, path, target in inquiry.change.dangling:
        yield Finding(
            "dangling", _clip(holder.address), _clip(target.shown_id), _clip(path), _clip(target.address)
        )
    verdict, returning, after = inquiry.verdict, set(map(id, put_back)), inquiry.run.after.objects
    certain = verdict.rule == "undeclared"
    orphans = [
        d.object
        for d in inquiry.change.unexplained
        if id(d.object) not in returning
        and (d.status is Status.ALIVE or (certain and d.object.remote and not d.foreseen))
    ]
    blocks, taken = ImportBlocks([*after, *put_back]), {arrival.address for arrival in inquiry.run.arrived}
    for state, objects in inquiry.by_last_state(orphans):
        details = read_details(state)
        for o in objects:
            kind = "duplicate" if o.address in taken and not o.deposed else "orphan"
            block = blocks.block(o, import_id(o, details[o.position]))
            yield Finding(kind, _clip(o.address), _clip(o.shown_id), import_block=block)


def _notes(inquiry: Inquiry) -> Iterator[str]:
    survey, moves = inquiry.survey, inquiry.moves
    if inquiry.plan:
        yield f"{inquiry.plan.who} declared the plan for this run."
    if survey.skipped:
        checked = sum(status in (Status.ALIVE, Status.GONE) for status in survey.statuses)
        yield f"The guard checked a sample of {checked}, and left out {len(survey.skipped)}."
    if survey.missing_roles:
        yield f"The probe role is missing, or doesn't trust the guard: {_named(survey.missing_roles)}."
    if survey.unlisted_accounts:
        yield f"To verify objects in {_named(survey.unlisted_accounts)}, add that to the setting `accounts`."
    if homes := sorted(
        {moves.renamed_to, *(departure.home for departure in inquiry.departed)} - {None}, key=str
    ):
        yield f"Now tracked by: {_named(list(map(str, homes)))}."
    if not moves.complete:
        yield "The guard had time to look for these objects in only some of the bucket's states."


def _writer(inquiry: Inquiry) -> Writer | None:
    after, deliberate = inquiry.run.after.version, inquiry.verdict.rule == "deliberate"
    locks = [] if after.deleted else inquiry.locks.covering(after)
    # Of two locks, name the one that the verdict believed.
    lock = max(locks, key=lambda each: deliberate and each.operation.startswith("state-"), default=None)
    return Writer(lock.brief().who, lock.brief().operation) if lock else None


def _named(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + (
        f" and {len(names) - _MOST_NAMED} more" if names[_MOST_NAMED:] else ""
    )


def _fitting(budget: int, items: Iterable[T]) -> list[T]:
    kept = []
    for item in items:
        if (budget := budget - len(msgspec.json.encode(item)) - 1) < 0:
            break
        kept.append(item)
    return kept


def _clip(text: Text) -> Text:
    return text if text is None or len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…"
