"""One incident or hold: what happened, what to run, and the evidence. The filter reads every `code`."""

from collections.abc import Iterator, Sequence

from tfstate_guard.alerts.advice import advise, first_steps, for_a_bare_hold, for_all_holds
from tfstate_guard.incident import Departed, Finding, Incident
from tfstate_guard.problems.problem import KINDS, Step
from tfstate_guard.text import counted
from tfstate_guard_cli.common.wording import FATES, fates, tally, when
from tfstate_guard_cli.report.markup import Html, lines, tag
from tfstate_guard_cli.report.model import Report, Shown, state_anchor

_UNFOLDED = 5
_VALUES = {"emptied": "was emptied", "vanished": "has vanished", "reverted": "is back at an earlier value"}


def open_cards(report: Report) -> Iterator[Html]:
    """A hold can outlast its incident, and still needs a person."""
    held, bucket = [story.key for story in report.held], report.address.bucket
    alerts = [incident.facts for incident in report.open]
    if steps := for_all_holds(bucket, report.address.key, held, alerts):
        yield tag("div", tag("p", f"For all {len(held)} holds at once:"), map(_step, steps), id="all-holds")
    explained = {incident.facts.key for incident in report.open}
    yield from (_bare_hold(bucket, key) for key in held if key not in explained)
    yield from (_open_card(incident, held=incident.facts.key in held) for incident in report.open)


def pill(text: str, tone: str) -> Html:
    return tag("span", text, class_=f"pill {tone}")


def _open_card(incident: Shown, *, held: bool) -> Html:
    facts = incident.facts
    steps = advise(facts)
    first = first_steps(steps)
    others = [step for step in steps if step not in first]
    return tag(
        "article",
        _heading(incident, pill("held", "held") if held and not facts.about_bucket else None),
        tag("p", "The whole bucket" if facts.about_bucket else _link_to(facts.key)),
        _account(incident),
        map(_step, first),
        _findings(incident),
        _imports(facts),
        _folded(counted(len(others), "other command"), [_step(step) for step in others]),
        _departed(facts),
        id=incident.anchor,
        class_=f"card {facts.severity}",
        data_key=None if facts.about_bucket else facts.key,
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


def history_card(incident: Shown) -> Html:
    """An open one has its card at the top of the page."""
    facts = incident.facts
    if incident.open:
        link = tag("a", "Still open: see what to run", href=f"#{incident.anchor}")
        return tag("article", _heading(incident), tag("p", link), class_=facts.severity)
    parts = _heading(incident), _account(incident), _ending(incident), _findings(incident), _departed(facts)
    return tag("article", *parts, id=incident.anchor, class_=f"{facts.severity} past")


def _link_to(key: str) -> Html:
    return tag("a", key, href=f"#{state_anchor(key)}", class_="key")


def _heading(incident: Shown, first: Html | None = None) -> Html:
    facts, source = incident.facts, "worked out now" if incident.worked_out else "recorded"
    particulars = tag("small", f"{when(facts.time)} · {source} · ", tag("code", facts.id))
    return tag("h3", first, pill(facts.severity, facts.severity), tag("span", incident.title), particulars)


def _account(incident: Shown) -> Iterator[Html]:
    facts, caveats = incident.facts, incident.worked_out.caveats if incident.worked_out else []
    yield tag("p", f"{facts.reason} {tally(facts)}")
    yield from (tag("p", note, class_="aside") for note in (*facts.notes, *caveats))


def _ending(incident: Shown) -> Html | None:
    if ended := incident.facts.ended:
        note = f" Note: {ended.note}" if ended.note else ""
        return tag("p", f"Ended by {ended.by} at {when(ended.time)}. {ended.why}{note}")
    return tag("p", "It is over, though the guard has yet to record that.") if incident.facts.open else None


def _step(step: Step) -> Html:
    return _to_copy(step.purpose, [step.command])


def _to_copy(purpose: str, text: list[str]) -> Html:
    """The script shows the button."""
    button = tag("button", "Copy", type="button", aria_live="polite", hidden=True)
    return tag("div", tag("p", f"{purpose}:"), tag("pre", lines(text)), button, class_="step")


def _folded(summary: str, inside: Sequence[Html]) -> Html | None:
    return tag("details", tag("summary", summary), inside) if inside else None


def _findings(incident: Shown) -> Iterator[Html]:
    for kind in KINDS:
        if not kind.rules and (found := incident.facts.found(*kind.findings)):
            unfolded = incident.open and len(found) <= _UNFOLDED
            summary = tag("summary", f"{kind.found_as or kind.headline} ({len(found)})")
            yield tag("details", summary, tag("ul", map(_finding, found)), open=unfolded)


def _imports(facts: Incident) -> Html | None:
    blocks = [line for f in facts.findings if f.import_block for line in f.import_block.split("\n")]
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


def _departed(facts: Incident) -> Html | None:
    groups = []
    for fate, count in fates(facts).items():
        listed = [_departure(each) for each in facts.departed if each.status == fate]
        more = count - len(listed)
        rest = (
            tag("li", f"and {more:,} more, which tfstate-guard diff lists", class_="aside") if more else None
        )
        groups += [tag("p", tag("b", f"{count:,} {fate}"), f": {FATES[fate]}"), tag("ul", listed, rest)]
    return _folded(f"What departed ({facts.counts.departed:,})", groups)


def _departure(departed: Departed) -> Html:
    return tag(
        "li",
        tag("code", departed.label),
        _identifier(departed.id),
        departed.tracked_by and f", tracked by {departed.tracked_by}",
        ", put back" if departed.put_back else None,
    )
