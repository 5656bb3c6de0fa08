"""What needs a person, one line for each state, and each incident's account."""

from collections.abc import Iterable, Iterator, Sequence

from tfstate_guard.alerts.account import OTHER_COMMANDS, TO_RUN
from tfstate_guard.alerts.advice import for_a_bare_hold, for_all_holds
from tfstate_guard.alerts.text import BY_IMPORT
from tfstate_guard.grouping import grouped
from tfstate_guard.incident import alert_id
from tfstate_guard.problems.problem import Listing, Step
from tfstate_guard.text import when
from tfstate_guard_cli.report.markup import Html, lines, prose, tag
from tfstate_guard_cli.report.model import Report, Shown, state_anchor

_UNFOLDED = 5


def open_cards(report: Report) -> Iterator[Html]:
    """A hold can outlast its incident, and still needs a person."""
    held, bucket = [story.key for story in report.held], report.address.bucket
    by_key = grouped(report.open, lambda each: None if each.facts.about_bucket else each.facts.key)
    yield from (_bare_hold(bucket, key) for key in held if key not in by_key)
    yield from (_open_card(key, incidents, held=key in held) for key, incidents in by_key.items())
    if steps := for_all_holds(bucket, report.address.key, held, [each.facts for each in report.open]):
        summary = tag("summary", f"Decide all {len(held)} holds at once")
        yield tag("details", summary, _steps(steps, "all holds"), id="all-holds")


def pill(text: str, tone: str) -> Html:
    return tag("span", text, class_=f"pill {tone}")


def _open_card(key: str | None, incidents: list[Shown], *, held: bool) -> Html:
    """Its line tells of the most urgent."""
    first, more = incidents[0], len(incidents) - 1
    title = first.title + (f", and {more} more" if more else "")
    severity = "critical" if any(each.facts.severity == "critical" for each in incidents) else "warning"
    mark = pill("held", "held") if held else pill(severity, severity)
    return _card(key, mark, title, when(first.facts.time), severity, map(_article, incidents))


def _bare_hold(bucket: str, key: str) -> Html:
    told = tag("p", "The guard holds this state, though no incident is open for it. No run can start.")
    inside = told, *_steps([for_a_bare_hold(bucket, key)], key)
    return _card(key, pill("held", "held"), "State held", "", "warning", inside)


def _card(key: str | None, mark: Html, title: str, time: str, tone: str, inside: Iterable[Html]) -> Html:
    summary = tag(
        "summary",
        mark,
        tag("span", tag("bdi", key or "The whole bucket"), class_="key"),
        tag("span", title, class_="title"),
        tag("small", time),
        tag("span", class_="matches", hidden=True),
    )
    link = key and tag("p", tag("a", f"See the history of {key}", href=f"#{state_anchor(key)}"))
    return tag(
        "details",
        summary,
        tag("div", inside, link, class_="inside"),
        id=f"open-{alert_id(key or '')}",
        class_=f"card {tone}",
        data_key=key,
    )


def history_card(number: int, incident: Shown) -> Html:
    """The chart labels its dot with that number. An open one has its account at the top of the page."""
    if incident.open:
        link = tag("a", "This is still open. See what to run.", href=f"#{incident.anchor}")
        return tag("article", _heading(incident, number), tag("p", link), class_=incident.facts.severity)
    return _article(incident, number)


def _heading(incident: Shown, number: int | None) -> Html:
    facts, source = incident.facts, "worked out now" if incident.worked_out else "recorded"
    return tag(
        "h3",
        tag("b", f"{number}.", class_="number") if number else None,
        pill(facts.severity, facts.severity),
        tag("span", incident.title),
        tag("small", f"{when(facts.time)} · {source} · ", tag("code", facts.id)),
    )


def _article(incident: Shown, number: int | None = None) -> Html:
    facts, account = incident.facts, incident.account
    about = f"{facts.key or facts.bucket}, incident {facts.id}"
    told = {name: [tag("p", prose(" ".join(sentences)))] for name, sentences in account.parts.items()}
    told[TO_RUN] = [
        *_steps(account.steps, about),
        *([tag("p", prose(account.otherwise))] * bool(account.otherwise)),
    ]
    blocks = [line for f in facts.found("orphan") if f.import_block for line in f.import_block.split("\n")]
    imports = [_to_copy(BY_IMPORT, blocks, f"the import blocks for {about}")] if blocks else []
    return tag(
        "article",
        _heading(incident, number),
        tag("dl", (part for name, said in told.items() for part in (tag("dt", name), tag("dd", said)))),
        (_listing(each, unfolded=incident.open and each.total <= _UNFOLDED) for each in account.listings),
        _folded(OTHER_COMMANDS, _steps(account.other_steps, about)),
        _folded("Import blocks", imports if incident.open else []),
        id=incident.anchor,
        class_=facts.severity + " past" * (not incident.open),
    )


def _steps(steps: list[Step], about: str) -> list[Html]:
    return [_to_copy(step.purpose, [step.command], f"{step.command} for {about}") for step in steps]


def _to_copy(purpose: str, text: list[str], name: str) -> Html:
    """The script shows the button. A screen reader reads its whole name."""
    label = tag("span", "Copy", aria_live="polite"), tag("span", f" {name}", class_="unseen")
    button = tag("button", label, type="button", hidden=True)
    return tag("div", tag("p", prose(f"{purpose}.")), tag("pre", lines(text)), button, class_="step")


def _folded(summary: str, inside: Sequence[Html]) -> Html | None:
    return tag("details", tag("summary", summary), inside) if inside else None


def _listing(listing: Listing, *, unfolded: bool) -> Html:
    items = (tag("li", tag("code", line)) for line in listing.lines)
    more = listing.total - len(listing.lines)
    rest = tag("li", prose(f"and {more:,} more, which `tfstate-guard diff` lists")) if more else None
    return tag("details", tag("summary", listing.title), tag("ul", items, rest), open=unfolded)
