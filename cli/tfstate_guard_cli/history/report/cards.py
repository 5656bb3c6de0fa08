"""One incident or hold: what happened, what to run, and the evidence. The filter reads every `code`."""

from collections.abc import Iterator, Sequence

from tfstate_guard.alerts.advice import Step, advise, first_steps
from tfstate_guard.alerts.alert import VALUE_KINDS, Alert, Departed, Finding
from tfstate_guard.text import counted, with_deposed
from tfstate_guard_cli.common.wording import when
from tfstate_guard_cli.history.report.markup import Html, lines, tag
from tfstate_guard_cli.history.report.model import Incident, Report
from tfstate_guard_cli.history.report.wording import incident_anchor, state_anchor, title
from tfstate_guard_cli.history.standing import for_a_bare_hold, for_all_holds
from tfstate_guard_cli.history.wording import FATES, fates, tally

_UNFOLDED = 5
_FINDINGS = {
    ("dangling",): "References to what was destroyed",
    ("duplicate",): "Addresses that a duplicate took",
    ("orphan",): "Orphans, left in no state",
    VALUE_KINDS: "Lost values",
}
_VALUES = {"emptied": "was emptied", "vanished": "has vanished", "reverted": "is back at an earlier value"}


def open_cards(report: Report) -> Iterator[Html]:
    """A hold can outlast its incident, and still needs a person."""
    held, bucket = [story.key for story in report.held], report.address.bucket
    alerts = [incident.alert for incident in report.open]
    if steps := for_all_holds(report.address, held, alerts):
        yield tag("div", tag("p", f"For all {len(held)} holds at once:"), map(_step, steps), id="all-holds")
    explained = {incident.alert.key for incident in report.open}
    yield from (_bare_hold(bucket, key) for key in held if key not in explained)
    yield from (_open_card(incident, held=incident.alert.key in held) for incident in report.open)


def pill(text: str, tone: str) -> Html:
    return tag("span", text, class_=f"pill {tone}")


def _open_card(incident: Incident, *, held: bool) -> Html:
    alert = incident.alert
    steps = advise(alert)
    first = first_steps(steps)
    others = [step for step in steps if step not in first]
    return tag(
        "article",
        _heading(incident, pill("held", "held") if held and not alert.about_bucket else None),
        tag("p", "The whole bucket" if alert.about_bucket else _link_to(alert.key)),
        _account(incident),
        map(_step, first),
        _findings(incident),
        _imports(alert),
        _folded(counted(len(others), "other command"), [_step(step) for step in others]),
        _departed(alert),
        id=incident_anchor(incident),
        class_=f"card {alert.severity}",
        data_key=None if alert.about_bucket else alert.key,
    )


def _bare_hold(bucket: str, key: str) -> Html:
    return tag(
        "article",
        tag("h3", pill("held", "held"), tag("span", "State held")),
        tag("p", _link_to(key)),
        tag("p", "The guard holds it, though no incident is open. No run can start."),
        _step(for_a_bare_hold(bucket, key)),
        class_="card warning",
        data_key=key,
    )


def history_card(incident: Incident) -> Html:
    """An open one has its card at the top of the page."""
    alert = incident.alert
    if incident.open:
        link = tag("a", "Still open: see what to run", href=f"#{incident_anchor(incident)}")
        return tag("article", _heading(incident), tag("p", link), class_=alert.severity)
    parts = _heading(incident), _account(incident), _ending(incident), _findings(incident), _departed(alert)
    return tag("article", *parts, id=incident_anchor(incident), class_=f"{alert.severity} past")


def _link_to(key: str) -> Html:
    return tag("a", key, href=f"#{state_anchor(key)}", class_="key")


def _heading(incident: Incident, first: Html | None = None) -> Html:
    alert, source = incident.alert, "worked out now" if incident.worked_out else "recorded"
    particulars = tag("small", f"{when(alert.time)} · {source} · ", tag("code", alert.id))
    return tag("h3", first, pill(alert.severity, alert.severity), tag("span", title(incident)), particulars)


def _account(incident: Incident) -> Iterator[Html]:
    alert, caveats = incident.alert, incident.worked_out.caveats if incident.worked_out else []
    yield tag("p", f"{alert.reason} {tally(alert)}")
    yield from (tag("p", note, class_="aside") for note in (*alert.notes, *caveats))


def _ending(incident: Incident) -> Html | None:
    if ended := incident.alert.ended:
        note = f" Note: {ended.note}" if ended.note else ""
        return tag("p", f"Ended by {ended.by} at {when(ended.time)}. {ended.why}{note}")
    return tag("p", "It is over, though the guard has yet to record that.") if incident.alert.open else None


def _step(step: Step) -> Html:
    return _to_copy(step.purpose, [step.command])


def _to_copy(purpose: str, text: list[str]) -> Html:
    """The script shows the button."""
    button = tag("button", "Copy", type="button", aria_live="polite", hidden=True)
    return tag("div", tag("p", f"{purpose}:"), tag("pre", lines(text)), button, class_="step")


def _folded(summary: str, inside: Sequence[Html]) -> Html | None:
    return tag("details", tag("summary", summary), inside) if inside else None


def _findings(incident: Incident) -> Iterator[Html]:
    for kinds, heading in _FINDINGS.items():
        if found := incident.alert.found(*kinds):
            unfolded = incident.open and len(found) <= _UNFOLDED
            summary = tag("summary", f"{heading} ({len(found)})")
            yield tag("details", summary, tag("ul", map(_finding, found)), open=unfolded)


def _imports(alert: Alert) -> Html | None:
    blocks = [line for f in alert.findings if f.import_block for line in f.import_block.split("\n")]
    return _folded("Import blocks", [_to_copy("To track them by import, add", blocks)] if blocks else [])


def _finding(found: Finding) -> Html:
    place = " ".join(filter(None, [found.account, found.region]))
    return tag(
        "li",
        tag("code", found.address),
        found.path and tag("span", " at ", tag("code", found.path)),
        found.target and tag("span", " names ", tag("code", found.target)),
        _identifier(found.id),
        place and f" in {place}",
        found.duplicate_id and tag("span", ", now ", tag("code", found.duplicate_id)),
        f" {_VALUES[found.kind]}" if found.kind in _VALUES else None,
    )


def _identifier(text: str | None) -> Html | None:
    return tag("span", " ", tag("code", text), class_="aside") if text else None


def _departed(alert: Alert) -> Html | None:
    groups = []
    for fate, count in fates(alert).items():
        listed = [_departure(each) for each in alert.departed if each.status == fate]
        more = count - len(listed)
        rest = (
            tag("li", f"and {more:,} more, which tfstate-guard diff lists", class_="aside") if more else None
        )
        groups += [tag("p", tag("b", f"{count:,} {fate}"), f": {FATES[fate]}"), tag("ul", listed, rest)]
    if newer := [_departure(each) for each in alert.departed if each.status not in FATES]:
        groups += [tag("p", "With a status that only a newer tfstate-guard knows"), tag("ul", newer)]
    return _folded(f"What departed ({alert.counts.departed:,})", groups)


def _departure(departed: Departed) -> Html:
    return tag(
        "li",
        tag("code", with_deposed(departed.address, departed.deposed)),
        _identifier(departed.id),
        departed.tracked_by and f", tracked by {departed.tracked_by}",
        ", put back" if departed.put_back else None,
    )
